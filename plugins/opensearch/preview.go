package opensearch

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.Previewer = (*connector)(nil)

// OpenPreview needs nothing from the cluster, so its task has no client.
func (c *connector) OpenPreview(_ context.Context, env connect.SinkEnv) (connect.Preview, error) {
	s, err := c.chooseStrategy(env.Guarantee)
	if err != nil {
		return nil, err
	}
	return preview{newTask(&c.config, s, env, nil)}, nil
}

const (
	actionTruncate = "truncate"
	keptInPreview  = `"(the stored value is kept)"`
)

// preview reads back the bulk that a task would send to a new index.
type preview struct{ task *task }

func (p preview) Output(ctx context.Context, record *connect.Record) (connect.Output, error) {
	to := p.task.targets.of(record)
	if record.Truncation {
		return connect.Output{Target: to.name, Action: actionTruncate}, to.invalid
	}
	b, batch := newBulk(1), &connect.Batch{Records: []connect.Record{*record}}
	defer b.release()
	b.screened = true
	if err := p.task.encode(ctx, b, batch); err != nil {
		return connect.Output{}, err
	}
	err := p.task.settle(b, batch)
	if refused, ok := errors.AsType[connect.RecordErrors](err); ok {
		err = refused[0].Err
	}
	if err != nil || len(b.items) == 0 {
		return connect.Output{}, err
	}
	it := b.items[0]
	document := b.documentOf(it)
	for _, g := range slices.Backward(b.gaps) {
		document = slices.Replace(slices.Clone(document), g.offset, g.offset+len(gapFiller), []byte(keptInPreview)...)
	}
	verb, _, _ := bytes.Cut(bytes.TrimPrefix(b.actionOf(it), []byte(`{"`)), []byte(`"`))
	return connect.Output{Target: to.name, Action: string(verb), ID: b.addressOf(it).ID, Body: string(document)}, nil
}

func (preview) Close(context.Context) error { return nil }
