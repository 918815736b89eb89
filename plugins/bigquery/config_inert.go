package bigquery

import "github.com/lockstep/lockstep/connect"

func defineWithoutEffect(def *connect.ConfigDef) {
	def.Group("No effect")
	const outages = "the task retries for as long as an outage lasts."
	def.NoEffect(connect.ConfigInt, "bigQueryRetry", outages)
	def.NoEffect(connect.ConfigInt, "max.retries", outages)
	def.NoEffect(connect.ConfigBoolean, "enableRetries", outages)

	const etags = "a schema update that conflicts with another is always retried."
	def.NoEffect(connect.ConfigBoolean, "mediateConcurrentSchemaUpdates", etags)
	def.NoEffect(connect.ConfigLong, "concurrentSchemaUpdateRetryWaitMs", etags)
	def.NoEffect(connect.ConfigInt, "concurrentSchemaUpdateMaxRetries", etags)

	def.NoEffect(connect.ConfigLong, "queueSize", "the worker bounds what it has fetched, in bytes.")
	def.NoEffect(connect.ConfigInt, "avroDataCacheSize", "the connector does not read Avro itself.")
	def.NoEffect(connect.ConfigString, "runtimeProvider", "it only changes the user agent of Confluent's connector.")
	def.NoEffect(connect.ConfigInt, "taskId", "the worker tells each task its number.")
	def.NoEffect(connect.ConfigBoolean, "GCSBQTask", "each task loads its own objects.")

	const obsolete = "current Java connectors ignore it too. "
	def.NoEffect(connect.ConfigString, "schemaRegistryLocation", obsolete+"Schemas come from the converter.")
	def.NoEffect(connect.ConfigLong, "bufferSize", obsolete+"The worker bounds its buffers.")
	def.NoEffect(connect.ConfigInt, "maxWriteSize", obsolete+"Requests are cut to the service's limits.")
	def.NoEffect(connect.ConfigLong, "tableWriteWait", obsolete+"Writes wait only when the service asks.")
	def.NoEffect(connect.ConfigClass, "batchWriter", obsolete+"Requests are cut to the service's limits.")
}

// warnings lists the settings that other settings override. The Java connectors accept
// these combinations, so validation has to as well.
func (c *config) warnings(strategy connect.Strategy) []string {
	var warnings []string
	warn := func(idle bool, why string) {
		if idle {
			warnings = append(warnings, why)
		}
	}
	warn(c.messageTime && !c.decorates(), "bigQueryMessageTimePartitioning needs bigQueryPartitionDecorator, and does not apply to CDC")
	warn(c.partitioning == unpartitioned && (c.partitionColumn != "" || c.partitionExpiry > 0),
		"timePartitioningType=NONE overrules timestampPartitionFieldName and partitionExpirationMs")
	warn(strategy.Name == cdcStrategy.Name && c.partitionColumn == "" && c.partitionExpiry > 0,
		"partitionExpirationMs needs timestampPartitionFieldName, without which a CDC table has no partitions")
	warn(c.kafkaDataColumn == "" && (c.originalCoordinates || c.trackAttempts),
		"preserveKafkaTopicPartitionOffset and trackPutAttempts need kafkaDataFieldName")
	warn(c.messageTime && len(c.batchLoadTopics) > 0, "bigQueryMessageTimePartitioning does not apply to the topics in enableBatchLoad")
	warn(len(c.topicTables) > 0 && c.sanitizeTopics, "topic2TableMap overrules sanitizeTopics")
	warn(c.rows.IgnoreUnknown && c.evolution.Add, "ignoreUnknownFields drops new fields before allowNewBigQueryFields can add them")
	return warnings
}
