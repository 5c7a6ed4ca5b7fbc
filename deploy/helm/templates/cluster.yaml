{{- if include "elxmqttbroker.clustered" . }}
{{- $name := include "elxmqttbroker.name" . }}
{{- $domain := printf "%s-nodes.%s.svc" $name .Release.Namespace }}
# Gives each pod a name, by which the NATS servers find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-nodes
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "elxmqttbroker.selector" . | nindent 4 }}
  ports:
    - { name: routes, port: 6222, appProtocol: tcp }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "elxmqttbroker.selector" . | nindent 6 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-nats
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
data:
  nats.conf: |
    server_name: $POD_NAME
    listen: 127.0.0.1:4222
    http: 127.0.0.1:8222
    jetstream { store_dir: /data, sync_interval: always }
    cluster {
      name: mqtt
      port: 6222
      no_advertise: true
      routes: [
        {{- range until 3 }}
        "nats://{{ $name }}-{{ . }}.{{ $domain }}:6222"
        {{- end }}
      ]
      # Each side of a route must show this certificate.
      tls {
        cert_file: /etc/nats-tls/tls.crt
        key_file: /etc/nats-tls/tls.key
        ca_file: /etc/nats-tls/tls.crt
      }
    }
    system_account: SYS
    accounts {
      # The export lets the nodes check that every write is synced.
      SYS { exports: [{ service: "$SYS.REQ.SERVER.PING.JSZ", response_type: stream }] }
      MQTT {
        jetstream: enabled
        users: [{ user: mqtt, password: $NATS_PASSWORD }]
        imports: [{ service: { account: SYS, subject: "$SYS.REQ.SERVER.PING.JSZ" } }]
      }
    }
{{- if not .Values.nats.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-nats
  labels: {{- include "elxmqttbroker.labels" . | nindent 4 }}
data:
  {{- $earlier := lookup "v1" "Secret" .Release.Namespace (printf "%s-nats" $name) }}
  {{- $made := genSelfSignedCert "nats" nil (list (printf "*.%s" $domain)) 36500 }}
  password: {{ dig "data" "password" (randAlphaNum 40 | b64enc) $earlier | quote }}
  tls.crt: {{ dig "data" "tls.crt" ($made.Cert | b64enc) $earlier | quote }}
  tls.key: {{ dig "data" "tls.key" ($made.Key | b64enc) $earlier | quote }}
{{- end }}
{{- end }}
