// Package checkpoint is the format of what a sink keeps in the metadata of its committed offsets.
// It does no I/O.
//
// All protocols share the format, since a connector's config can change from one to another. A task must
// then see what the earlier protocol has left: a stage to publish, or records that may be stored already.
package checkpoint

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// A checkpoint is the prefix, a line of JSON, and in a decision a newline and the token.
const (
	formatFamily = "lockstep"
	formatPrefix = formatFamily + "1 "
	// foldedPrefix stops a release that knows no manifests, and would take the checkpoint for all there is.
	foldedPrefix = formatFamily + "2 "
)

// Checkpoint is what a partition keeps in the metadata of its committed offset.
// The zero value is stored as no metadata at all.
type Checkpoint struct {
	// Stage and End say that this partition's records from its committed offset
	// up to End are in that stage. Without a token that is only an intent.
	Stage string `json:"stage,omitempty"`
	End   int64  `json:"end,omitempty"`
	// Token makes it the decision, which only the stage's anchor has.
	Token connect.Token `json:"-"`

	// Settled holds the outcomes of this anchor's earlier stages, for as long as
	// a partition of another task has an intent that needs them.
	Settled []Outcome `json:"settled,omitempty"`
	Replays []Replay  `json:"replays,omitempty"`
	Doubt   *Doubt    `json:"doubt,omitempty"`
	// Stopped says that the sink cannot order this topic. A user who resets the offset erases it, and so accepts that.
	Stopped bool `json:"stopped,omitempty"`
	// Shape is only read. A release without a history stored it.
	Shape Shape `json:"shape,omitzero"`

	// Manifest is set only in the stored form of a checkpoint that is folded.
	Manifest Reference `json:"manifest,omitzero"`
}

// Outcome is how a decided stage ended.
type Outcome struct {
	Stage string `json:"stage"`
	// Unpublishable has the records replayed, with the note.
	Unpublishable bool   `json:"unpublishable,omitempty"`
	Note          string `json:"note,omitempty"`
}

// Replay says that the records up to End were in a stage that could not be published.
type Replay struct {
	End  int64  `json:"end"`
	Note string `json:"note"`
}

// Shape is what a topic was like when a keyed sink first read it.
type Shape struct {
	TopicID    string `json:"topic_id"`
	Partitions int    `json:"partitions"`
}

// Encode returns the metadata to commit.
func (c *Checkpoint) Encode() string {
	header := jsonOf(c)
	if header == "{}" {
		return ""
	}
	prefix := formatPrefix
	if c.Manifest != (Reference{}) {
		prefix = foldedPrefix
	}
	if c.Token == "" {
		return prefix + header
	}
	return prefix + header + "\n" + string(c.Token)
}

func isFolded(metadata string) bool { return strings.HasPrefix(metadata, foldedPrefix) }

// decode takes other programs' metadata for an empty checkpoint. If it cannot read
// metadata of ours, that is an error, since it may hold a decision.
func decode(metadata string) (Checkpoint, error) {
	var c Checkpoint
	if !strings.HasPrefix(metadata, formatFamily) {
		return c, nil
	}
	text, known := strings.CutPrefix(metadata, formatPrefix)
	if !known {
		text, known = strings.CutPrefix(metadata, foldedPrefix)
	}
	if !known {
		return c, errors.New("its checkpoint was written by a later release")
	}
	header, token, _ := strings.Cut(text, "\n")
	if json.Unmarshal([]byte(header), &c) != nil || isFolded(metadata) != (c.Manifest.ID != "") {
		return c, errors.New("its checkpoint is corrupt")
	}
	c.Token = connect.Token(token)
	return c, nil
}

// IsStopped reports whether a position's metadata has the mark of [Table.SetStopped].
func IsStopped(metadata string) bool {
	c, _ := decode(metadata)
	return c.Stopped
}

// QuotedLen returns the bytes that a text takes in a checkpoint.
func QuotedLen(text string) int { return len(jsonOf(text)) }

// jsonOf leaves out the escapes for HTML, which would waste a checkpoint's room.
func jsonOf(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A checkpoint holds only strings and numbers.
	return strings.TrimSuffix(text.String(), "\n")
}
