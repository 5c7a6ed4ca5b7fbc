{{- $name := include "elxmqttbroker.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  # Bans, limits and events need the clients' own addresses.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- include "elxmqttbroker.selector" . | nindent 4 }}
  ports:
    {{- if .Values.service.plain }}
    - { name: mqtt, port: 1883, targetPort: mqtt }
    {{- end }}
    - { name: mqtts, port: 8883, targetPort: mqtts }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-web
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
    app.kubernetes.io/component: web
spec:
  # The dashboard and the metrics matter most while the broker is not ready.
  publishNotReadyAddresses: true
  {{- if include "elxmqttbroker.clustered" . }}
  # A login to the dashboard holds on one node only.
  sessionAffinity: ClientIP
  {{- end }}
  selector: {{- include "elxmqttbroker.selector" . | nindent 4 }}
  ports:
    - { name: web, port: 8567, targetPort: web }
