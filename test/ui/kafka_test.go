//go:build e2e

package ui

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestADeadWorkerRaisesAnAlarm(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, props{"session.timeout.ms": "6000", "scheduled.rebalance.max.delay.ms": "3570000"})
	leader, doomed := c.start(), c.start()
	p := openTab(t, leader.URL+"/ui/#/workers")
	p.see("section", doomed.id(), "0 tasks")
	leader.create(c.topic, c.sink().With(props{"tasks.max": "2"}))
	p.see("section", doomed.id(), c.topic, "Running")

	p.click("Errors")
	doomed.Kill()
	p.see("[role=alert]", doomed.id(), "has left the cluster", "moves to the other workers in 5")
	p.see(".incident", "Stranded", c.topic, "moves to the other workers")
	p.see(".alarm", "2")
	p.count(".empty", 0)
	p.click("Connectors")
	p.see("tr", c.topic, "Stranded", "has left the cluster")
	p.click("Workers")
	p.see("section", doomed.id(), "has left the cluster", "Stranded")

	must(t, doomed.Start(t.Context()))
	p.click("Errors")
	p.see(".empty", "Nothing has gone wrong")
}

func TestRecordsLostToRetentionShowUntilAcknowledged(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	w := c.start()
	w.create(c.topic, c.sink())
	c.produce("1", "2")
	w.expectOffsets(c.topic, `{"kafka_offset":2}`)
	must(t, w.Do(t.Context(), "PUT", connectorPath(c.topic)+"/stop", nil, nil))
	p := openTab(t, w.page(c.topic, ""))
	p.see("section", "It has no tasks now")
	eventually(t, func(ctx context.Context) error {
		return c.kafka.Admin(func(admin *kadm.Client) error {
			groups, err := admin.DescribeGroups(ctx, "connect-"+c.topic)
			must(t, err)
			return equal(len(groups["connect-"+c.topic].Members), 0)
		})
	})
	c.produce(slices.Repeat([]string{"3"}, 100)...)
	p.see(".plot.lag strong", "100")
	must(t, c.kafka.Admin(func(admin *kadm.Client) error {
		var start kadm.Offsets
		start.AddOffset(c.topic, 0, 72, -1)
		_, err := admin.DeleteRecords(t.Context(), start)
		return err
	}))
	p.click("Resume")
	w.expectOffsets(c.topic, `{"kafka_offset":102}`)

	p.click("Connectors")
	p.see("tr", c.topic, "Running", "Records lost")
	_, err := w.Terminate(t.Context())
	must(t, err)
	p.visit(c.start().URL + "/ui/")
	p.click("Errors1")
	p.see(".incident", c.topic, "Records lost", "70 of the offsets 2 to 71")
	p.click("Acknowledge")
	p.see(".empty", "Nothing has gone wrong")
}

func TestAPoisonRecordIsPassedByAnOffsetWithinItsPartition(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	w := c.start()
	c.produce("1", "2", "not JSON", "3", "4")
	w.create(c.topic, c.sink())
	partition := c.topic + "-0"

	p := openTab(t, w.page(c.topic, ""))
	p.see(".incident.failed", "offset 2")
	p.see(".plot.lag strong", "3")
	p.click("Restart task 0")
	p.see("#notice .bad", "in trouble again", "offset 2")
	p.click("Stop")
	p.see(".incident", "Failed before it was stopped", "offset 2")
	p.see(".plot.lag strong", "3")

	p.click("Offsets")
	p.see("tr", partition+"\t0\t5\t2")
	p.fill("New offset of "+partition, "6")
	p.see("td .error", "from 0 to 5")
	p.see("button[aria-disabled]", "Alter offsets")
	err := w.Do(t.Context(), "PATCH", connectorPath(c.topic)+"/offsets", testbed.SinkOffset(c.topic, 0, 6), nil)
	if err == nil || !strings.Contains(err.Error(), "past the end") {
		t.Fatalf("an offset past the end gave %v", err)
	}
	p.fill("New offset of "+partition, "0")
	p.click("Alter offsets")
	p.see("dialog", "Repeats up to 2 records")
	p.click("Cancel")

	// What is typed outlasts another tab, and Resume does not drop it unasked.
	p.fill("New offset of "+partition, "3")
	p.click("Status")
	p.click("Resume")
	p.see("dialog", "without your new offsets")
	p.click("Cancel")
	p.click("Offsets")
	p.click("Alter offsets")
	p.see("dialog", "Skips up to 1 record")
	p.click("Alter")
	p.see("#notice", "Altered")
	p.click("Resume")
	w.expectOffsets(c.topic, `{"kafka_offset":5}`)
	p.click("Status")
	p.see(".facts div", "Records written", "2")
	p.count(".incident", 0)
	p.click("Restart")
	p.see("#notice", "has not failed since")
}

// searchSink returns the config of a sink into the index of the topic's name.
func (c *cluster) searchSink() (*testbed.OpenSearch, props) {
	search, err := bed.OpenSearch(c.t.Context())
	must(c.t, err)
	testbed.CleanUp(c.t, func(ctx context.Context) error { return search.DeleteIndex(ctx, c.topic) })
	return search, props{
		"connector.class": "OpenSearchSink", "topics": c.topic, "connection.url": search.URL, "key.ignore": "true", "schema.ignore": "true",
	}
}

func (c *cluster) expectDocuments(search *testbed.OpenSearch, want ...string) {
	c.t.Helper()
	eventually(c.t, func(ctx context.Context) error {
		sources, err := search.Sources(ctx, c.topic)
		if err != nil {
			return err
		}
		return equal(slices.Sorted(maps.Values(sources)), want)
	})
}

func TestDocumentsThatOpenSearchRejectsShowTheirOriginAndCause(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	search, config := c.searchSink()
	must(t, search.Do(t.Context(), "PUT", "/"+c.topic, object{"mappings": object{"properties": object{"n": object{"type": "long"}}}}, nil))
	queue, other := c.topic+"-dead", c.topic+"-other"
	c.kafka.DeleteAfter(t, queue)
	tolerant := props{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": queue, "errors.deadletterqueue.topic.replication.factor": "1",
	}
	w := c.start()
	c.produce(`{"n":1}`, `{"n":"many"}`, `not JSON`, `{"n":2}`)
	w.create(c.topic, config.With(tolerant))
	w.create(other, c.sink().With(tolerant))
	c.expectDocuments(search, `{"n":1}`, `{"n":2}`)
	w.expectOffsets(c.topic, `{"kafka_offset":4}`)
	w.expectOffsets(other, `{"kafka_offset":4}`)

	p := openTab(t, w.page(c.topic, "dead-letters"))
	p.see(".letter", "The record of topic "+c.topic+", partition 0, offset 1", "mapper_parsing_exception", `{"n":"many"}`, "Record's time", "In the queue at")
	p.count(".letter", 2)
	p.visit(w.page(other, "dead-letters"))
	p.see("h1", other)
	p.see(".letter", "offset 2", "value converter")
	p.count(".letter", 1)

	p.click("Stop")
	p.click("Errors")
	p.see(".incident", other, "Last error before it was stopped")
	p.see("section tr", other+"\t1\t1")
}

func TestTwoEditorsCannotUndoEachOther(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	first, second := c.start(), c.start()
	first.createStopped(c.topic, c.sink())
	ann, bob := openTab(t, first.page(c.topic, "config")), openTab(t, second.page(c.topic, "config"))
	addTransform := func(p *tab, alias, class string) {
		p.fill("transforms", alias)
		p.fill("transforms."+alias+".type", "org.apache.kafka.connect.transforms."+class)
	}
	addTransform(ann, "mask", "MaskField$Value")
	ann.fill("transforms.mask.fields", "card")
	addTransform(bob, "flat", "Flatten$Value")

	// The other save comes while the dialog is open, so it is the API that refuses.
	bob.click("Save 2 changes")
	bob.see("dialog tr", "transforms\tnot set\tflat")
	ann.click("Save 3 changes")
	ann.click("Save")
	ann.see("#notice", "Saved")
	bob.click("Save")
	bob.see("dialog", "has changed since you began", "You have both changed transforms")
	bob.see("dialog tr", "transforms\tnot set\tmask\tflat")
	must(t, equal(first.config(c.topic)["transforms"], "mask"))
	bob.click("Edit the new config")
	bob.expectValue("transforms.mask.fields", "card")
	bob.fill("transforms", "mask,flat")
	bob.click("Save 2 changes")
	bob.see("dialog tr", "transforms\tmask\tmask,flat")
	bob.click("Save")
	bob.see("#notice", "Saved")
	must(t, equal(second.config(c.topic)["transforms"], "mask,flat"))

	bob.fill("tasks.max", "7")
	config := second.config(c.topic)
	must(t, second.DeleteConnector(t.Context(), c.topic))
	second.createStopped(c.topic, config)
	bob.click("Save 1 change")
	bob.see("dialog", "deleted the connector and made it again")
}

func TestAMaskedPasswordStillOpensItsServer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	search, config := c.searchSink()
	forward := search.Forwarder(t)
	var refused atomic.Int64
	// It guards OpenSearch, and is a schema registry with one schema.
	guard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != "me" || password != "sesame":
			refused.Add(1)
			http.Error(w, "wrong password", http.StatusUnauthorized)
		case r.URL.Path == "/schemas/ids/1/versions":
			_, _ = w.Write([]byte(`[{"subject":"in-value","version":1}]`))
		case r.URL.Path == "/schemas/ids/1":
			_, _ = w.Write([]byte(`{"schema":"{\"type\":\"record\",\"name\":\"R\",\"fields\":[{\"name\":\"n\",\"type\":\"long\"}]}"}`))
		default:
			r.Header.Del("Authorization")
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(guard.Close)
	const framed = "\x00\x00\x00\x00\x01" // A number follows, doubled.
	c.produce(framed + "\x02")
	w := c.start()
	w.create(c.topic, config.With(props{
		"connection.url": guard.URL, "connection.username": "me", "connection.password": "sesame",
		"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": guard.URL,
		"value.converter.basic.auth.credentials.source": "USER_INFO", "value.converter.basic.auth.user.info": "me:sesame",
	}))
	c.expectDocuments(search, `{"n":1}`)

	p := openTab(t, w.page(c.topic, "config"))
	p.see(".verdict", "Valid")
	p.expectValue("connection.password", "")
	p.click("Preview")
	p.see(".steps li", "output", `{"n":1}`)
	p.fill("transforms", "tag")
	p.fill("transforms.tag.type", "org.apache.kafka.connect.transforms.InsertField$Value")
	p.fill("Find a key", "offset.field")
	p.fill("transforms.tag.offset.field", "at")
	p.click("Save 3 changes")
	p.click("Save")
	p.see("#notice", "Saved")
	// Records go on coming, since the old tasks may take the first.
	eventually(t, func(ctx context.Context) error {
		c.produce(framed + "\x04")
		sources, err := search.Sources(ctx, c.topic)
		if err != nil {
			return err
		}
		return equal(slices.ContainsFunc(slices.Collect(maps.Values(sources)), func(source string) bool { return strings.Contains(source, `"at"`) }), true)
	})
	must(t, equal(refused.Load(), 0))
	p.click("JSON")
	p.expect(false, `() => document.querySelector("textarea").value.includes("sesame")`)

	p.click("Form")
	p.fill("Find a key", "user.info")
	p.fill("value.converter.basic.auth.user.info", "me:wrong")
	p.click("Preview")
	p.see(".preview", "401")
}
