package pipeline

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/task"
)

func TestNoRecordReachesASinkWithoutTheHostOfItsConverters(t *testing.T) {
	absent := javahost.New([]string{"LOCKSTEP_JAVA_HOST=" + t.TempDir()}, slog.New(slog.DiscardHandler))
	defer absent.Close()
	c, err := NewChain(&task.Task{Definition: &catalog.Definition{}})
	if err != nil {
		t.Fatal(err)
	}
	c.window = new(window)
	for _, role := range []connect.Role{connect.RoleKey, connect.RoleValue} {
		c.converters[role] = absent.NewConverter(javahost.Spec{Class: "example.Any", Role: role})
		c.weighed[role] = c.scale.attach(role, c.converters[role])
	}

	during, p, records := retry.Until(t.Context()), &connect.TopicPartition{Topic: "in"}, []kafka.Record{{Key: []byte("k"), Value: []byte("v")}}
	c.ReadAhead(during, p, records)
	var record connect.Record
	c.Decoders(p).Fill(&record, Consumed{p, &records[0]})
	if kept, f := c.Transform(during, &record); kept || f == nil || !errors.Is(f.Err, connect.ErrMisconfigured) {
		t.Errorf("the record is kept: %v, with the fault %+v", kept, f)
	}
}
