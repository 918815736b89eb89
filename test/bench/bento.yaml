# The pipeline `counter` in Bento, at least once. The IDs are those that both Connect workers send.
input:
  kafka_franz:
    seed_brokers: ["${BROKER}"]
    topics: ["${TOPIC}"]
    consumer_group: "${GROUP}"
    checkpoint_limit: 40000
    batching:
      count: ${BATCH:10000}
      period: 200ms
output:
  opensearch:
    urls: ["${URL}"]
    index: "${TOPIC}"
    action: index
    id: '${TOPIC}+${! @kafka_partition }+${! @kafka_offset }'
    max_in_flight: ${FLIGHT:4}
metrics:
  none: {}
