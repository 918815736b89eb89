package history

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/store"
)

func TestAZombiesMarksYieldToThoseOfASuccessorInItsGeneration(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := store.OpenStandalone(filepath.Join(t.TempDir(), "offsets"), slog.New(slog.DiscardHandler))
	check(err)
	archive, p := NewArchive(s.History), &connect.TopicPartition{Topic: "t"}
	read := func() *Book {
		book, err := archive.Read(t.Context(), "g")
		check(err)
		return book
	}
	zombie, successor := read(), read()
	zombie.read = successor.read.Add(-10 * time.Second)

	check(successor.Take(7, map[*connect.TopicPartition]Mark{p: {Sent: 20}}).Save(t.Context()))
	check(zombie.Take(7, map[*connect.TopicPartition]Mark{p: {Sent: 10}}).Save(t.Context()))
	if mark, _ := read().Mark(p); mark.Sent != 20 {
		t.Errorf("the mark is %+v", mark)
	}
}
