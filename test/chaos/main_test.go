//go:build e2e

// Package chaos runs every exact mode side by side on three workers and three brokers,
// under faults drawn from a seed, and then reads the destinations. See docs/contributing/fault-harness.md.
package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

// patience only ends a wait that would hang. No outcome depends on being quick.
const patience = 3 * time.Minute

type props = testbed.Properties

var (
	firstSeed     = flag.Uint64("seed", 0, "the first round's seed, from which the others count up; by default 1 in a short run, and random in a long one")
	faultGoal     = flag.Int("faults", 1000, "a long run goes on until it has injected this many faults")
	roundSize     = flag.Int("round", 250, "the lanes of a long run's round go on until it has this many faults")
	restTime      = flag.Duration("rest", 2*time.Second, "the mean pause between a lane's faults, or a multiple of it where recovery takes longer")
	leftOut       = flag.String("without", "", "kinds of fault to leave out, as the table names them and with commas between, to narrow a failure down")
	groupProtocol = flag.String("protocol", "", "the sinks' group.protocol, classic or consumer; by default each round's seed picks it")
	kafkaVersion  = flag.String("kafka", testbed.KafkaVersion, "the brokers' version")

	bed *testbed.Bed
)

func TestMain(m *testing.M) { os.Exit(testbed.RunSuite(m, &bed)) }

func TestChaos(t *testing.T) {
	testbed.Must(t, testbed.CheckSpanner())
	long := os.Getenv("LOCKSTEP_CHAOS") == "long"
	seed, deck, goal, quota := *firstSeed, shortDeck, 1, 0
	if long {
		deck, goal, quota = longDeck, *faultGoal, *roundSize
	}
	deck = deck.without(strings.Split(*leftOut, ","))
	if seed == 0 {
		if seed = 1; long {
			seed += rand.Uint64N(1e6)
		}
	}

	kafka, results := startBrokers(t, nil), newMatrix(seed)
	var longest time.Duration
	for ; results.total() < goal; seed++ {
		if deadline, limited := t.Deadline(); limited && time.Until(deadline) < longest*5/4 {
			t.Fatalf("-timeout leaves no time for another round, after %d of %d faults", results.total(), goal)
		}
		began, before := time.Now(), results.total()
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playRound(t, kafka, deck.deal(seed, quota), results) })
		fmt.Fprint(os.Stdout, results) // After each round, so that a run that is cut short has its figures.
		if !passed {
			again := fmt.Sprintf("go test -tags e2e -v ./test/chaos -kafka %s -protocol %s -seed %d", *kafkaVersion, protocolOf(seed), seed)
			if long {
				again = fmt.Sprintf("make chaos CHAOS_FLAGS='-kafka %s -protocol %s -round %d -rest %v -seed %d -faults 1'",
					*kafkaVersion, protocolOf(seed), quota, *restTime, seed)
			}
			if *leftOut != "" {
				again += fmt.Sprintf(", with -without %q", *leftOut)
			}
			t.Error("To run these faults again: ", again)
		}
		if results.total() == before {
			t.Fatal("the round injected no fault")
		}
		longest = max(longest, time.Since(began))
	}
}

// protocolOf changes with every second seed, so that four rounds pair both protocols with both of the feed's partitioners.
func protocolOf(seed uint64) string {
	if *groupProtocol == "" && seed/2%2 == 1 && !strings.HasPrefix(*kafkaVersion, "3.") {
		return "consumer"
	}
	return cmp.Or(*groupProtocol, "classic")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await repeats check until it returns nil. Each attempt has a limit of its own, since it may have asked a frozen process.
func await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testbed.WaitFor(ctx, func() error {
		attempt, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		err := check(attempt)
		if err != nil {
			pause(ctx, 100*time.Millisecond) // Twenty of these wait at once.
		}
		return err
	})
}

// pause is for the length of a fault, and for the pace of faults and records.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
