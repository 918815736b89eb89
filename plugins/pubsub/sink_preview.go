package pubsub

import (
	"context"
	"encoding/json"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.Previewer = (*sink)(nil)

// OpenPreview does not contact Pub/Sub, so it does not know whether a topic's schema takes a message.
func (s *sink) OpenPreview(context.Context, connect.SinkEnv) (connect.Preview, error) {
	return preview{s}, nil
}

type preview struct{ config *sink }

func (p preview) Output(ctx context.Context, record *connect.Record) (connect.Output, error) {
	o, err := p.config.outgoing(ctx, record, 0)
	if o.message == nil {
		return connect.Output{}, err
	}
	shown := struct {
		Data        string            `json:"data,omitempty"`
		Base64      []byte            `json:"dataBase64,omitempty"`
		Attributes  map[string]string `json:"attributes,omitempty"`
		OrderingKey string            `json:"orderingKey,omitempty"`
	}{Attributes: o.message.GetAttributes(), OrderingKey: o.message.GetOrderingKey()}
	if data := o.message.GetData(); utf8.Valid(data) {
		shown.Data = string(data)
	} else {
		shown.Base64 = data
	}
	body, err := json.Marshal(shown)
	return connect.Output{Target: p.config.path(), Action: "publish", ID: shown.Attributes[p.config.composer.idAttribute], Body: string(body)}, err
}

func (preview) Close(context.Context) error { return nil }
