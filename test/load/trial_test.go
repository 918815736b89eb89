//go:build e2e

package load

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// trial is a worker with one sink, which reads a topic of the same name into an [index].
type trial struct {
	*testing.T
	testbed.Connector
	kafka  *testbed.Kafka
	index  *index
	worker *testbed.Worker
	budget int
	// settings are the worker's, beyond its budget.
	settings props

	sent []input
}

// input is a record, and what is to become of it.
type input struct {
	*kgo.Record
	// length is the least that its document has.
	length int
	// refusal is in its dead letter's cause. If it is empty, the record is delivered.
	refusal string
}

func delivered(value []byte, length int) input {
	return input{Record: &kgo.Record{Value: value}, length: length}
}

func refused(value []byte, cause string) input {
	return input{Record: &kgo.Record{Value: value}, refusal: cause}
}

// times returns n records that share the bytes of one.
func times(n int, in input) (all []input) {
	for range n {
		in.Record = new(*in.Record)
		all = append(all, in)
	}
	return all
}

func newTrial(t *testing.T, budgetMiB int, partitions int32, config props) *trial {
	t.Parallel()
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	name := testbed.UniqueName("load")
	r := &trial{T: t, kafka: kafka, index: newIndex(t), budget: budgetMiB * mebibyte}
	r.Connector = testbed.Connector{Name: name, Config: props{
		"connector.class": "io.aiven.kafka.connect.opensearch.OpensearchSinkConnector", "connection.url": r.index.url,
		"topics": name, "key.ignore": "true", "schema.ignore": "true",
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": name + "-dead", "errors.deadletterqueue.context.headers.enable": "true",
	}.With(config)}
	must(t, kafka.CreateTopic(t.Context(), name, partitions, props{"max.message.bytes": "2000000"}))
	must(t, kafka.CreateTopic(t.Context(), name+"-dead", 1, nil))
	kafka.DeleteAfter(t, name, name+"-dead")
	return r
}

func (r *trial) topic() string { return r.Name }

// produce writes batches of at most that many bytes before compression.
func (r *trial) produce(codec kgo.CompressionCodec, batchBytes int32, inputs ...[]input) {
	client, err := r.kafka.Client(kgo.DefaultProduceTopic(r.topic()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(batchBytes), kgo.BrokerMaxWriteBytes(1<<30), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<20))
	must(r.T, err)
	defer client.Close()
	outcome := kgo.AbortingFirstErrPromise(client)
	for _, in := range slices.Concat(inputs...) {
		client.Produce(r.Context(), in.Record, outcome.Promise())
		r.sent = append(r.sent, in)
	}
	must(r.T, errors.Join(client.Flush(r.Context()), outcome.Err()))
}

func (r *trial) start() {
	config := testbed.SmallCluster(r.kafka).With(props{"record.buffer.bytes": strconv.Itoa(r.budget)}).With(r.settings)
	r.kafka.DeleteAfter(r.T, testbed.InternalTopics(config)...)
	r.worker = bed.MustStartLockstep(r.T, config)
	must(r.T, exec.CommandContext(r.Context(), "prlimit", "--pid", strconv.Itoa(r.worker.PID()), "--as="+strconv.Itoa(addressSpace)).Run())
	must(r.T, r.worker.CreateConnector(r.Context(), r.Connector))
}

// peak returns the most memory that the worker has had resident.
func (r *trial) peak() (int, error) {
	process, err := procfs.NewProc(r.worker.PID())
	if err != nil || !r.worker.Running() {
		return 0, testbed.Permanent(errors.New("the worker has ended"))
	}
	status, err := process.NewStatus()
	return int(status.VmHWM), err
}

func (r *trial) withinBudget() error {
	peak, err := r.peak()
	if most := r.budget*3/2 + 80_000_000; peak >= most {
		return testbed.Permanent(fmt.Errorf("the worker has taken %d MB, and its budget allows %d", peak/1e6, most/1e6))
	}
	return err
}

// finish waits until all is committed, and judges the worker's memory and its dead letters.
func (r *trial) finish() {
	eventually(r.T, func(ctx context.Context) error {
		if err := r.withinBudget(); err != nil {
			return err
		}
		if err := r.worker.Failed(ctx, r.topic()); err != nil {
			return err
		}
		return r.kafka.Committed(ctx, r.Group(), r.topic())
	})
	must(r.T, r.withinBudget())
	peak, _ := r.peak()
	r.Logf("a peak of %d MB with a budget of %d MiB", peak/1e6, r.budget/mebibyte)

	causes := r.deadLetters()
	for _, in := range r.sent {
		if cause, dead := causes[in.id()]; dead != (in.refusal != "") || !strings.Contains(cause, in.refusal) {
			r.Fatalf("the cause in the dead letter of %s is %q, want %q", in.id(), cause, in.refusal)
		}
	}
}

// run has the worker deliver what is produced, and checks what has become of each record.
func (r *trial) run() {
	r.start()
	r.judge()
}

func (r *trial) judge() {
	r.finish()
	for _, in := range r.sent {
		if length, stored := r.index.length(in.id()); stored != (in.refusal == "") || length < in.length {
			r.Fatalf("%s: stored %v with %d bytes, want at least %d unless it is refused for %q", in.id(), stored, length, in.length, in.refusal)
		}
	}
}

func (in input) id() string { return fmt.Sprintf("%s+%d+%d", in.Topic, in.Partition, in.Offset) }

// deadLetters returns their causes, by the ID that each record's document would have had.
func (r *trial) deadLetters() map[string]string {
	topic := r.topic() + "-dead"
	client, err := r.kafka.Client(kgo.ConsumeTopics(topic))
	must(r.T, err)
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(r.Context(), topic)
	must(r.T, errors.Join(err, ends.Error()))
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()

	causes := make(map[string]string)
	for left := ends[topic][0].Offset; left > 0; {
		fetches := client.PollFetches(ctx)
		must(r.T, fetches.Err())
		for _, letter := range fetches.Records() {
			h := make(map[string]string)
			for _, header := range letter.Headers {
				h[strings.TrimPrefix(header.Key, "__connect.errors.")] = string(header.Value)
			}
			causes[h["topic"]+"+"+h["partition"]+"+"+h["offset"]] = h["exception.message"]
			left--
		}
	}
	return causes
}
