package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

func (c *converter) Encode(ctx context.Context, topic string, schema *connect.Schema, value connect.Value) ([]byte, error) {
	if value.IsNull() && (schema == nil || schema.Optional) {
		return nil, nil
	}
	key := writeKey{topic, schema}
	e := c.encoders.get(key)
	if !e.isFresh() {
		key.topic = strings.Clone(topic)
		e = c.compileEncoder(ctx, key)
		c.encoders.put(key, e, c.capacity)
	}
	var message []byte
	err := e.err
	if err == nil {
		message, err = e.value.encode(append(c.scratch, e.value.frame...), value)
		c.scratch = mapping.Reusable(message)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", mapping.Errorf("Failed to serialize %s data from topic %s", formatNames[c.format.Type()], topic), err)
	}
	return bytes.Clone(message), nil
}

func (c *converter) compileEncoder(ctx context.Context, key writeKey) *entry[framedEncoder] {
	id, target, err := c.schemaToWrite(ctx, key)
	if _, ruled := errors.AsType[ruleError](err); ruled {
		// No record is to blame, and a tolerant source would drop them all.
		err = fmt.Errorf("%w: %w", connect.ErrMisconfigured, err)
	}
	e := &entry[framedEncoder]{value: framedEncoder{frame: frameOf(id)}, err: err}
	switch {
	case ctx.Err() != nil && err != nil || isRefusal(err):
		// Someone may yet register the schema, or change its subject's compatibility.
		return e.lasting(0)
	case err == nil:
		e.value.encode, e.err = c.format.Encoder(key.schema, target)
	}
	e.bytes = 2*key.schema.Weight() + target.textBytes()
	if c.useLatest {
		e.lasting(c.latestSeconds)
	}
	return e.lasting(c.associations.seconds)
}

// schemaToWrite goes through the settings in Confluent's order of precedence.
func (c *converter) schemaToWrite(ctx context.Context, key writeKey) (id int, target *Schema, err error) {
	subjectOf, err := c.naming(ctx, key.topic, forSure)
	if err != nil {
		return 0, nil, err
	}
	text, record, undescribed := c.format.Describe(key.schema)
	subject, unnamed := subjectOf(record)
	if unnamed == nil {
		if err := c.client.checkEncryption(ctx, subject); err != nil {
			return 0, nil, err
		}
	}

	var found stored
	switch {
	case !c.autoRegister && c.useID >= 0:
		found, err = c.client.schemaOf(ctx, frameOf(c.useID), subject)
		found.ID = c.useID
	case !c.autoRegister && c.useLatest && unnamed == nil:
		found, err = c.client.latest(ctx, subject)
	case undescribed != nil || unnamed != nil:
		err = cmp.Or(undescribed, unnamed)
	default:
		found, err = c.ownSchema(ctx, subject, text)
	}
	if err == nil {
		target, err = c.complete(ctx, found)
	}
	return found.ID, target, err
}

// ownSchema registers or looks up a record's own schema, and returns it with the rules that the registry has given it.
func (c *converter) ownSchema(ctx context.Context, subject, text string) (stored, error) {
	find, sending := c.client.lookUp, ctx
	if c.autoRegister {
		find = c.client.register
	}
	if c.normalize {
		sending = sr.WithParams(ctx, sr.Normalize)
	}
	id, err := find(sending, subject, sr.Schema{Schema: text, Type: c.format.Type()})
	if err != nil {
		return stored{}, err
	}
	found, err := c.client.awaitSchema(ctx, id, subject)
	return stored{ID: id, Text: text, Type: c.format.Type(), Rules: found.Rules}, err
}
