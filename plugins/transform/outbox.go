package transform

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// outboxRouter is Debezium's EventRouter, which turns each row that is inserted into an outbox table into the message that it holds.
type outboxRouter struct {
	outboxConfig
	warnings
	plans  connect.SchemaCache[*outboxPlan]
	routes routeCache[string]
}

// outboxPayload is the payload's field in an envelope.
const outboxPayload = "payload"

func (o *outboxRouter) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	schema, event, err := record.Value.Decode(ctx)
	switch {
	case err != nil || event.IsNull():
		return false, err
	case schema == nil && isWrappedEvent(event):
		return false, errWrappedEvent
	case !isChangeEvent(schema, event):
		return true, nil
	}
	plan, err := o.plans.Get(schema, o.plan)
	if err != nil {
		return false, err
	}
	switch op := plan.op.Get(event); {
	case op.Equal(connect.StringValue(opDelete)):
		return false, nil
	case op.Equal(connect.StringValue(opUpdate)):
		return false, o.meetUpdate(ctx, record)
	case plan.err != nil:
		return false, plan.err
	}
	row := plan.row.Get(event)
	if row.IsNull() {
		return false, errNoRowAfter
	}
	if err := field.Require("Read Outbox Event", plan.row.Schema, row); err != nil {
		return false, err
	}
	message := *record
	if err := o.fill(ctx, &message, plan, event, row); err != nil {
		return false, err
	}
	*record = message
	return true, nil
}

func (o *outboxRouter) meetUpdate(ctx context.Context, record *connect.Record) error {
	level := slog.LevelWarn
	switch o.onUpdate {
	case "fatal":
		return errors.New("a row of the outbox table was updated, and table.op.invalid.behavior is fatal")
	case "error":
		level = slog.LevelError
	}
	o.report(ctx, level, "EventRouter drops updates of the outbox table", record)
	return nil
}

func (o *outboxRouter) fill(ctx context.Context, message *connect.Record, plan *outboxPlan, event, row connect.Value) (err error) {
	if err := plan.checkColumnsOf(row); err != nil {
		return err
	}
	routedBy := plan.route.Get(row)
	if routedBy.Type() != connect.TypeString {
		return errNoRoute(o.route.name)
	}
	if message.Topic, err = o.routes.get(routedBy.Text(), o.topicFor); err != nil {
		return err
	}
	if message.Timestamp, err = o.timestampOf(plan, event, row); err != nil {
		return err
	}
	if message.Key = dataAt(&plan.key, row); message.Origin.TopicPartition == nil {
		message.Partition, message.HasPartition = 0, false // The new key chooses.
	}
	message.Headers = append(withRoom(message.Headers, 1+len(plan.extras)), connect.Header{Key: "id", Value: dataAt(&plan.id, row)})
	for i := range plan.extras {
		switch extra := &plan.extras[i]; {
		case !extra.isIn(row):
		case extra.placement == placedInHeader:
			message.Headers = append(message.Headers, connect.Header{Key: extra.alias, Value: dataAt(&extra.getter, row)})
		case extra.placement == placedAsPartition:
			if message.Partition, message.HasPartition, err = countAt(&extra.getter, row, extra.name); err != nil {
				return err
			}
		}
	}
	message.Value, err = o.valueOf(ctx, message, plan, row)
	return err
}

func dataAt(column *field.Getter, row connect.Value) connect.Data {
	return connect.NewData(column.Schema, column.Get(row))
}

// countAt reads a partition or a version.
func countAt(column *field.Getter, row connect.Value, name string) (n int32, isSet bool, err error) {
	switch v := column.Get(row); {
	case v.IsNull():
		return 0, false, nil
	case !v.Type().IsInteger() || v.Int() < 0 || v.Int() > math.MaxInt32:
		return 0, false, fmt.Errorf("the column %q is not a whole number from 0 to 2^31-1", name)
	default:
		return int32(v.Int()), true, nil
	}
}

func (o *outboxRouter) topicFor(routedBy string) (string, error) {
	topic, _, err := o.topics.apply(routedBy)
	if err != nil {
		return "", fmt.Errorf("match route.topic.regex: %w", err)
	}
	return topic, nil
}

func (o *outboxRouter) timestampOf(plan *outboxPlan, event, row connect.Value) (time.Time, error) {
	if o.timestamp.name != "" && !plan.timestamp.Get(row).IsNull() {
		t := logical.Of(plan.timestamp.Schema)
		instant, err := t.Instant(plan.timestamp.Get(row))
		if t.Kind != logical.Timestamp || err != nil {
			return time.Time{}, fmt.Errorf("the column %q is not a finite timestamp whose schema says so", o.timestamp.name)
		}
		return time.UnixMilli(instant.UnixMilli()), nil
	}
	if millis := plan.processed.Get(event); millis.Type().IsInteger() {
		return time.UnixMilli(millis.Int()), nil
	}
	return time.Time{}, nil
}

func (o *outboxRouter) valueOf(ctx context.Context, message *connect.Record, plan *outboxPlan, row connect.Value) (connect.Data, error) {
	schema, payload := plan.payload.Schema, plan.payload.Get(row)
	isText := payload.Type() == connect.TypeString
	if o.emptyIsDelete && (payload.IsNull() || isText && strings.TrimSpace(payload.Text()) == "") {
		return connect.Data{}, nil
	}
	if o.expands && isText {
		switch inferred, expanded, err := o.expansion.expand(plan.payloadName, payload.Text()); {
		case errors.Is(err, errNoShape):
			o.report(ctx, slog.LevelWarn, "EventRouter leaves as text the payloads that are no JSON object or array, or that mix types in an array", message)
		case err != nil:
			return connect.Data{}, err
		default:
			schema, payload = inferred, expanded
		}
	}
	if !o.hasEnvelope() {
		return connect.NewData(schema, payload), nil
	}
	return o.envelop(plan, row, schema, payload)
}
