# `make manifests` gives these values to the chart, and writes workers.yaml and worker.properties.
image: {repository: lockstep, tag: replaced-by-kustomize}
kafka:
  bootstrapServers: kafka:9093
  tls: {enabled: true, ca: {secret: lockstep-kafka}}
  sasl: {mechanism: SCRAM-SHA-512, secret: lockstep-kafka}
serviceAccount: {create: false}
groupId: lockstep
