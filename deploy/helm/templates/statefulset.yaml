{{- $name := include "elxmqttbroker.name" . }}
{{- $etc := "/etc/elxmqttbroker" }}
{{- $env := dict "ELXMQTT_AUTH_USERNAME" .Values.admin.username "ELXMQTT_AUTH_PASSWORD_FILE" (printf "%s/admin/password" $etc) "ELXMQTT_PROVISION" (printf "%s/provision" $etc) }}
{{- /* Folders under $etc, and the Secret that each one shows. */}}
{{- $mounts := dict "admin" (.Values.admin.existingSecret | default (printf "%s-admin" $name)) "provision" (printf "%s-provision" $name) }}
{{- range .Values.secrets }}
{{- $_ := set $mounts (printf "secrets/%s" .) . }}
{{- end }}
{{- if .Values.tls.existingSecret }}
{{- $_ := set $mounts "tls" .Values.tls.existingSecret }}
{{- $_ = set $env "ELXMQTT_TLS_CERT" (printf "%s/tls/tls.crt" $etc) }}
{{- $_ = set $env "ELXMQTT_TLS_KEY" (printf "%s/tls/tls.key" $etc) }}
{{- else }}
{{- $own := list "localhost" $name (printf "%s.%s" $name .Release.Namespace) (printf "%s.%s.svc" $name .Release.Namespace) }}
{{- $_ := set $env "ELXMQTT_TLS_HOSTS" (concat $own .Values.tls.hosts | join ",") }}
{{- end }}
{{- if .Values.tls.clientCaSecret }}
{{- $_ := set $mounts "clients" .Values.tls.clientCaSecret }}
{{- $_ = set $env "ELXMQTT_TLS_CLIENT_CA" (printf "%s/clients/ca.crt" $etc) }}
{{- $_ = set $env "ELXMQTT_TLS_CLIENT_AUTH" "require" }}
{{- end }}
{{- if not .Values.service.plain }}
{{- $_ := set $env "ELXMQTT_MQTT_TCP" "" }}
{{- end }}
{{- range $key, $value := .Values.env }}
{{- $_ := set $env $key (ternary (toJson $value) (toString $value) (kindIs "map" $value)) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
spec:
  # A second pod would be a second broker, with clients and messages of its own.
  replicas: 1
  # Otherwise an upgrade would wait for a pod that cannot start, instead of replacing it.
  podManagementPolicy: Parallel
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "elxmqttbroker.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "elxmqttbroker.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 70
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      containers:
        - name: broker
          image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- range $key, $value := $env }}
            - { name: {{ $key | quote }}, value: {{ $value | quote }} }
            {{- end }}
          ports:
            - { name: mqtt, containerPort: 1883 }
            - { name: mqtts, containerPort: 8883 }
            - { name: web, containerPort: 8567 }
          # Ten minutes to load a large store.
          startupProbe:
            httpGet: { path: /healthz, port: web }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /healthz, port: web }
            timeoutSeconds: 5
          # The launcher restarts a daemon that dies; this is for one that hangs.
          livenessProbe:
            httpGet: { path: /healthz, port: web }
            timeoutSeconds: 5
            failureThreshold: 18
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            {{- range $folder, $secret := $mounts }}
            - { name: secret-{{ sha1sum $folder | trunc 8 }}, mountPath: {{ $etc }}/{{ $folder }}, readOnly: true }
            {{- end }}
      volumes:
        {{- range $folder, $secret := $mounts }}
        - name: secret-{{ sha1sum $folder | trunc 8 }}
          secret: { secretName: {{ $secret | quote }} }
        {{- end }}
        {{- with .Values.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim: { claimName: {{ . | quote }} }
        {{- end }}
  {{- if not .Values.persistence.existingClaim }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.persistence.size | quote }} }
  {{- end }}
