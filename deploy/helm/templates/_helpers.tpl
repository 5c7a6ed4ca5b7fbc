{{/* Short enough for the endings that Kubernetes and this chart add. */}}
{{- define "elxmqttbroker.name" -}}
{{- .Release.Name | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{- define "elxmqttbroker.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "elxmqttbroker.labels" -}}
{{ include "elxmqttbroker.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Not empty for a cluster. NATS keeps three copies, and would lose them if pods were taken away. */}}
{{- define "elxmqttbroker.clustered" -}}
{{- if not (has (toString .Values.replicas) (list "1" "3")) }}
{{- fail "replicas must be 1 or 3" }}
{{- else if eq (toString .Values.replicas) "3" }}
{{- if .Values.persistence.existingClaim }}
{{- fail "persistence.existingClaim is one volume, and a cluster needs one for each pod" }}
{{- end }}
{{- if semverCompare "<1.29-0" .Capabilities.KubeVersion.Version }}
{{- fail "a cluster needs Kubernetes 1.29, which stops NATS only after the broker beside it" }}
{{- end -}}
yes
{{- end -}}
{{- end -}}

{{- define "elxmqttbroker.natsSecret" -}}
{{- .Values.nats.existingSecret | default (printf "%s-nats" (include "elxmqttbroker.name" .)) -}}
{{- end -}}

{{- define "elxmqttbroker.locked" -}}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: { drop: [ALL] }
{{- end -}}

{{/* What a pod's two containers both need. */}}
{{- define "elxmqttbroker.nodeEnv" -}}
- name: POD_NAME
  valueFrom: { fieldRef: { fieldPath: metadata.name } }
- name: PASSWORD_OF_NATS
  valueFrom: { secretKeyRef: { name: {{ include "elxmqttbroker.natsSecret" . | quote }}, key: password } }
{{- end -}}

{{- define "elxmqttbroker.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .class }}
storageClassName: {{ . | quote }}
{{- end }}
resources:
  requests: { storage: {{ .size | quote }} }
{{- end -}}
