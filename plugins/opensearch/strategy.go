package opensearch

import (
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/connect"
)

// strategy is a value of delivery.strategy, with the policy that it stands for.
type strategy struct {
	connect.Strategy
	withoutIDs bool
	stamp      stampKind

	// The rest is for the reconcile protocol.

	// looks makes the task search for the records in doubt, after the settle time.
	looks bool
	// bulkByBulk allows one bulk per partition at a time, with a commit before and after it.
	bulkByBulk bool
}

const strategyAuto = "auto"

var (
	documentID = strategy{Strategy: connect.Strategy{
		Name: "document_id", Guarantee: connect.ExactlyOnce, Protocol: connect.Repeatable,
		Doc: "A record's key or its place in Kafka is the document's ID, so writing it again changes nothing.",
	}}
	unguardedID = strategy{Strategy: connect.Strategy{
		Name: documentID.Name, Guarantee: connect.AtLeastOnce, Protocol: connect.Repeatable,
		Doc: "Documents have IDs, but a late write can undo a newer one that has no version, and a data stream forgets IDs at a rollover.",
	}}
	generatedID = strategy{Strategy: connect.Strategy{
		Name: "generated_id", Guarantee: connect.AtLeastOnce, Protocol: connect.Repeatable,
		Doc: "The server makes up the IDs, so a record that is written again becomes a second document.",
	}}
	reconciled = strategy{withoutIDs: true, stamp: stampOrigin, looks: true, Strategy: connect.Strategy{
		Name: "reconcile", Guarantee: connect.ExactlyOnce, Protocol: connect.Reconcile,
		Doc: "Documents are stamped with their place in Kafka, and of the records in doubt only those that the index lacks are sent.",
	}}
	batchCleanup = strategy{withoutIDs: true, stamp: stampBatch, Strategy: connect.Strategy{
		Name: "batch_cleanup", Guarantee: connect.ExactlyOnce, Protocol: connect.Reconcile,
		Doc: "Records in doubt are sent again at once, and the failed batch's copies, which readers see meanwhile, are deleted afterwards.",
	}}
	bulkCheckpoint = strategy{withoutIDs: true, stamp: stampOrigin, looks: true, bulkByBulk: true, Strategy: connect.Strategy{
		Name: "bulk_checkpoint", Guarantee: connect.ExactlyOnce, Protocol: connect.Reconcile,
		Doc: "Each bulk is checkpointed, so none that finished is sent again, and the one in doubt is looked up.",
	}}
	blindCheckpoint = strategy{withoutIDs: true, bulkByBulk: true, Strategy: connect.Strategy{
		Name: bulkCheckpoint.Name, Guarantee: connect.AtLeastOnce, Protocol: connect.Reconcile,
		Doc: "Each bulk is checkpointed, so a fault repeats at most one bulk of each partition.",
	}}
	queryDedup = strategy{withoutIDs: true, stamp: stampRecordID, Strategy: connect.Strategy{
		Name: "query_dedup", Guarantee: connect.AtLeastOnce, Protocol: connect.Repeatable,
		Doc: "A record may be stored twice, under one record ID by which queries collapse its copies.",
	}}
	stagingAlias = strategy{withoutIDs: true, Strategy: connect.Strategy{
		Name: "staging_alias", Guarantee: connect.ExactlyOnce, Protocol: connect.TwoPhase, Eager: true, // It deletes the indexes of earlier generations.
		Doc: "Records go to a new index, which joins the alias that readers use once a fenced commit has decided it.",
	}}

	// choices are the strategies that a config can name, and variants those that other keys make of them.
	choices  = []strategy{documentID, reconciled, batchCleanup, bulkCheckpoint, queryDedup, stagingAlias}
	variants = []strategy{unguardedID, generatedID, blindCheckpoint, documentID.keyed(), documentID.keyed().truncating(), unguardedID.keyed(), generatedID.keyed()}
)

// keyed returns the strategy for a config in which some topic's keys are to be kept in order.
func (s strategy) keyed() strategy {
	s.Keyed = true
	return s
}

// truncating returns the strategy for a config in which a version says which documents came before a truncation.
func (s strategy) truncating() strategy {
	s.Truncates = true
	return s
}

func declaredStrategies() (declared []connect.Strategy) {
	for _, list := range [][]strategy{choices, variants} {
		for _, s := range list {
			declared = append(declared, s.Strategy)
		}
	}
	return declared
}

func (c *config) chooseStrategy(want connect.Guarantee) (strategy, error) {
	exact := want == connect.ExactlyOnce
	chosen := documentID
	for _, s := range choices {
		if s.Name == c.delivery.strategy {
			chosen = s
		}
	}
	if c.delivery.strategy == strategyAuto && exact && c.idsFallShort() {
		chosen = reconciled
	}
	if !chosen.withoutIDs {
		s, err := c.strategyWithIDs(exact)
		if err == nil && c.ordersKeys() {
			s = s.keyed()
		}
		if err == nil && c.mayTruncate() {
			s = s.truncating()
		}
		return s, err
	}

	if err := c.obstacleTo(chosen); err != nil {
		return strategy{}, fmt.Errorf("the strategy %s %w", chosen.Name, err)
	}
	switch {
	case exact && chosen == queryDedup:
		return strategy{}, errors.New("delivery.strategy=query_dedup stores copies, which only its queries hide; use reconcile")
	case exact && chosen == bulkCheckpoint && !c.delivery.lookup:
		return strategy{}, errors.New("with delivery.checkpoint.lookup=false, the bulk in doubt is sent again")
	case chosen == bulkCheckpoint && !c.delivery.lookup:
		return blindCheckpoint, nil
	default:
		return chosen, nil
	}
}

// mayTruncate reports whether every document has its record's rank, and a search can be made to see them all.
func (c *config) mayTruncate() bool {
	allKeyed := c.keylessIDs == idKey || !c.ignoreKey && len(c.ignoreKeyOf) == 0
	return allKeyed && c.ordersKeys() && !c.lastWriteWins() && !c.connection.aws.serverless()
}

func (c *config) omitsIDs() bool {
	return (c.ignoreKey || len(c.ignoreKeyOf) > 0) && c.keylessIDs == idNone
}

// idsFallShort reports whether exactly once needs a strategy without IDs. A config does not
// say whether a Serverless collection takes them, and reconciling works on every kind.
func (c *config) idsFallShort() bool {
	return c.omitsIDs() || c.resources.streams() || c.connection.aws.serverless() && !c.usesKeys()
}

func (c *config) strategyWithIDs(exact bool) (strategy, error) {
	var weakness string
	switch {
	case c.omitsIDs() && c.delivery.strategy == documentID.Name:
		return strategy{}, errors.New(c.dialect.generatedIDs + " leaves documents without IDs")
	case c.omitsIDs():
		return generatedID, nil
	case c.resources.streams():
		weakness = "a data stream forgets IDs at a rollover, so a record that is written again is stored twice; use delivery.strategy=reconcile"
	case c.lastWriteWins() && c.writeMethod == methodUpsert:
		weakness = c.dialect.upsert() + " has no versions, so a late write can undo a newer one"
	case c.lastWriteWins():
		weakness = "with external.version.enabled=false, a late write can undo a newer one"
	default:
		return documentID, nil
	}
	if exact {
		return strategy{}, errors.New(weakness)
	}
	return unguardedID, nil
}

// obstacleTo returns what keeps a strategy without IDs from holding, as the end of a sentence about it.
func (c *config) obstacleTo(s strategy) error {
	switch {
	case c.writeMethod == methodUpsert:
		return errors.New("sends no IDs, which " + c.dialect.upsert() + " needs")
	case c.onNull == behaviorDelete:
		return errors.New("sends no IDs, which behavior.on.null.values=delete needs")
	case c.usesKeys():
		return errors.New("makes a document of every record, not of every key; set " + c.dialect.noKeys)
	case s.Protocol == connect.TwoPhase && (c.resources.streams() || c.resources.mustExist()):
		return errors.New("creates its own indexes, and so goes with neither data streams nor " + c.resources.typeKey)
	default:
		return nil
	}
}
