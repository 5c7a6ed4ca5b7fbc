{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "elxmqttbroker.name" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "elxmqttbroker.selector" . | nindent 6 }}
      app.kubernetes.io/component: web
  endpoints:
    - port: web
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: { name: {{ $name }}-provision, key: metrics-token }
{{- end }}
