package opensearch

import "github.com/lockstep/lockstep/connect"

func defineWithoutEffect(def *connect.ConfigDef) {
	def.Group("No effect")
	defineCommonWithoutEffect(def)
	def.NoEffect(connect.ConfigString, "type.name", "OpenSearch has no mapping types.")
	def.NoEffect(connect.ConfigList, "topic.index.map", "Aiven's connector ignores it too. Rename topics with RegexRouter.")
}

func defineCommonWithoutEffect(def *connect.ConfigDef) {
	def.NoEffect(connect.ConfigInt, "max.retries", "the task retries for as long as an outage lasts.")
	def.NoEffect(connect.ConfigLong, "flush.timeout.ms", "offsets follow the stored records, so no commit waits for a flush.")
	def.NoEffect(connect.ConfigBoolean, "auto.create.indices.at.start", "an index is created for its first record.")
	def.NoEffect(connect.ConfigInt, "max.buffered.events", "the key is spelt max.buffered.records.")
}
