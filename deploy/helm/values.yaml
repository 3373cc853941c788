# docs/deploy.md#kubernetes has the steps.

# Required: what you built from deploy/Dockerfile, as NAME:TAG or NAME@DIGEST.
image: ""
imagePullSecrets: [] # names

# Required: the config's files, each a name without `.yaml` and its text. The chart adds `listeners`.
#   --set-file config.main=tailrace.yaml --set-file config.search-team=search.yaml
config: {}

# Secrets that you have made, best with deploy/make-secrets. One may serve for both.
secrets:
  tls: tailrace # tls.crt and tls.key; for Prometheus also ca.crt
  tokens: tailrace # bridge.token, read.token and admin.token; with `abuse` also penalty.token and penalty-read.token
# No TLS and no tokens: whoever reaches a bridge can publish changes.
insecure: false

# For every pod, as Kubernetes spells them. The config's ${NAME} comes from env and envFrom.
env: []
envFrom: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
serviceAccountAnnotations: {} # such as a cloud's role for S3
logLevel: info
jsonLogs: false

# Runs `tailrace check --offline` in a Job first, so that a bad config touches no pod.
checkConfig: true

# What each of `services` has unless it says otherwise.
defaults:
  replicas: 2
  # The size of a volume for --data-dir and temporary files. With "", they are on the node's disk.
  disk: ""
  storageClass: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# A service runs if the config has its section, unless `enabled` says otherwise.
services:
  bridge:
    resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {memory: 1536Mi}}
    # Each bridge has a Service of its own. In an annotation, {n} is its number.
    service: {type: ClusterIP, annotations: {}}
    # Each one's HOST:PORT, as RegionServers reach it. By default, the Services' names in the cluster.
    advertise: []
  console:
    replicas: 1
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
    service: {type: ClusterIP, annotations: {}}
  rows:
    # Set `enabled: true` if an index, a flow, or a counter that uses `before` or `op` reads an HBase table.
    disk: 20Gi
    resources: {requests: {cpu: "1", memory: 512Mi}, limits: {memory: 1Gi}}
  stats:
    disk: 5Gi
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 1Gi}}
  abuse:
    disk: 10Gi
    resources: {requests: {cpu: "1", memory: 768Mi}, limits: {memory: 1536Mi}}
    service: {type: ClusterIP, annotations: {}}
  flows:
    # A flow with lookups keeps the looked-up columns of each row.
    disk: 5Gi
    resources: {requests: {cpu: 500m, memory: 384Mi}, limits: {memory: 1Gi}}
  replayer:
    resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {memory: 1Gi}}
  secondaryindex:
    resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 512Mi}}
  backup:
    disk: 20Gi
    resources: {requests: {cpu: 500m, memory: 384Mi}, limits: {memory: 1Gi}}

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  labels: {} # by which your Prometheus selects them
  interval: 15s
  serverName: tailrace # a name in the certificate
  # A ConfigMap for each dashboard, for Grafana's sidecar.
  dashboards: false
  dashboardLabels: {grafana_dashboard: "1"}
