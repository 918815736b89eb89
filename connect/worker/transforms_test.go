package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/connect"
)

var dropTombstonesAndMask = props{
	"transforms":                 "drop,mask",
	"transforms.drop.type":       "Filter",
	"transforms.drop.predicate":  "gone",
	"transforms.mask.type":       "org.apache.kafka.connect.transforms.MaskField$Value",
	"transforms.mask.fields":     "card",
	"transforms.mask.predicate":  "trusted",
	"transforms.mask.negate":     "true",
	"predicates":                 "gone,trusted",
	"predicates.gone.type":       "RecordIsTombstone",
	"predicates.trusted.type":    "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
	"predicates.trusted.pattern": "vault.*",
}

func TestPredicatesChooseTheRecordsToTransform(t *testing.T) {
	b := startBroker(t)
	for _, topic := range []string{"shop", "vault"} {
		b.topic(topic, 1)
		b.produce(append(values(topic, 0, `{"card":"`+topic+`"}`, `{not json`), &kgo.Record{Topic: topic})...)
	}
	sink := &memorySink{}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", with(with(sinkProps("shop,vault"), schemalessJSON), with(dropTombstonesAndMask, withDeadLetters)))

	sink.await(t, "{card=}", "{card=vault}")
	w.awaitCounter("c", "records_filtered", 2)
	must(t, equal(contextOf(b.consume("dead", 2)[0])["stage"], "VALUE_CONVERTER"))
}

func TestValidationOfPredicates(t *testing.T) {
	w := startBroker(t).startWorker(nil, (&memorySink{}).plugin())
	for _, c := range []struct {
		overrides props
		want      string
	}{
		{props{"transforms.drop.predicate": "went"}, "transforms.drop.predicate: the connector's key predicates does not list that alias"},
		{props{"transforms.mask.predicate": ""}, "there is no config 'transforms.mask.predicate' defining a predicate to be negated"},
		{props{"predicates": "gone,gone"}, "Duplicate alias provided."},
		{props{"predicates.gone.type": "Filter"}, "Class Filter could not be found."},
		{props{"predicates.trusted.pattern": "("}, "predicates.trusted.pattern: Invalid regex"},
		{props{"transforms.mask.type": "org.apache.kafka.connect.transforms.MaskField"}, "Did you mean org.apache.kafka.connect.transforms.MaskField$Key"},
	} {
		config := with(with(sinkProps("in"), dropTombstonesAndMask), c.overrides)
		contains(t, w.expect(400, "PUT", "/connectors/c/config", jsonOf(config)).body, c.want)
	}
	contains(t, w.expect(200, "GET", "/connector-plugins?connectorsOnly=false", "").body, `HasHeaderKey","type":"predicate"`)
}

// contextOf returns a dead letter's headers, without Java's prefix, the ones about the exception's class, and Lockstep's own.
func contextOf(letter *kgo.Record) props {
	headers := props{}
	for _, h := range letter.Headers {
		headers[strings.TrimPrefix(h.Key, "__connect.errors.")] = string(h.Value)
	}
	delete(headers, "exception.class.name")
	delete(headers, "exception.stacktrace")
	delete(headers, "__lockstep.log")
	return headers
}

func TestASourcesBadRecordsAreKeptAsDeadLetters(t *testing.T) {
	b := startBroker(t)
	b.topic("out", 1)
	shout := funcTransform(func(_ context.Context, r *connect.Record) (bool, error) {
		if r.HasPartition {
			return false, errors.New("the transform's reason")
		}
		if _, value, _ := r.Value.Decode(t.Context()); value.Type() == connect.TypeString {
			r.Value = connect.NewData(nil, connect.BytesValue([]byte(strings.ToUpper(value.Text()))))
		}
		r.Headers = nil
		return true, nil
	})
	source := newQueueSource()
	w := b.startWorker(nil, source.plugin(), shout.plugin())
	w.create("c", with(with(sourceProps, transformProps), with(withDeadLetters, props{"value.converter": "ByteArrayConverter"})))

	written := time.UnixMilli(1_700_000_000_000)
	records := slices.Concat(textRecords("out", "good", "untransformable", "", "good too"), textRecords("no such name", "refused"))
	records[1].HasPartition = true
	records[2] = connect.Record{
		Topic: "out", Timestamp: written, Key: connect.NewData(nil, connect.StringValue("k")), Value: connect.NewData(nil, queuePartition),
		Headers: []connect.Header{{Key: "own", Value: connect.NewData(nil, connect.Int8Value(1))}},
	}
	source.emit(1, records...)

	must(t, equal(textsOf(b.consume("out", 2)), []string{"GOOD", "GOOD TOO"}))
	letters := b.consume("dead", 3)
	must(t, equal(textsOf(letters), []string{"untransformable", `{"queue":"<é>","lane":1}`, "REFUSED"}))
	must(t, equal([]any{string(letters[1].Key), letters[1].Timestamp}, []any{"k", written}))
	for i, want := range []props{
		{"topic": "out", "partition": "0", "stage": "TRANSFORMATION", "class.name": "test.Func"},
		{"topic": "out", "own": "1", "stage": "VALUE_CONVERTER", "class.name": "org.apache.kafka.connect.converters.ByteArrayConverter"},
		{"topic": "no such name", "stage": "KAFKA_PRODUCE", "class.name": "test.QueueSourceTask"},
	} {
		got := contextOf(letters[i])
		must(t, equal(got, with(want, props{"connector.name": "c", "task.id": "0", "exception.message": got["exception.message"]})))
	}
	contains(t, contextOf(letters[0])["exception.message"], "the transform's reason")
	w.awaitCounter("c", "records_dead_lettered", 3)
	b.consume("connect-offsets", 1)
}

func TestASourcesOffsetDoesNotPassARefusedDeadLetter(t *testing.T) {
	b := startBroker(t)
	b.topic("out", 1)
	source := newQueueSource()
	w := b.startWorker(nil, source.plugin())
	w.create("c", with(with(sourceProps, withDeadLetters), props{"producer.override.max.request.size": "1024"}))
	<-source.openedAt
	source.emit(1, textRecords("out", "a")...)
	b.consume("connect-offsets", 1)
	source.emit(2, textRecords("out", strings.Repeat("x", 2000))...)

	contains(t, w.awaitFailure("c"), "a record for topic out", "the dead-letter queue refuses it")
	w.expect(204, "POST", "/connectors/c/tasks/0/restart", "")
	must(t, equal((<-source.openedAt).Lookup("position").Int(), 1))
}
