//go:build e2e

package pubsub

import (
	"context"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/connecttest"
	"github.com/lockstep/lockstep/plugins/pubsub"
)

func TestAcceptance(t *testing.T) {
	for name, mode := range map[string]struct {
		config     props
		schemaless bool
	}{
		"unordered":    {props{"messageBodyName": "label", "enableCompression": "true"}, false},
		"by partition": {props{"orderingKeySource": "partition", "dedup.attribute": "record", "metadata.publish": "true"}, true},
		"by key":       {props{"orderingKeySource": "key", "maxOutstandingMessages": "400"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			connecttest.TestSink(t, func(t *testing.T) connecttest.Sink {
				p := newTopic(t)
				return connecttest.Sink{
					Plugin: pubsub.Plugins()[1].(connect.SinkPlugin), Config: p.sinkConfig(p.addr).With(mode.config), Schemaless: mode.schemaless,
					Spoil: func(record *connect.Record) {
						record.Key = connect.NewData(nil, connect.StringValue(strings.Repeat("k", 2000)))
					},
					Read: func(ctx context.Context, _ string) (texts []string, err error) {
						messages, err := p.messages(ctx)
						for _, message := range messages {
							texts = append(texts, string(message.GetData()))
						}
						return texts, err
					},
				}
			})
		})
	}
}
