package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Surroundings is what a guarantee depends on, and no config says. The zero value stands in nothing's way.
type Surroundings struct {
	// BesideJava is set while a Java worker is in the group.
	BesideJava bool
	// NoTopicIDs is set if the brokers that have the connector's topics give them no IDs.
	NoTopicIDs bool
}

var (
	errNoTopicIDs     = errors.New("the brokers give topics no IDs, so a topic that is created anew cannot be told from the old one")
	errBesideJava     = errors.New("a Java worker is in the group, and may take its tasks over")
	errNoTransactions = errors.New("a source needs workers that have " + KeyWorkerSupport + "=enabled")
	errOptedOut       = errors.New("its config sets " + KeyGuarantee + "=at_least_once")
	errOwnKeysOptOut  = errors.New("its own settings choose this strategy")
	errReadsAborted   = errors.New("with isolation.level=read_uncommitted it also delivers the records of aborted transactions")
)

// Promise returns the strategy as users are told of it: exactly once only if
// all premises of that are enforced, and otherwise with the reason in its Doc.
func (d *Definition) Promise() connect.Strategy {
	s := d.Strategy
	if s.Name != "" && d.shortfall != nil {
		s.Guarantee = connect.AtLeastOnce
		s.Doc = strings.TrimSpace(s.Doc + " Exactly once is not promised: " + d.Secrets.Conceal(d.shortfall.Error()) + ".")
	}
	return s
}

// StopsOutOfRange reports whether a sink fails when Kafka no longer has the next offset to read.
func (d *Definition) StopsOutOfRange() bool {
	return d.Guarantee == connect.ExactlyOnce || d.Consumer.Reset == kafka.ResetNone
}

// Stops returns the events at which the tasks fail and wait for a person, and which a weaker guarantee would let pass.
func (d *Definition) Stops() (events []string) {
	if d.Plugin.Kind == Source {
		if d.Guarantee == connect.ExactlyOnce {
			events = append(events, "Kafka loses offsets that it has committed.")
		}
		return events
	}
	if d.StopsOutOfRange() {
		events = append(events, "Kafka removes records that it has not read.")
	}
	if d.Strategy.Keyed && !d.BesideJava && !d.OptsOut() {
		events = append(events, "A topic gains partitions, and the order of a key's records cannot be proved.")
	}
	return events
}

// YieldsToJava reports whether the connector would deliver exactly once if no Java worker were in the group.
func (d *Definition) YieldsToJava() bool {
	return d.Guarantee == connect.AtLeastOnce && errors.Is(d.shortfall, errBesideJava)
}

// Client returns the settings of the client that moves its records.
func (d *Definition) Client() kafka.ClientConfig {
	if d.Plugin.Kind == Sink {
		return d.Consumer.Client
	}
	return d.Producer.Client
}

// chooseStrategy settles the guarantee and the strategy of a connector whose own keys are valid.
func (d *Definition) chooseStrategy(r *Report) {
	exact, inexact := d.exactStrategy()
	obstacle := cmp.Or(inexact, d.workersObstacle())
	required := d.Plugin.Kind == Source && d.Source.isRequired()
	switch {
	case required && obstacle != nil:
		r.find(keySupport).Err = d.refuseRequired(obstacle)
		return
	case d.named == connect.ExactlyOnce && obstacle != nil:
		r.fault(KeyGuarantee, obstacle)
		return
	case required, d.named == connect.ExactlyOnce:
		d.Guarantee, d.Strategy = connect.ExactlyOnce, exact
		// Java ignores delivery.guarantee, but enforces its own key where no staging is needed.
		if d.BesideJava && (!required || d.isQueue()) {
			d.shortfall = errBesideJava
		}
		return
	}

	plain, err := d.Connector.Strategy(connect.AtLeastOnce)
	d.shortfall = cmp.Or(d.optOut(), obstacle)
	if d.shortfall == nil && d.BesideJava {
		d.shortfall = errBesideJava
	}
	switch {
	// Keys that have no meaning without the guarantee are as good as naming it.
	case d.shortfall == nil, err != nil && errors.Is(d.shortfall, errBesideJava):
		d.Guarantee, d.Strategy = connect.ExactlyOnce, exact
	case err != nil && inexact == nil:
		r.fault(KeyGuarantee, fmt.Errorf("%w; and it is not exactly_once: %w", err, d.shortfall))
	case err != nil:
		r.fault(KeyGuarantee, err)
	case d.Source.Transactional && inexact == nil && !d.isQueue():
		// Such a worker's sources all write in transactions.
		d.Guarantee, d.Strategy = connect.AtLeastOnce, exact
	default:
		d.Guarantee, d.Strategy = connect.AtLeastOnce, plain
	}
}

// exactStrategy also catches a connector that answers a wish for exactly once with less.
func (d *Definition) exactStrategy() (connect.Strategy, error) {
	s, err := d.Connector.Strategy(connect.ExactlyOnce)
	if err == nil && s.Guarantee != connect.ExactlyOnce {
		err = fmt.Errorf("the strategy %s delivers at least once", s.Name)
	}
	return s, err
}

// workersObstacle returns why no config of this kind can deliver exactly once here.
func (d *Definition) workersObstacle() error {
	switch {
	case d.Plugin.Kind == Source && !d.Source.Transactional:
		return errNoTransactions
	case d.NoTopicIDs:
		return errNoTopicIDs
	}
	return nil
}

// OptsOut reports whether the config names at_least_once.
func (d *Definition) OptsOut() bool { return d.named == connect.AtLeastOnce }

// optOut returns how the config has asked for less than exactly once.
func (d *Definition) optOut() error {
	if d.named == connect.AtLeastOnce {
		return errOptedOut
	}
	if chooser, ok := d.Connector.(connect.GuaranteeChooser); ok && chooser.DefaultGuarantee() != connect.ExactlyOnce {
		return errOwnKeysOptOut
	}
	return nil
}

// inheritIsolation sets the level that a sink has unless it overrides it. Only naming exactly_once overrules the worker's.
func (d *Definition) inheritIsolation(inherited map[string]string) {
	if _, given := inherited[keyIsolation]; d.named == connect.ExactlyOnce || (d.named == "" && !given) {
		inherited[keyIsolation] = string(kafka.ReadCommitted)
	}
}

func (d *Definition) judgeIsolation(r *Report, key string) {
	switch {
	case d.Consumer.Fetch.Isolation != kafka.ReadUncommitted:
	case d.named == connect.ExactlyOnce:
		r.fault(key, errors.New("exactly_once would deliver aborted records; remove this override"))
	default:
		d.shortfall = cmp.Or(d.shortfall, errReadsAborted)
	}
}
