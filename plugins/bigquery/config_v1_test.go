package bigquery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

var v1Least = props{"project": "p", "keySource": "NONE", "datasets": ".*=d"}

func TestV1Routing(t *testing.T) {
	for _, c := range []struct {
		config      props
		topic, want string
	}{
		{nil, "orders", "p.d.orders"},
		{props{"datasets": "shop-.* = sales, users=crm"}, "users", "p.crm.users"},
		{props{"datasets": "shop=sales"}, "shop-orders", "no regex in datasets matches"},
		{props{"datasets": "shop-.*=sales,.*s=all"}, "shop-orders", "both shop-.* and .*s match"},
		{props{"topicsToTables": `db\.(.+)\.(.+)=$2_$1`}, "db.shop.orders", "p.d.orders_shop"},
		{props{"topicsToTables": "a=b"}, "ab", "p.d.ab"},
		{props{"topicsToTables": ".*=t"}, "a", "p.d.tt"},
		{props{"topicsToTables": "a=b,.=c"}, "a", "both a and . match"},
		{props{"topicsToTables": "(.+)=1.$1", "sanitizeTopics": "true"}, "a-b", "p.d._1_a_b"},
		{props{"topicsToTables": "a=b", "topic2TableMap": "a:c"}, "a", "p.d.c"},
		{props{"topicsToTables": "a=b", "defaultDataset": "e"}, "a", "p.e.a"},
		{props{"defaultDataset": ".*=e"}, "a", "p.e.a"},
	} {
		var config config
		if err := connect.Configure(&config, v1Least.with(c.config), connect.FileAccess{}).Err(); err != nil {
			t.Fatal(err)
		}
		id, err := newRouter(&config).route(c.topic)
		if got := fmt.Sprint(cmp.Or[any](err, id)); err == nil && got != c.want || !strings.Contains(got, c.want) {
			t.Errorf("%v sends %s to %s, want %s", c.config, c.topic, got, c.want)
		}
	}
}

func TestV1Validation(t *testing.T) {
	all := props{"topicsToTables": "a=b", "autoUpdateSchemas": "true", "includeKafkaData": "true", "schemaRetriever": schemaRetrievers[2]}
	for _, c := range []struct {
		config            props
		atFault, noEffect string
	}{
		{all, "", ""},
		{all.with(props{"defaultDataset": "d", "datasets": "no pair"}), "", "datasets topicsToTables autoUpdateSchemas includeKafkaData"},
		{all.with(props{"topic2TableMap": "a:c", "kafkaDataFieldName": "k"}), "", "topicsToTables includeKafkaData"},
		{props{"datasets": ""}, "defaultDataset", ""},
		{props{"datasets": ".*=a/b"}, "datasets", ""},
		{props{"topicsToTables": "(=t"}, "topicsToTables", ""},
		{props{"topicsToTables": "a=$1"}, "topicsToTables", ""},
		{props{"autoUpdateSchemas": "yes"}, "autoUpdateSchemas", ""},
	} {
		var atFault, noEffect []string
		for _, setting := range connect.Configure(new(connector), v1Least.with(c.config), connect.FileAccess{}) {
			if setting.Err != nil {
				atFault = append(atFault, setting.Key.Name)
			} else if setting.NoEffect {
				noEffect = append(noEffect, setting.Key.Name)
			}
		}
		if !slices.Equal(atFault, strings.Fields(c.atFault)) || !slices.Equal(noEffect, strings.Fields(c.noEffect)) {
			t.Errorf("%v: %v are at fault and %v have no effect, want %q and %q", c.config, atFault, noEffect, c.atFault, c.noEffect)
		}
	}
}

func TestAV1ConfigCreatesAndUpdatesItsTable(t *testing.T) {
	s := startService(t)
	config := s.config().with(props{"datasets": "orders=d", "topicsToTables": "orders=t", "autoUpdateSchemas": "true", "includeKafkaData": "true"})
	delete(config, "defaultDataset")
	first, second := recordAt("orders", 1, typed(fieldN, `{"n":1}`)), recordAt("orders", 2, typed(fieldID, `{"id":2}`))

	openSink(t, config.with(props{"allowNewBigQueryFields": "false"})).storeAllBut(1, "allowNewBigQueryFields is false", first, second)
	openSink(t, config).store(second)
	s.expect("SELECT n, id, kafkaData.topic FROM d.t", `{"id":null,"n":1,"topic":"orders"}`, `{"id":2,"n":null,"topic":"orders"}`)
}
