package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/letters"
	"github.com/lockstep/lockstep/connect/internal/preview"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

// A person is waiting, so outages are reported and not waited out.
const (
	peekTimeout    = 10 * time.Second
	previewTimeout = 20 * time.Second
)

var errPreviewTimeout = fmt.Errorf("no answer came within %v", previewTimeout)

// PreviewRequest is a sink's config, and the records to try it on.
type PreviewRequest struct {
	Config map[string]string
	// Records may leave their topic empty. If there are none, the topics' latest are taken, up to Limit.
	Records []kafka.Message
	Limit   int
}

// Preview returns what a sink would make of some records, and warnings. It changes nothing, and joins no group.
func (n *Node) Preview(ctx context.Context, request PreviewRequest) ([]preview.Trace, []string, error) {
	if plugin, _ := n.Catalog.ConnectorOf(request.Config); plugin.Kind == catalog.Source {
		return nil, nil, refuse(Invalid, "Only a sink can be previewed, and %s is a source", plugin.Class)
	} else if plugin.InJava {
		return nil, nil, refuse(Invalid, "Only a built-in sink can be previewed, and %s runs in the Java host", plugin.Class)
	}
	defining, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	d, report, err := n.definePreview(defining, request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = refuse(Unavailable, "The preview ended in the validation of the config: %v", errPreviewTimeout)
	}
	if err != nil {
		return nil, nil, err
	}
	notes := preview.NewNotes(d.Secrets)
	records, err := n.previewRecords(ctx, d, request, notes)
	if err != nil {
		return nil, nil, err
	}

	running, cancel := context.WithTimeoutCause(ctx, previewTimeout, errPreviewTimeout)
	defer cancel()
	var book *history.Book
	if c, exists := n.store.Configs.Connector(d.Name); exists && n.Kind(c) == catalog.Sink {
		if book, err = n.Tasks.History.Read(running, d.Consumer.Group.ID); err != nil {
			return nil, nil, err
		}
	}
	traces, err := preview.Run(running, d, book, records, notes)
	switch {
	case errors.Is(err, preview.ErrUnusable):
		return nil, nil, refuse(Invalid, "%v", err)
	case errors.Is(err, errPreviewTimeout):
		// What a plugin logged while it waited is the only word on the cause.
		return nil, nil, refuse(Unavailable, "%s", strings.Join(append([]string{err.Error()}, notes.All()...), "\n"))
	case err != nil:
		return nil, nil, err
	}
	for _, warning := range report.Warnings() {
		notes.Add(warning)
	}
	return traces, notes.All(), nil
}

func (n *Node) definePreview(ctx context.Context, request PreviewRequest) (*catalog.Definition, *catalog.Report, error) {
	edit, err := n.unmask(ctx, request.Config)
	if err != nil {
		return nil, nil, err
	}
	edit.Config[catalog.KeyName] = cmp.Or(edit.Config[catalog.KeyName], "preview")
	d, report, err := valid(n.resolveEdit(ctx, edit))
	if err != nil {
		return nil, nil, err
	}
	var typed strings.Builder
	for _, record := range request.Records {
		fmt.Fprintf(&typed, "%s %s %s %s ", record.Topic, record.Key, record.Value, record.Headers)
	}
	d.Secrets = d.Secrets.Except(typed.String())
	return d, report, nil
}

// previewRecords returns them with the oldest first.
func (n *Node) previewRecords(ctx context.Context, d *catalog.Definition, request PreviewRequest, notes *preview.Notes) ([]kafka.Placed, error) {
	if len(request.Records) == 0 {
		records, err := n.peek(ctx, d, d.Consumer.Client, d.Subscription, d.Consumer.Fetch.Isolation, request.Limit, nil)
		if slices.Reverse(records); len(records) == 0 {
			notes.Add("The topics have no records, or do not exist.")
		}
		return records, err
	}
	firstTopic, _, _ := strings.Cut(strings.TrimLeft(d.Props["topics"], ", \t"), ",")
	records := make([]kafka.Placed, len(request.Records))
	for i, given := range request.Records {
		topic := cmp.Or(given.Topic, strings.TrimSpace(firstTopic))
		if topic == "" {
			return nil, refuse(Invalid, "records[%d] needs a topic, since the config has topics.regex", i)
		}
		given.Offset, given.Timestamp = int64(i), time.Now().UnixMilli()
		records[i] = kafka.Placed{TopicPartition: &connect.TopicPartition{Topic: topic}, Record: given.Record}
	}
	return records, nil
}

// DeadLetters returns a connector's dead-letter topic, which is "" if it has none, and its latest records, the newest first.
// It leaves out those that another connector has signed.
func (n *Node) DeadLetters(ctx context.Context, name string, limit int) (string, []preview.RawRecord, error) {
	c, err := n.Connector(name)
	if err != nil {
		return "", nil, err
	}
	d, _, err := n.define(ctx, c.Config)
	if err != nil || d.Errors.DeadLetterTopic == "" {
		return "", []preview.RawRecord{}, err
	}
	if s, configs := d.Subscription, n.Topics.Config.Name; n.OffsetFile == "" && (slices.Contains(s.Topics, configs) || s.Matches != nil && s.Matches(configs)) {
		return "", nil, refuse(Invalid, "The dead letters of a sink that reads the worker's config topic are not shown, since they may hold passwords")
	}
	if d.ClientsErr != nil {
		return "", nil, refuse(Invalid, "Read the topic with another tool, since only Java can use this connector's settings: %v", d.Secrets.ConcealError(d.ClientsErr))
	}
	// The producer's settings are the ones that are sure to lead to the queue's cluster.
	queue := kafka.Subscription{Topics: []string{d.Errors.DeadLetterTopic}}
	records, err := n.peek(ctx, d, d.Producer.Client, queue, kafka.ReadCommitted, limit, func(letter *kafka.Record) bool {
		author := letters.Author(letter)
		return author == "" || author == d.Name
	})
	shown := make([]preview.RawRecord, len(records))
	for i := range records {
		shown[i] = preview.Raw(&records[i], d.Secrets)
	}
	return d.Secrets.Conceal(d.Errors.DeadLetterTopic), shown, err
}

// peek returns a subscription's latest records with a connector's own rights, the newest first.
func (n *Node) peek(
	ctx context.Context, d *catalog.Definition, config kafka.ClientConfig, topics kafka.Subscription, isolation kafka.Isolation,
	limit int, wanted func(*kafka.Record) bool,
) ([]kafka.Placed, error) {
	// It holds every connector's passwords, and the key with which workers sign.
	isConfigTopic := func(topic string) bool { return n.OffsetFile == "" && topic == n.Topics.Config.Name }
	if slices.ContainsFunc(topics.Topics, isConfigTopic) {
		return nil, refuse(Invalid, "The records of the worker's config topic are not shown")
	}
	client := newClient(config, "connector-preview-"+d.Name, slog.New(slog.DiscardHandler))
	defer client.Close()
	var outages watch.Watch
	ctx, cancel := context.WithTimeout(outages.Over(ctx, d.Secrets.Conceal), peekTimeout)
	defer cancel()

	var records []kafka.Placed
	held, err := client.Held(ctx, topics, isolation)
	if err == nil {
		held = slices.DeleteFunc(held, func(r connect.OffsetRange) bool { return isConfigTopic(r.Topic) })
		records, err = client.Latest(ctx, isolation, held, limit, wanted)
	}
	switch {
	case err == nil:
		return records, nil
	case ctx.Err() != nil:
		var cause string
		if last := outages.Last(); last != nil {
			cause = "\n" + last.Error
		}
		return nil, refuse(Unavailable, "Kafka did not give the records within %v%s", peekTimeout, cause)
	}
	return nil, refuse(Failed, "Could not read the records from Kafka: %v", d.Secrets.ConcealError(err))
}
