# docs/kubernetes.md explains these values. image.repository and kafka.bootstrapServers are required.

# The name of the objects. By default it is the release's, with "-lockstep" unless it has that word.
fullnameOverride: ""

image:
  repository: ""
  # By default, the chart's version. The image that has Java is VERSION-java.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 3

kafka:
  # HOST:PORT,HOST:PORT
  bootstrapServers: ""
  tls:
    enabled: false
    # The certificates to trust, in PEM. Without a Secret, they are the public roots.
    ca: {secret: "", key: ca.crt}
    # The workers' own certificate, in PEM.
    client: {secret: "", certificateKey: tls.crt, privateKeyKey: tls.key}
  sasl:
    # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM. Empty turns SASL off.
    mechanism: ""
    # It holds the whole of sasl.jaas.config under jaasKey, or, if there is a username, only the password under passwordKey.
    secret: ""
    jaasKey: sasl.jaas.config
    username: ""
    passwordKey: password
  # More settings for all Kafka clients: the workers' own, the sinks' and the sources'.
  properties: {}

# The Connect cluster's name, with which the names of its three topics begin. By default it is NAMESPACE.NAME.
groupId: ""

# The worker's settings. They win over those that the chart makes, except that config.providers is added to.
config:
  key.converter: org.apache.kafka.connect.storage.StringConverter
  value.converter: org.apache.kafka.connect.json.JsonConverter
  value.converter.schemas.enable: false
  exactly.once.source.support: enabled
  # Longer than a pod's restart, and all that the work of a lost node waits.
  scheduled.rebalance.max.delay.ms: 120000

# Each install and upgrade creates or changes these. A connector that you take out of the list keeps running.
#   orders:
#     config:
#       connector.class: OpenSearchSinkConnector
#       topics: orders
#       connection.url: https://opensearch:9200
#       connection.password: ${secrets:opensearch:password}
connectors: {}

# A Secret to mount at /etc/secrets/connectors, if it exists. By default it is NAME-connectors.
connectorsSecret: ""

# The objects in this namespace that configs may read, as ${secrets:NAME:KEY} and ${configmaps:NAME:KEY}.
providers:
  secrets: []
  configMaps: []

serviceAccount:
  create: true
  # By default it is the objects' name, or the namespace's default account if none is created.
  name: ""
  # For a cloud's workload identity.
  annotations: {}
  # Mount its token even if providers lists nothing, as Vault's login by Kubernetes needs.
  mountToken: false

rest:
  port: 8083
  # Add the name of an Ingress, if the page is used through one. A port-forward needs none.
  allowedHosts: []

metrics:
  # A port that serves only /metrics. With 0, Prometheus needs access to the REST API.
  port: 9404
  # These two need the Prometheus Operator.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  # The rules cover every cluster that their Prometheus sees, so turn them on in one release only.
  prometheusRule: {enabled: false, labels: {}}

# The REST API has no password, and whoever reaches it has the workers' secrets.
networkPolicy:
  enabled: true
  # Who may use the API, besides the chart's own pods. Without a namespaceSelector, only pods of this namespace match.
  rest:
    - podSelector:
        matchLabels: {lockstep-client: "true"}
  # Who may read the metrics' port.
  metrics:
    - namespaceSelector: {}

podDisruptionBudget: {enabled: true, maxUnavailable: 1}

resources:
  requests: {cpu: 250m, memory: 512Mi}
  # The worker sizes its heap and its record buffer by this limit.
  limits: {memory: 512Mi}

# After SIGTERM, writes finish, stages are published and offsets are committed.
terminationGracePeriodSeconds: 120

readinessProbe:
  httpGet: {path: /health, port: rest}
  periodSeconds: 5
# Not /health, which also fails while Kafka is away. No restart mends that.
livenessProbe:
  tcpSocket: {port: rest}
  failureThreshold: 6

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# As in a container's spec. Configs may read these variables as ${env:NAME}.
env: []
volumes: []
volumeMounts: []

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# By default, the workers prefer different nodes.
topologySpreadConstraints: []
