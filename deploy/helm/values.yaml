image:
  # Required: where you pushed the image of deploy/container/Containerfile.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# 1 is a single broker. 3 is a cluster, with a NATS server in each pod; it needs Kubernetes 1.29, and
# three machines unless you set affinity. It cannot be changed after the installation.
replicas: 1

# The dashboard's administrator. Give a password, or a Secret with the key "password". It is read
# at the start: after a change, run `kubectl rollout restart statefulset/RELEASE`.
admin:
  username: admin
  password: ""
  existingSecret: ""

# A provision file: users, groups, bridges, settings. A change is applied without a restart.
provision: {}

# Names of Secrets. provision reads a key as {fromFile: ../secrets/NAME/KEY}.
secrets: []

# Further keys of config.json, such as ELXMQTT_LOG_LEVEL: debug.
env:
  ELXMQTT_LOG_FORMAT: json

tls:
  # A Secret of the type kubernetes.io/tls. A renewed one is used without a restart.
  existingSecret: ""
  # Without one the certificate is self-signed, for the Service's names and these. In a cluster
  # each pod then has its own.
  hosts: []
  # A Secret with the key ca.crt. Clients must then show a certificate that it signed.
  clientCaSecret: ""

persistence:
  size: 1Gi
  # The cluster's default, if empty.
  storageClass: ""
  existingClaim: ""

# For MQTT. The dashboard has a Service of its own, which stays inside the cluster.
service:
  type: ClusterIP
  annotations: {}
  # Whether to offer port 1883, without TLS, beside 8883.
  plain: true

# Needs the Prometheus operator. The chart makes a token that can read only the metrics.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Only for a cluster.
nats:
  # 2.10.27 or later, with wget for its probe.
  image: docker.io/library/nats:2.10-alpine
  # A Secret with the keys password (letters and digits), tls.crt and tls.key. The certificate is
  # self-signed, for *.RELEASE-nodes.NAMESPACE.svc. If empty, the chart makes one and keeps it; give
  # your own if you deploy by `helm template`, as Argo CD does, which would make a new one each time.
  existingSecret: ""
  # A second volume in each pod, of persistence.storageClass, for the log and its snapshots.
  size: 8Gi
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }

resources:
  requests: { cpu: 50m, memory: 64Mi }
  limits: { memory: 1Gi }

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
