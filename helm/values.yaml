# docs/install.md describes each value. A secret is given only as the name and key of a Secret in
# the release's namespace.

image:
  repository: "" # Required: where you pushed the image that the Dockerfile builds.
  tag: "" # The chart's appVersion, if empty.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where users reach Moorage, such as https://moorage.example.com.
publicUrl: ""

keycloak:
  url: "" # Required.
  publicUrl: ""
  realm: moorage
  clientId: moorage
  clientSecret:
    name: "" # Required.
    key: client-secret

# One of the two is required.
database:
  # Holds postgresql://USER:PASSWORD@HOST/NAME.
  urlSecret:
    name: ""
    key: database-url
  # An existing claim to keep SQLite on. It allows one replica.
  sqliteClaim: ""

catalog:
  namespace: hub
  createNamespace: true

# The namespaces user and uas, and the priority class uai-priority, unless they exist.
uai:
  install: true

# For a cluster whose scheduler binds a gang's pods together. See docs/gangs.md.
podGroups:
  kind: "" # volcano or coscheduling.
  scheduler: "" # volcano or default-scheduler, if empty.

# Any other setting, such as `MOORAGE_RETRIES: 5`. A list or a map is passed as JSON.
settings: {}
# The same from Secrets, such as `MOORAGE_SHARED_SECRET: {name: primehub, key: shared}`.
secretSettings: {}

crds:
  install: true
  # Replace those that something else installed. Helm then needs --take-ownership --force-conflicts.
  takeOver: false

# Holds the jobs and pods that people create in the namespaces of the quota tree.
guard:
  enabled: true
  port: 9443
  # Further users who create the children of queued jobs, such as system:serviceaccount:ml:kuberay.
  operators: []
  # Also trust KubeRay, JobSet and Kubeflow under the names in manifests/operators.yaml.
  usualOperators: true
  # By default Helm makes one, and keeps it across upgrades. `helm template` cannot keep it.
  certificate:
    certManager: false
    # An existing Secret with tls.crt and tls.key, and the PEM of its authority.
    secret: ""
    authority: ""

# Relays `ssh USER@cluster` to each user's UAI. See docs/broker.md.
broker:
  enabled: false
  class: "" # Required: the id of the class that UAIs are made from.
  # Holds a token with the scope BROKER.
  tokenSecret:
    name: "" # Required.
    key: token
  # By default Helm makes a key, and keeps it across upgrades. `helm template` cannot keep it.
  hostKeySecret:
    name: ""
    key: host-key
  replicas: 2
  service:
    type: LoadBalancer
    port: 22
    annotations: {}
  # Such as `MOORAGE_BROKER_WAIT_SECONDS: 1800`.
  settings: {}
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 1Gi

replicas: 2
port: 8080
# How long a stopping replica goes on serving, while it is taken out of the Service.
drainSeconds: 5

disruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 80
  annotations: {}

# Its host is that of publicUrl.
ingress:
  enabled: false
  className: ""
  tlsSecret: ""
  # "/" matches only itself, so that /metrics stays inside the cluster.
  paths: [/api, /oidc/auth-flow, /]
  annotations:
    # By default, ingress-nginx takes 1 MB, and cuts quiet WebSockets and logs after a minute.
    nginx.ingress.kubernetes.io/proxy-body-size: 16m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"

metrics:
  scrapeAnnotations: false
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}

serviceAccount:
  annotations: {}

resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 2Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {} # If empty, replicas prefer different nodes.

# For such things as a private certificate authority.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
