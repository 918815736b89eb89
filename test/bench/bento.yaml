# The pipeline `counter` in Bento, at least once. The IDs are those that both Connect workers send.
input:
  kafka_franz:
    seed_brokers: ["${BROKER}"]
    topics: ["${TOPIC}"]
    consumer_group: "${GROUP}"
    checkpoint_limit: 4000
    batching:
      # The best of sizes from 100 to 10,000. The cost of each record grows with its batch.
      count: 400
      period: 200ms
output:
  opensearch:
    urls: ["${URL}"]
    index: "${TOPIC}"
    action: index
    id: '${TOPIC}+${! @kafka_partition }+${! @kafka_offset }'
    max_in_flight: 4
metrics:
  none: {}
