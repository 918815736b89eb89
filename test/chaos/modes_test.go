//go:build e2e

package chaos

import (
	"testing"

	"github.com/lockstep/lockstep/test/chaos/internal/audit"
)

// An input is where a mode's records come from.
type input uint8

const (
	// events are topics in which most keys have one record.
	events input = iota
	// changes are topics in which most keys are updated, and some deleted.
	changes
	// outside is a source's own file or subscription.
	outside
)

// A flaw is what the faults must be seen to do to a control.
type flaw uint8

const (
	exact flaw = iota
	doubles
	goesStale
)

// A mode is a row of the matrix, and a connector in each round.
type mode struct {
	title, name string
	// open starts what stands at the far end, and adds to the pipeline's config.
	open   func(*testing.T, *pipeline)
	input  input
	rule   audit.Rule
	flaw   flaw
	config props
	// sweeps says that extra copies are deleted after a while, and tardy that late writes outlast the settle time.
	sweeps, tardy bool
	// appends says that a rewind adds rows again, as it is meant to.
	appends bool
	// edited says that someone changes its documents by hand.
	edited bool
}

// A keyed sink has to be told that no key is in two of its topics, or it would refuse to let them share a destination.
var (
	merging = hoistedKey.With(props{"kafkaKeyFieldName": "kafka_key", "mergeIntervalMs": "1500", "deleteEnabled": "true"})
	// BigQuery wants a key with fields.
	hoistedKey = props{
		"transforms": "key", "transforms.key.type": "org.apache.kafka.connect.transforms.HoistField$Key", "transforms.key.field": "k",
		"allowSharedTables": "true",
	}
	deleting = props{"behavior.on.null.values": "delete", "key.distinct.across.topics": "true"}
)

func withoutKeys(strategy string) props {
	return props{"key.ignore": "true", "delivery.strategy": strategy}
}

var modes = []mode{
	{title: "BigQuery buffered append", name: "buffered", open: openBigQuery, appends: true, config: props{"stageIntervalMs": "800"}},
	{
		title: "BigQuery batch load", name: "load", open: openBigQueryLoad, appends: true,
		config: props{"gcsBucketName": bigQueryBucket, "batchLoadIntervalSec": "1", "batchLoadJobsPerDay": "1000000"},
	},
	{
		title: "BigQuery MERGE", name: "merge", open: openBigQuery, input: changes, rule: audit.Upsert,
		config: merging.With(props{"upsertEnabled": "true"}),
	},
	{title: "BigQuery MERGE, delete only", name: "delete", open: openBigQuery, input: changes, rule: audit.AppendOrDelete, appends: true, config: merging},
	{
		title: "BigQuery CDC", name: "cdc", open: openBigQuery, input: changes, rule: audit.Upsert,
		config: hoistedKey.With(props{"upsertEnabled": "true", "deleteEnabled": "true", "upsertMethod": "CDC"}),
	},
	{title: "BigQuery `insert_all`", name: "insert-all", open: openBigQuery, flaw: doubles},

	{title: "OpenSearch IDs from offsets", name: "ids", open: openOpenSearch, config: withoutKeys("document_id")},
	{title: "OpenSearch keys with versions", name: "versions", open: openOpenSearch, input: changes, rule: audit.Upsert, edited: true, config: deleting},
	{title: "OpenSearch `reconcile`", name: "reconcile", open: openOpenSearch, sweeps: true, config: withoutKeys("reconcile")},
	{title: "OpenSearch `reconcile`, tardy", name: "tardy", open: openOpenSearch, sweeps: true, tardy: true, config: withoutKeys("reconcile")},
	{title: "OpenSearch `bulk_checkpoint`", name: "checkpoint", open: openOpenSearch, sweeps: true, config: withoutKeys("bulk_checkpoint")},
	{title: "OpenSearch `batch_cleanup`", name: "cleanup", open: openOpenSearch, sweeps: true, tardy: true, config: withoutKeys("batch_cleanup")},
	{
		title: "OpenSearch `staging_alias`", name: "alias", open: openOpenSearch, appends: true,
		config: withoutKeys("staging_alias").With(props{"delivery.staging.interval.ms": "4000", "consumer.override.group.protocol": "classic"}),
	},
	{
		title: "OpenSearch `generated_id`", name: "no-ids", open: openOpenSearch, flaw: doubles,
		config: props{"key.ignore": "true", "key.ignore.id.strategy": "none"},
	},
	{
		title: "OpenSearch keys without versions", name: "no-versions", open: openOpenSearch, input: changes, rule: audit.Upsert, flaw: goesStale,
		config: deleting.With(props{"external.version.enabled": "false"}),
	},

	{
		title: "Spanner `fenced_insert`", name: "fenced-insert", open: openSpanner(journalTable), appends: true,
		config: props{"insert.mode": "insert", "pk.mode": "record_value", "commit.timestamp.column": "t"},
	},
	{
		title: "Spanner `fenced_upsert`", name: "fenced-upsert", open: openSpanner(keyedTable), input: changes, rule: audit.Upsert,
		config: props{"allow.shared.tables": "true"},
	},
	{title: "Spanner `upsert`", name: "upsert", open: openSpanner(keyedTable), input: changes, rule: audit.Upsert, flaw: goesStale},

	{title: "File source", name: "file", open: openFile, input: outside},
	{
		title: "Pub/Sub `staged`", name: "staged", open: openPubSub, input: outside,
		config: props{"dedup.attribute": "n", "staging.partitions": "3"},
	},
	{title: "Pub/Sub `direct`", name: "direct", open: openPubSub, input: outside, flaw: doubles},
}
