package bigquery

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

var leastConfig = props{"project": "p", "defaultDataset": "d", "keySource": "NONE"}

func TestValidation(t *testing.T) {
	merging := props{"upsertEnabled": "true", "kafkaKeyFieldName": "k"}
	for _, c := range []struct {
		config  props
		atFault string
	}{
		{props{"project": "example.com:p", "bigQueryEndpoint": "http://[::1]:9050/", "datasets": ".*=d", "bigQueryRetry": "3"}, ""},
		{props{"useStorageWriteApi": "true", "enableBatchMode": "true", "timestampPartitionFieldName": "at"}, ""},
		{byCDC.with(props{"useStorageWriteApi": "true", "timestampPartitionFieldName": "at", "cdcMaxStalenessMs": "60000"}), ""},
		{props{"timePartitioningType": "HOUR", "autoCreateTables": "false"}, ""},
		{props{"project": "p/../q"}, "project"},
		{props{"defaultDataset": "d?x"}, "defaultDataset"},
		{props{"gcsEndpoint": "localhost:4443"}, "gcsEndpoint"},
		{props{"bigQueryEndpoint": "http://localhost/bigquery/v2"}, "bigQueryEndpoint"},
		{props{"keySource": "APPLICATION_DEFAULT", "bigQueryStorageEndpoint": "https://localhost"}, "bigQueryStorageEndpoint"},
		{props{"topic2TableMap": "a:t,a:u"}, "topic2TableMap"},
		{props{"topic2TableMap": "a:"}, "topic2TableMap"},
		{props{"topic2TableMap": "a:t/u"}, "topic2TableMap"},
		{props{"timestampPartitionFieldName": "at"}, "timestampPartitionFieldName"},
		{props{"timePartitioningType": "HOUR"}, "timePartitioningType"},
		{props{"clusteringPartitionFieldNames": "a,b,c,d,e"}, "clusteringPartitionFieldNames"},
		{props{"deleteEnabled": "true"}, "kafkaKeyFieldName"},
		{merging.with(props{"mergeIntervalMs": "-1"}), "mergeIntervalMs"},
		{merging.with(props{"mergeRecordsThreshold": "0"}), "mergeRecordsThreshold"},
		{merging.with(props{"useStorageWriteApi": "true"}), "useStorageWriteApi"},
		{merging.with(props{"enableBatchLoad": "t", "gcsBucketName": "bucket"}), "enableBatchLoad"},
		{props{"enableBatchLoad": "t"}, "gcsBucketName"},
		{props{"enableBatchMode": "true"}, "enableBatchMode"},
		{props{"upsertMethod": "CDC"}, "upsertMethod"},
		{props{"schemalessColumnTypes": "a:RECORD"}, "schemalessColumnTypes"},
		{props{"schemalessOverflowColumn": "a.b"}, "schemalessOverflowColumn"},
		{props{"schemalessOverflowColumn": "rest", "ignoreUnknownFields": "true"}, "schemalessOverflowColumn"},
		{props{"schemalessOverflowColumn": "k", "kafkaKeyFieldName": "K"}, "schemalessOverflowColumn"},
		{props{"schemaRetriever": "com.example.Retriever"}, "schemaRetriever"},
	} {
		var atFault []string
		for _, setting := range connect.Configure(new(connector), leastConfig.with(c.config), connect.FileAccess{}) {
			if setting.Err != nil {
				atFault = append(atFault, setting.Key.Name)
			}
		}
		if got := strings.Join(atFault, ","); got != c.atFault {
			t.Errorf("%v: the keys at fault are %q, want %q", c.config, got, c.atFault)
		}
	}
}

func TestRouting(t *testing.T) {
	for _, c := range []struct {
		config       props
		topics, want string
	}{
		{nil, "orders-été", "p.d.orders-été"},
		{nil, "other:t", "p.other.t"},
		{nil, "a:b:c", "neither the form"},
		{nil, "a.b", "set sanitizeTopics"},
		{nil, "../x?y", "cannot name a table"},
		{props{"sanitizeTopics": "true"}, "d:1a.b 1a.b", "p.d._1a_b"},
		{props{"sanitizeTopics": "true"}, "a.b a_b", "both sanitised to a_b"},
		{props{"sanitizeTopics": "true", "topic2TableMap": "a.b:x-y"}, "a.b", "p.d.x-y"},
		{props{"sanitizeTopics": "true", "topic2TableMap": "a.b:x"}, "c-d", "p.d.c-d"},
	} {
		var config config
		if err := connect.Configure(&config, leastConfig.with(c.config), connect.FileAccess{}).Err(); err != nil {
			t.Fatal(err)
		}
		router, got := newRouter(&config), ""
		for topic := range strings.FieldsSeq(c.topics) {
			id, err := router.route(topic)
			got = fmt.Sprint(cmp.Or[any](err, id))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.topics, got, c.want)
		}
		if err := (&connector{config}).CheckTopics(strings.Fields(c.topics)); (err == nil) != strings.HasPrefix(c.want, "p.") {
			t.Errorf("%s: the check gives %v, and a task %s", c.topics, err, got)
		}
	}
}

func TestTheUnusedIntervalHasNoEffect(t *testing.T) {
	intervals := props{"commitInterval": "30", "stageIntervalMs": "500"}
	batchMode := props{"useStorageWriteApi": "true", "enableBatchMode": "true"}
	for _, c := range []struct {
		config props
		want   string
	}{
		{intervals, "commitInterval"},
		{intervals.with(batchMode), "stageIntervalMs"},
		{batchMode.with(props{"mergeIntervalMs": "500"}), "mergeIntervalMs"},
		{batchMode, ""},
	} {
		settings := connect.Configure(new(connector), leastConfig.with(c.config), connect.FileAccess{})
		var idle []string
		for _, setting := range settings {
			if setting.NoEffect {
				idle = append(idle, setting.Key.Name)
			}
		}
		if err := settings.Err(); err != nil || strings.Join(idle, " ") != c.want {
			t.Errorf("%v: got error %v and no effect for %q, want none and %q", c.config, err, idle, c.want)
		}
	}
}
