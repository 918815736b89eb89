package converter

import (
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// Most objects have the same keys, in the same order, as those at the same place in earlier records.
// A key that is expected needs only a comparison: it is known to be well formed, and to differ from those before it.

const (
	// learnEvery is how many objects must depart from an outline before it changes, so that learning costs next to nothing.
	learnEvery = 32
	// maxOutlineBytes bounds the memory of one reader's outlines, of which a member takes memberBytes besides its key.
	maxOutlineBytes, memberBytes = 64 << 10, 72
)

// outline is what to expect of the objects at one place in a document. A nil outline expects nothing, and never learns.
type outline struct {
	members []member
	misses  int
}

type member struct {
	// label is the key in its quotes, and the colon.
	label, key string
	// inner is for the value, or for the elements if that is an array.
	inner outline
}

func (o *outline) expected() []member {
	if o == nil {
		return nil
	}
	return o.members
}

// miss counts an object with a key that was not expected, and reports whether to learn from it.
func (o *outline) miss() bool {
	if o == nil {
		return false
	}
	o.misses++
	return o.misses%learnEvery == 0
}

// outlines is a tree of them.
type outlines struct {
	top outline
	// spent includes the memory of members that have since been replaced.
	spent int
}

// root returns the outline of a document. A tree that is full starts anew, since the records may have changed.
func (t *outlines) root() *outline {
	if t.spent > maxOutlineBytes {
		*t = outlines{}
	}
	return &t.top
}

// learn has o expect keys, which must differ, up to the first that needs an escape or has no room.
func (t *outlines) learn(o *outline, keys []string) {
	o.members = nil
	for _, key := range keys {
		if t.spent+memberBytes+len(key) > maxOutlineBytes {
			t.spent = maxOutlineBytes + 1
			return
		}
		label := labelOf(key)
		if strings.Contains(label, `\`) {
			return
		}
		t.spent += memberBytes + len(key)
		o.members = append(o.members, member{label: label, key: label[1 : len(label)-2]})
	}
}

// labelOf returns a key and its colon, as compact JSON spells them.
func labelOf(key string) string {
	quoted, _ := connect.AppendJSON(nil, nil, connect.StringValue(key), connect.JSONFormat{}) // A string is never refused.
	return string(quoted) + ":"
}
