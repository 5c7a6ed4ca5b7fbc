{{- $name := include "elxmqttbroker.name" . }}
{{- $clustered := include "elxmqttbroker.clustered" . }}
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
{{- if $clustered }}
{{- $_ := set $env "ELXMQTT_CLUSTER_URL" "nats://127.0.0.1:4222" }}
{{- $_ = set $env "ELXMQTT_CLUSTER_NODE" "$(POD_NAME)" }}
{{- $_ = set $env "ELXMQTT_CLUSTER_CREDENTIALS" "mqtt:$(PASSWORD_OF_NATS)" }}
{{- end }}
{{- /* A node fails /healthz while it waits for the others, and a restart would not help. */}}
{{- $alive := ternary "exec: { command: [elxmqttctl, status] }" "httpGet: { path: /healthz, port: web }" (not (empty $clustered)) }}
{{- range $key, $value := .Values.env }}
{{- $_ := set $env $key (ternary (toJson $value) (toString $value) (kindIs "map" $value)) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # Otherwise an upgrade would wait for a pod that cannot start, instead of replacing it.
  podManagementPolicy: Parallel
  serviceName: {{ $name }}{{ if $clustered }}-nodes{{ end }}
  selector:
    matchLabels: {{- include "elxmqttbroker.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "elxmqttbroker.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ if $clustered }}120{{ else }}70{{ end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- if and $clustered (not .Values.affinity) }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "elxmqttbroker.selector" . | nindent 18 }}
      {{- else }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      {{- end }}
      {{- if $clustered }}
      # As a sidecar, NATS is stopped only after the broker has told the others that it leaves.
      initContainers:
        - name: nats
          restartPolicy: Always
          image: {{ .Values.nats.image | quote }}
          command: [nats-server, -c, /etc/nats/nats.conf]
          env:
            {{- include "elxmqttbroker.nodeEnv" . | nindent 12 }}
            # NATS parses a variable as part of its file, hence the inner quotes.
            - { name: NATS_PASSWORD, value: "'$(PASSWORD_OF_NATS)'" }
          # An upgrade goes on to the next pod only once this copy of the log is current.
          readinessProbe:
            exec: { command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"] }
            timeoutSeconds: 5
          resources: {{- toYaml .Values.nats.resources | nindent 12 }}
          securityContext: {{- include "elxmqttbroker.locked" . | nindent 12 }}
          volumeMounts:
            - { name: nats, mountPath: /data }
            - { name: nats-config, mountPath: /etc/nats, readOnly: true }
            - { name: nats-secret, mountPath: /etc/nats-tls, readOnly: true }
      {{- end }}
      containers:
        - name: broker
          image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- if $clustered }}
            {{- include "elxmqttbroker.nodeEnv" . | nindent 12 }}
            {{- end }}
            {{- range $key, $value := $env }}
            - { name: {{ $key | quote }}, value: {{ $value | quote }} }
            {{- end }}
          ports:
            - { name: mqtt, containerPort: 1883 }
            - { name: mqtts, containerPort: 8883 }
            - { name: web, containerPort: 8567 }
          # Ten minutes to load a large store.
          startupProbe:
            {{ $alive }}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /healthz, port: web }
            timeoutSeconds: 5
          # The launcher restarts a daemon that dies; this is for one that hangs.
          livenessProbe:
            {{ $alive }}
            timeoutSeconds: 5
            failureThreshold: 18
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- if $clustered }}
          lifecycle:
            preStop:
              exec: { command: [elxmqttctl, cluster, drain] }
          {{- end }}
          securityContext: {{- include "elxmqttbroker.locked" . | nindent 12 }}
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
        {{- if $clustered }}
        - name: nats-config
          configMap: { name: {{ $name }}-nats }
        - name: nats-secret
          secret: { secretName: {{ include "elxmqttbroker.natsSecret" . | quote }} }
        {{- end }}
        {{- with .Values.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim: { claimName: {{ . | quote }} }
        {{- end }}
  {{- if not .Values.persistence.existingClaim }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: {{- include "elxmqttbroker.claim" (dict "class" .Values.persistence.storageClass "size" .Values.persistence.size) | nindent 8 }}
    {{- if $clustered }}
    - metadata: { name: nats }
      spec: {{- include "elxmqttbroker.claim" (dict "class" .Values.persistence.storageClass "size" .Values.nats.size) | nindent 8 }}
    {{- end }}
  {{- end }}
