package history

import (
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/store"
)

func emptyArchive(t *testing.T) *Archive {
	t.Helper()
	s, err := store.OpenStandalone(filepath.Join(t.TempDir(), "offsets"), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return NewArchive(s.History)
}

var lineageKey = store.HistoryKey{Kind: kindLineage, Group: "g", Topic: "t", ID: "1"}

func TestImportRefusesALineageThatWouldCrashATask(t *testing.T) {
	a, id := emptyArchive(t), TopicID([16]byte{1})
	take := func(members string) error {
		return a.Import(t.Context(), "g", []Transferred{{lineageKey, []byte(`{"revision":1,` + members + `}`)}})
	}
	for _, members := range []string{
		`"topic_id":"` + id + `AAAA"`,
		`"losses":{"0":[]}`,
		`"losses":{"-1":[{"offset":1,"count":1}]}`,
		`"losses":{"0":[{"offset":1,"count":2147483647}]}`,
		`"remains":[{"topic_id":"` + id + `AAAA"}]`,
		`"remains":[{"last_losses":2147483647}]`,
		`"remains":[{"first_losses":-2147483648}]`,
		`"segments":[{"start":[]}]`,
		`"segments":[{"start":[0,0]},{"start":[0]}]`,
		`"segments":[{"start":[0,0],"counts":[0,2]}]`,
		`"segments":[{"start":[0,0],"counts":[1,3]}]`,
		`"segments":[{"start":[0,0],"counts":[2,1]}]`,
		`"segments":[{"start":[0,0],"calm":[]}]`,
	} {
		if err := take(members); !errors.Is(err, ErrUnusable) {
			t.Errorf("%s: got %v", members, err)
		}
	}
	if err := take(`"topic_id":"` + id + `","losses":{"2":[{"offset":1,"count":1}]},"remains":[{"topic_id":"` + id + `","last_losses":1}],` +
		`"segments":[{"start":[0]},{"start":[5,0],"counts":[1,2],"calm":[9,9]}]`); err != nil {
		t.Error(err)
	}
}

func TestImportRefusesBadEntriesWithoutAGroup(t *testing.T) {
	for value, key := range map[string]store.HistoryKey{
		`{"group":"other"}`: {Kind: kindErrand, ID: "1.1 g"},
		`[]`:                rereadingKey("g"),
		`{"letters":null}`:  rereadingKey("g"),
	} {
		if err := emptyArchive(t).Import(t.Context(), "g", []Transferred{{key, []byte(value)}}); !errors.Is(err, ErrUnusable) {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestAMoveLeavesNoStopForALaterErrand(t *testing.T) {
	a, e := emptyArchive(t), &Errand{Group: "g", Serial: 1}
	if err := errors.Join(a.KeepErrand(t.Context(), e), a.KeepStop(t.Context(), e), a.KeepRereading(t.Context(), "g", Rereading{})); err != nil {
		t.Fatal(err)
	}
	exported, err := a.Export(t.Context(), "g")
	if err := errors.Join(err, a.Import(t.Context(), "g", exported)); err != nil {
		t.Fatal(err)
	}
	if stopped, err := a.HasStop(t.Context(), e); stopped || err != nil {
		t.Errorf("got %v, %v", stopped, err)
	}
}

func TestAnotherGroupsBadLineageIsNotBorrowed(t *testing.T) {
	a := emptyArchive(t)
	if err := a.store.Write(t.Context(), store.HistoryEntry{HistoryKey: lineageKey, Value: []byte(`{"revision":1,"losses":{"0":[]}}`)}); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Revise(t.Context(), "other", func(b *Book) error {
		_, err := b.Meet(t.Context(), "t", kafka.TopicShape{ID: [16]byte{1}, Partitions: 1}, &checkpoint.Group{})
		return err
	}); err != nil {
		t.Error(err)
	}
}
