{{- $name := include "elxmqttbroker.name" . }}
{{- if not .Values.admin.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-admin
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
data:
  password: {{ required "set admin.password or admin.existingSecret; there is no default password" .Values.admin.password | toString | b64enc | quote }}
---
{{- end }}
{{- /* A Secret, since the values may hold passwords. It is never empty, so that taking the last user
out of the values disables that one too. */}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-provision
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
data:
  values.json: {{ .Values.provision | default dict | toPrettyJson | b64enc | quote }}
  {{- $tokens := list }}
  {{- if .Values.serviceMonitor.enabled }}
  {{- $tokens = list (dict "name" "ServiceMonitor" "role" "metrics" "token" (dict "fromFile" "metrics-token")) }}
  {{- $earlier := lookup "v1" "Secret" .Release.Namespace (printf "%s-provision" $name) }}
  metrics-token: {{ dig "data" "metrics-token" (randAlphaNum 40 | b64enc) $earlier | quote }}
  {{- end }}
  chart.json: {{ dict "tokens" $tokens | toPrettyJson | b64enc | quote }}
