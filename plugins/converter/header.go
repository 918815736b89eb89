package converter

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/literal"
)

// headerConverter is SimpleHeaderConverter: it writes text, and reads by guessing its type.
type headerConverter struct {
	guesser guesser
	room    connect.Room
}

func (c *headerConverter) SetRoom(room connect.Room) { c.room = room }

func (*headerConverter) Estimator() func([]byte) int { return estimateJSON }

func (*headerConverter) Define(*connect.ConfigDef) {}

func (c *headerConverter) Decode(_ context.Context, _ string, raw []byte) (*connect.Schema, connect.Value, error) {
	if raw == nil {
		return nil, connect.Value{}, nil
	}
	// Only a container can take more than its text.
	if text := trimBlanks(raw); c.room != nil && (byteAt(text, 0) == '[' || byteAt(text, 0) == '{') {
		if err := c.room(estimateJSON(text)); err != nil {
			return nil, connect.Value{}, err
		}
	}
	guess := c.guesser.plain(connect.BytesValue(raw))
	if utf8.Valid(raw) {
		guess = c.guesser.whole(raw)
	}
	return guess.schema, guess.value, nil
}

func (*headerConverter) Encode(_ context.Context, _ string, schema *connect.Schema, value connect.Value) ([]byte, error) {
	if value.IsNull() {
		return nil, nil
	}
	return literal.Append([]byte{}, schema, value), nil
}

var headerUnescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
