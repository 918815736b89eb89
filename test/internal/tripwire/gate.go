package tripwire

import (
	"context"

	"github.com/lockstep/lockstep/internal/standin/kafkaproxy"
)

// A Held request waits at a point until the test says what becomes of it.
type Held struct {
	goesOn chan bool
	// over is closed once the request has had all the effect that it will have.
	over chan struct{}
}

// Release lets the request go on, and waits for its effect.
func (h Held) Release() { h.goesOn <- true; <-h.over }

// Lose drops the request, or its reply if it has had its effect.
func (h Held) Lose() { h.goesOn <- false; <-h.over }

// A Gate is a [Wire] that all of a task's requests pass, to Kafka and to its destination.
type Gate struct {
	Wire[Held]
	ended <-chan struct{} // frees whatever a failed test still holds
}

// NewGate returns one that holds nothing beyond the end of ctx.
func NewGate(ctx context.Context) *Gate { return &Gate{ended: ctx.Done()} }

// Pass delivers a request, and returns false if it or its reply is to be lost.
func (g *Gate) Pass(s Step, deliver func() error) (bool, error) {
	over := make(chan struct{})
	defer close(over)
	if !g.cross(Before(s), over) {
		return false, nil
	}
	if err := deliver(); err != nil {
		return true, err // "After" means that the step has happened.
	}
	return g.cross(After(s), over), nil
}

func (g *Gate) cross(at Point, over chan struct{}) bool {
	h := Held{make(chan bool, 1), over}
	if !g.Trip(at, h) {
		return true
	}
	select {
	case goesOn := <-h.goesOn:
		return goesOn
	case <-g.ended:
		return false
	}
}

// OffsetCommit is the step of a commit that passes [Gate.InterceptCommit].
const OffsetCommit Step = "the offset commit"

// InterceptCommit is for a proxy in front of Kafka.
func (g *Gate) InterceptCommit(commit *kafkaproxy.Commit) {
	if answered, _ := g.Pass(OffsetCommit, commit.Deliver); !answered {
		commit.HangUp()
	}
}
