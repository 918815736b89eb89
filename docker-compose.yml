# A stack for trying Lockstep: `docker compose up --build`. docs/install.md describes it.
#
#   Lockstep's page    http://localhost:8083/ui/
#   Connect REST API   http://localhost:8083/connectors?expand=status
#   Example's index    http://localhost:9200/products/_search
#   kafka-ui           http://localhost:8080
#   Kafka              localhost:9092
#
# Each of these adds services, and the examples that need them. --profile '*' starts all.
#
#   --profile standins    BigQuery, Cloud Storage and OpenSearch Serverless
#   --profile emulators   Google's Pub/Sub and Spanner emulators
#   --profile registry    Schema Registry, for Debezium's records in Avro
#   --profile java        PostgreSQL, and Debezium on a worker with the Java host: http://localhost:8084/ui/
#   --profile metrics     Prometheus on http://localhost:9090, Grafana on http://localhost:3000
#
# Nothing here has authentication, so ports are published on loopback only.
name: lockstep

x-probe: &probe
  interval: 5s
  timeout: 10s
  retries: 10
  start_period: 60s

# Creates the connectors that its command names, with their sample records, and exits.
x-loader: &loader
  build: {context: ., target: loadexamples}
  working_dir: /examples
  volumes: ["./examples:/examples:ro"]
  environment:
    LOAD_WORKER: http://worker:8083
    LOAD_KAFKA: kafka:19092
    LOAD_REGISTRY: http://schema-registry:8081
    LOAD_PUBSUB: pubsub:8085
    LOAD_SPANNER: spanner:9010

services:
  worker:
    build: {context: ., target: worker}
    command: [distributed]
    depends_on:
      kafka: {condition: service_healthy}
    ports: ["127.0.0.1:8083:8083"]
    volumes: ["./examples:/data/examples:ro"]
    stop_grace_period: 1m
    environment:
      CONNECT_BOOTSTRAP_SERVERS: kafka:19092
      CONNECT_LISTENERS: http://0.0.0.0:8083
      CONNECT_REST_ADVERTISED_HOST_NAME: worker
      CONNECT_GROUP_ID: lockstep
      CONNECT_CONFIG_STORAGE_TOPIC: connect-configs
      CONNECT_OFFSET_STORAGE_TOPIC: connect-offsets
      CONNECT_STATUS_STORAGE_TOPIC: connect-status
      CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_KEY_CONVERTER: org.apache.kafka.connect.storage.StringConverter
      CONNECT_VALUE_CONVERTER: org.apache.kafka.connect.json.JsonConverter
      CONNECT_VALUE_CONVERTER_SCHEMAS_ENABLE: "false"
      CONNECT_OFFSET_FLUSH_INTERVAL_MS: "5000"
      CONNECT_EXACTLY_ONCE_SOURCE_SUPPORT: enabled
      CONNECT_FILE_ALLOWED_PATHS: /data
      # For the profiles. Remove these to reach Google or AWS themselves.
      PUBSUB_EMULATOR_HOST: pubsub:8085
      SPANNER_EMULATOR_HOST: spanner:9010
      AWS_ACCESS_KEY_ID: stand-in
      AWS_SECRET_ACCESS_KEY: stand-in
    healthcheck:
      <<: *probe
      test: [CMD, /worker, health]

  kafka:
    image: apache/kafka:4.3.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    healthcheck:
      <<: *probe
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    ports: ["127.0.0.1:9200:9200"]
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    healthcheck:
      <<: *probe
      test: [CMD, curl, -fsS, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]

  kafka-ui:
    image: kafbat/kafka-ui:v1.5.0
    depends_on:
      worker: {condition: service_healthy}
    ports: ["127.0.0.1:8080:8080"]
    environment:
      KAFKA_CLUSTERS_0_NAME: local
      KAFKA_CLUSTERS_0_BOOTSTRAPSERVERS: kafka:19092
      KAFKA_CLUSTERS_0_KAFKACONNECT_0_NAME: lockstep
      KAFKA_CLUSTERS_0_KAFKACONNECT_0_ADDRESS: http://worker:8083
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/actuator/health"]

  load-examples:
    <<: *loader
    command: [opensearch.json, file-source.json, file-sink.json]
    depends_on:
      worker: {condition: service_healthy}
      opensearch: {condition: service_healthy}

  # BigQuery's stand-in checks no credentials and so listens only on loopback, which it shares with the worker.
  standins:
    profiles: [standins, registry]
    build: {context: ., target: standins}
    network_mode: service:worker
    command:
      - --bigquery-listen=127.0.0.1:9050
      - --storage-listen=127.0.0.1:9060
      - --gcs-listen=127.0.0.1:9070
      - --serverless-listen=127.0.0.1:9210
      - --opensearch=http://opensearch:9200
    depends_on:
      worker: {condition: service_started, restart: true}
      opensearch: {condition: service_healthy}
    healthcheck:
      <<: *probe
      test: [CMD, curl, -fsS, "http://127.0.0.1:9050/projects/dev/datasets/shop"]

  load-standins:
    <<: *loader
    profiles: [standins]
    command: [bigquery-append.json, bigquery-load.json, bigquery-merge.json, bigquery-cdc.json, opensearch-serverless.json]
    depends_on:
      worker: {condition: service_healthy}
      standins: {condition: service_healthy}

  # The emulators and the registry have no health check: their loaders wait for them.
  pubsub:
    profiles: [emulators]
    image: gcr.io/google.com/cloudsdktool/google-cloud-cli:emulators
    command: [gcloud, beta, emulators, pubsub, start, --project=dev, "--host-port=0.0.0.0:8085"]
    ports: ["127.0.0.1:8085:8085"]

  spanner:
    profiles: [emulators]
    image: gcr.io/cloud-spanner-emulator/emulator:1.5.51
    ports: ["127.0.0.1:9010:9010", "127.0.0.1:9020:9020"]

  load-emulators:
    <<: *loader
    profiles: [emulators]
    command: [pubsub.json, spanner.json]
    depends_on:
      worker: {condition: service_healthy}
      pubsub: {condition: service_started}
      spanner: {condition: service_started}

  schema-registry:
    profiles: [registry]
    image: confluentinc/cp-schema-registry:8.2.0
    depends_on:
      kafka: {condition: service_healthy}
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: schema-registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: "1"

  load-registry:
    <<: *loader
    profiles: [registry]
    command: [debezium-opensearch.json, debezium-bigquery.json]
    depends_on:
      worker: {condition: service_healthy}
      opensearch: {condition: service_healthy}
      standins: {condition: service_healthy}
      schema-registry: {condition: service_started}

  postgres:
    profiles: [java]
    image: postgres:17
    command: [-c, wal_level=logical]
    volumes: ["./examples/java/depot.sql:/docker-entrypoint-initdb.d/depot.sql:ro"]
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --host=127.0.0.1]

  fetch-debezium:
    profiles: [java]
    image: maven:3-eclipse-temurin-25
    command: [mvn, --batch-mode, --file, /example/pom.xml, -DoutputDirectory=/plugins/debezium, "dependency:copy-dependencies"]
    volumes: ["./examples/java/pom.xml:/example/pom.xml:ro", "plugins:/plugins"]

  # A cluster of its own, since the other worker has no Java host.
  worker-java:
    profiles: [java]
    build: {context: ., target: java}
    command: [distributed]
    depends_on:
      kafka: {condition: service_healthy}
      fetch-debezium: {condition: service_completed_successfully}
    ports: ["127.0.0.1:8084:8083"]
    volumes: ["plugins:/plugins:ro"]
    stop_grace_period: 1m
    environment:
      CONNECT_BOOTSTRAP_SERVERS: kafka:19092
      CONNECT_LISTENERS: http://0.0.0.0:8083
      CONNECT_REST_ADVERTISED_HOST_NAME: worker-java
      CONNECT_GROUP_ID: lockstep-java
      CONNECT_CONFIG_STORAGE_TOPIC: java-configs
      CONNECT_OFFSET_STORAGE_TOPIC: java-offsets
      CONNECT_STATUS_STORAGE_TOPIC: java-status
      CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_KEY_CONVERTER: org.apache.kafka.connect.json.JsonConverter
      CONNECT_VALUE_CONVERTER: org.apache.kafka.connect.json.JsonConverter
      CONNECT_PLUGIN_PATH: /plugins
    healthcheck:
      <<: *probe
      test: [CMD, /worker, health]

  # At a later start the connectors exist, and the worker's refusal does no harm.
  load-java:
    profiles: [java]
    image: curlimages/curl:8.16.0
    command: [-sS, --json, "@/example/source.json", "http://worker-java:8083/connectors", --next, -sS, --json, "@/example/sink.json", "http://worker-java:8083/connectors"]
    volumes: ["./examples/java:/example:ro"]
    depends_on:
      worker-java: {condition: service_healthy}
      postgres: {condition: service_healthy}
      opensearch: {condition: service_healthy}

  prometheus:
    profiles: [metrics]
    image: prom/prometheus:v3.14.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

  grafana:
    profiles: [metrics]
    image: grafana/grafana:13.1.3
    depends_on:
      prometheus: {condition: service_started}
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./deploy/grafana:/deploy/grafana:ro"]
    environment:
      GF_PATHS_PROVISIONING: /deploy/grafana/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /deploy/grafana/dashboards/lockstep.json
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"

volumes:
  plugins:
