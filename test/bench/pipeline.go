package main

import (
	"context"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A pipeline is a kind of record, where those go, and whom Lockstep is compared with.
type pipeline struct {
	name, title string
	// records is how many a run moves at scale 1.
	records int
	// topics share them, each with that many partitions. Zero is the usual number.
	topics, partitions int
	// input makes the topic's records. Without it, the pipeline is a source that reads a file.
	input   func(count int) iter.Seq[*kgo.Record]
	produce []kgo.Opt
	open    func(context.Context, heat) (destination, error)
	// worker holds the settings that every contender needs.
	worker testbed.Properties

	// mainPackage is set for a Lockstep other than the product.
	mainPackage string
	// java says which connector Java runs. Without one there may be a rival, and then ours is what sets Lockstep apart from it.
	java        javaPlugin
	rival, ours contender
	// without is a Java that need not run, since no figure that counts here favours it.
	without contenderName
	// targets say how many times better than the best of the others Lockstep aims to be.
	targets figures

	// onRequest is set for a long check, which runs only if it is named.
	onRequest bool
	// measure replaces the race for records.
	measure func(context.Context, *testbed.Bed, []contender, options) (report string, _ error)
}

// A heat is one contender's run.
type heat struct {
	bed       *testbed.Bed
	contender contenderName
	// input names the topics or the file.
	input   string
	records int
}

const (
	transformsName = "transforms"
	avroName       = "avro"

	intoStorageWrite = "into a Storage Write endpoint that only counts, exactly once; Java only converts and discards them"
)

var (
	withSchemas = testbed.Properties{"value.converter.schemas.enable": "true"}
	largePolls  = testbed.Properties{"consumer.max.poll.records": "5000"}
	exactlyOnce = testbed.Properties{"delivery.guarantee": "exactly_once"}
	atLeastOnce = testbed.Properties{"delivery.guarantee": "at_least_once"}
	withoutIDs  = atLeastOnce.With(testbed.Properties{"key.ignore.id.strategy": "none"})

	counter = pipeline{
		name: "counter", title: "into an endpoint that only counts",
		records: 3_000_000, input: testbed.NumberedRecords, open: openCounter, java: aivensConnector,
		targets: figures{recordsPerSecond: 5, recordsPerCPUSecond: 20, peakMB: 10, readyMillis: 10},
	}
	bigQuery = pipeline{
		name: "bigquery", title: "with schemas " + intoStorageWrite,
		records: 3_000_000, input: testbed.NumberedRecordsWithSchema, worker: withSchemas, open: openWriteEndpoint, java: discardSink,
		ours: contender{connector: exactlyOnce}, targets: figures{recordsPerCPUSecond: 7, peakMB: 6},
	}
	source = pipeline{
		name: "source", title: "from a file into Kafka, by one task",
		records: 3_000_000, worker: sourceConfig, open: openFilledTopic, java: fileConnectors,
		targets: figures{recordsPerCPUSecond: 3, peakMB: 4},
	}
	spanner = pipeline{records: 600_000, input: testbed.NumberedRecordsWithSchema, worker: withSchemas, open: openCommitCounter}
	pubSub  = pipeline{records: 1_000_000, worker: sourceConfig, open: openBacklog}
)

var pipelines = []pipeline{
	counter,
	counter.reading("zstd", "in zstd", 1_500_000, testbed.NumberedRecords, zstd),
	counter.reading("small", "of 100 B", 2_000_000, smallRecords),
	counter.reading("large", "of 10 KB", 60_000, largeRecords),
	{
		name: "opensearch", title: "into OpenSearch",
		records: 300_000, input: testbed.NumberedRecords, open: openIndex, java: aivensConnector,
	},
	counter.against("counter-elasticsearch", "Confluent's class for Elasticsearch against Aiven's for OpenSearch, both in Lockstep",
		contender{connector: confluentsClass}, contender{name: lockstepAiven}),
	{
		name: "elasticsearch", title: "into Elasticsearch, over TLS",
		records: 300_000, input: testbed.NumberedRecords, open: openElasticsearchIndex,
	},
	bigQuery,
	func(p pipeline) pipeline {
		p.name, p.title, p.targets = "bigquery-schemaless", "without schemas "+intoStorageWrite, figures{}
		p.input, p.worker, p.without = testbed.NumberedRecords, nil, javaStock
		return p
	}(bigQuery),
	// With the default of a minute, a run would end before its first MERGE.
	bigQuery.upserting("merge", openMergeEndpoint, testbed.Properties{"upsertMethod": "MERGE", "mergeIntervalMs": "2000", "useStorageWriteApi": "false"}),
	bigQuery.upserting("cdc", openWriteEndpoint, testbed.Properties{"upsertMethod": "CDC"}),
	{
		name: transformsName, title: "with schemas through MaskField, ReplaceField and InsertField into a sink that reads every field and discards",
		records: 3_000_000, input: testbed.NumberedRecordsWithSchema, worker: withSchemas, open: openTransformedCount,
		mainPackage: discardWorker, java: discardSink, targets: figures{recordsPerCPUSecond: 9, peakMB: 10},
	},
	{
		name: avroName, title: "in Avro through the same three transforms into the same sink",
		records: 3_000_000, input: avroRecords, open: openAvroCount, mainPackage: discardWorker,
	},
	{
		name: "hosted", title: "with schemas into Java's sink that discards, which Lockstep runs in its Java host",
		records: 3_000_000, input: testbed.NumberedRecordsWithSchema, worker: withSchemas, open: openDiscardCount,
		java: discardSink, without: javaStock, ours: contender{hostsJava: true, worker: largePolls}, targets: figures{recordsPerCPUSecond: 0.9},
	},
	{
		name: "java-transform", title: "with schemas through Java's own MaskField into a sink that reads every field and discards",
		records: 3_000_000, input: testbed.NumberedRecordsWithSchema, worker: withSchemas, open: openMaskedCount,
		mainPackage: discardWorker, java: discardSink, without: javaStock, ours: contender{hostsJava: true}, targets: figures{recordsPerCPUSecond: 2},
	},
	source,
	func(p pipeline) pipeline {
		p.name, p.title, p.worker = "source-transactional", p.title+", in transactions", p.worker.With(transactional)
		return p
	}(source),

	counter.against("noise", "the control: Lockstep against itself", contender{}, contender{name: lockstepAgain}),
	counter.against("limit", "the limit: Lockstep against a loop that only fetches and decompresses", contender{}, contender{name: fetchLoop}).
		aiming(figures{recordsPerCPUSecond: 0.65}),
	func(p pipeline) pipeline {
		p.records = 1_000_000
		return p
	}(counter.against("bento", "a peer that is not Java: Lockstep against Bento, which is at least once", contender{}, contender{name: bento})),
	counter.twins("twin-ids", "with IDs", contender{connector: exactlyOnce}, contender{connector: withoutIDs}),
	counter.strategyTwins("twin-reconcile", "reconcile"),
	counter.strategyTwins("twin-checkpoint", "bulk_checkpoint"),
	counter.strategyTwins("twin-cleanup", "batch_cleanup"),
	bigQuery.twins("twin-bigquery", "by BigQuery's buffered streams", bigQuery.ours, contender{connector: atLeastOnce}),
	func(p pipeline) pipeline {
		p.open, p.targets = openFarEndpoint, figures{recordsPerSecond: 0.7}
		return p
	}(bigQuery.against("round-trip", "exact appends to one BigQuery table, with 50 ms added to each reply",
		bigQuery.ours, contender{name: lockstepNear, connector: exactlyOnce})),
	source.twins("twin-source", "from a file by transactions", contender{worker: transactional}, contender{}),
	spanner.twins("twin-spanner", "by Spanner's fences", contender{connector: exactlyOnce}, contender{connector: atLeastOnce}),
	pubSub.twins("twin-pubsub", "from Pub/Sub through a staging topic",
		contender{worker: transactional, connector: exactlyOnce.With(testbed.Properties{"staging.replication.factor": "1"})}, contender{}).
		aiming(figures{recordsPerCPUSecond: 0.6}),

	{name: "latency", java: aivensConnector, without: javaTuned, measure: measureLatency},
	{name: "pauses", java: fileConnectors, without: javaTuned, measure: measurePauses},
	{name: "scale", ours: bigQuery.ours, measure: measureScale},
	{name: "tables", onRequest: true, ours: contender{connector: exactlyOnce.With(testbed.Properties{"tasks.max": "1"})}, measure: measureTables},
	{name: "connectors", java: fileConnectors, measure: func(ctx context.Context, bed *testbed.Bed, contenders []contender, opts options) (string, error) {
		results, err := measureCrowds(ctx, bed, contenders, opts.Connectors, opts.Rounds)
		if err != nil {
			return "", err
		}
		return crowdReport(opts.Connectors, results), nil
	}},
	{name: "soak", onRequest: true, ours: bigQuery.ours, measure: soak},
}

func (p pipeline) aiming(targets figures) pipeline {
	p.targets = targets
	return p
}

// reading returns the pipeline with another input, and no targets.
func (p pipeline) reading(name, what string, records int, input func(int) iter.Seq[*kgo.Record], produce ...kgo.Opt) pipeline {
	p.name, p.title, p.targets = p.name+"-"+name, what+" "+p.title, figures{}
	p.records, p.input, p.produce, p.without = records, input, produce, javaStock
	return p
}

// upserting returns the pipeline with a row in BigQuery for each key. Java's side would be the same as in appending, and is left out.
func (p pipeline) upserting(name string, open func(context.Context, heat) (destination, error), method testbed.Properties) pipeline {
	p.name, p.title = p.name+"-"+name, "with schemas, as upserts by "+method["upsertMethod"]+", into a Storage Write endpoint that only counts"
	p.records, p.open, p.java, p.targets = 1_500_000, open, noJava, figures{}
	p.ours.connector = p.ours.connector.With(method).With(testbed.Properties{"upsertEnabled": "true", "kafkaKeyFieldName": "kafka_key"})
	return p
}

// against returns the pipeline with a rival in place of Java.
func (p pipeline) against(name, title string, ours, rival contender) pipeline {
	p.name, p.title, p.java, p.ours, p.rival, p.targets = name, "as "+title, noJava, ours, rival, figures{}
	return p
}

// twins measures what exactly once costs. No Java connector has these modes, so Lockstep runs against itself.
func (p pipeline) twins(name, how string, exact, plain contender) pipeline {
	plain.name = lockstepPlain
	p = p.against(name, "", exact, plain)
	p.title, p.targets = "exactly once "+how+", against at least once", figures{recordsPerCPUSecond: 0.9}
	return p
}

// strategyTwins is for an OpenSearch strategy that sends no IDs.
func (p pipeline) strategyTwins(name, strategy string) pipeline {
	exact := withoutIDs.With(exactlyOnce).With(testbed.Properties{"delivery.strategy": strategy})
	return p.twins(name, "by "+strategy, contender{connector: exact}, contender{connector: withoutIDs})
}

func findPipeline(name string) (pipeline, bool) {
	if i := slices.IndexFunc(pipelines, func(p pipeline) bool { return p.name == name }); i >= 0 {
		return pipelines[i], true
	}
	return pipeline{}, false
}
