package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// searchPoll is the pause between searches for a document that is yet to show.
const searchPoll = 500 * time.Millisecond

// tryAssumptions tries what the strategy relies on, in an index of the check's own.
func (p *probe) tryAssumptions(ctx context.Context) {
	s := p.strategy
	staging, usesIDs := s.Protocol == connect.TwoPhase, !s.withoutIDs && s.Name != generatedID.Name
	if !staging && !usesIDs && s.stamp == stampNone {
		return
	}
	if staging && len(p.env.Routes) > 0 {
		// A role may cover only the names that tasks give their indexes.
		if alias, err := p.config.resources.name(p.env.Routes[0].Renamed); err == nil && len(alias) <= maxStagedAlias {
			p.scratch = stagedPrefix + alias + "-" + strings.TrimPrefix(p.scratch, stagedPrefix)
		}
	}
	mayExist := false
	created := p.env.Try("The strategy "+s.Name+" can be tried in an index of the check's own", func(ctx context.Context) error {
		// An index cannot expire, so none is made that could not be removed.
		err := p.remove(ctx)
		if err == nil {
			definition := indexDefinition{mapping{Properties: newStamps(stampOrigin, "").fields()}}
			err = p.needs(p.client.call(ctx, http.MethodPut, "/"+p.scratch, definition, nil), "indices:admin/create", "aoss:CreateIndex")
			mayExist = err == nil || connect.IsUnknown(err)
		}
		switch {
		case staging:
			return err
		case answered(err, (*serverError).forbidsRequest):
			err = fmt.Errorf("%w on %scheck-*, which only the check needs", err, stagedPrefix)
		}
		return connect.Untried(err)
	})
	if mayExist {
		defer p.env.Tidy("The check's index "+p.scratch+" is removed", p.remove)
	}
	switch {
	case !created:
	case staging:
		p.env.Try("An index joins an alias, and doing so again changes nothing", p.tryAlias)
	case usesIDs:
		p.tryIDs()
	default:
		p.tryStamp(ctx)
	}
}

func (p *probe) remove(ctx context.Context) error {
	err := p.client.call(ctx, http.MethodDelete, "/"+p.scratch, nil, nil)
	if answered(err, (*serverError).notFound) {
		return nil
	}
	return p.needs(err, "indices:admin/delete", "aoss:DeleteIndex")
}

// store writes a stamped document to the check's index. The metadata follows the index's name in the action.
func (p *probe) store(ctx context.Context, verb, metadata string) error {
	err := p.writeOne(ctx, fmt.Sprintf(`{%q:{"_index":%q%s}}`+"\n"+`{%q:%[2]q,%[5]q:0}`+"\n", verb, p.scratch, metadata, fieldSource, fieldOffset))
	switch {
	case answered(err, (*serverError).refusesIDs):
		return fmt.Errorf("%w. %s", err, remedyWithoutIDs)
	case answered(err, (*serverError).forbidsRequest):
		return connect.Untried(fmt.Errorf("the credentials may not write to the check's index: %w", err))
	}
	return err
}

func (p *probe) tryIDs() {
	// refuses makes two writes, of which the second must meet a conflict.
	refuses := func(verb, first, second, remedy string) func(context.Context) error {
		return func(ctx context.Context) error {
			if err := p.store(ctx, verb, first); err != nil {
				return err
			}
			switch err := p.store(ctx, verb, second); {
			case err == nil:
				return errors.New("it stored both writes. " + remedy)
			case !answered(err, func(e *serverError) bool { return e.status == http.StatusConflict }):
				return err
			}
			return nil
		}
	}
	const id, versioned = `,"_id":"a"`, `,"_id":"b","version_type":"external","version":`
	takesIDs := p.env.Try("A document keeps the ID that it is given", refuses("create", id, id, remedyWithoutIDs))
	if c := p.config; takesIDs && c.usesKeys() && !c.lastWriteWins() && !c.resources.streams() {
		p.env.Try("An older version cannot replace a newer one", refuses("index", versioned+"2", versioned+"1", "Set "+withoutVersions))
	}
}

func (p *probe) tryStamp(ctx context.Context) {
	sent := time.Now()
	if !p.env.Try("A document without an ID is stored", func(ctx context.Context) error { return p.store(ctx, "index", "") }) {
		return
	}
	claim, settle := "A search finds it by its stamp", p.config.delivery.settle
	if p.config.connection.aws.serverless() && p.strategy.Protocol == connect.Reconcile {
		claim += ", within delivery.settle.ms"
	}
	// Serverless may take longer than one trial may.
	err := p.awaitStamp(ctx, sent, settle)
	if answered(err, (*serverError).forbidsRequest) {
		err = connect.Untried(fmt.Errorf("the credentials may not search the check's index: %w", err))
	}
	p.env.Try(claim, func(context.Context) error { return err })
}

// awaitStamp fails only if a search that began after the settle time has missed the document.
func (p *probe) awaitStamp(ctx context.Context, sent time.Time, settle time.Duration) error {
	for {
		waited := time.Since(sent)
		switch n, err := p.countStamps(ctx, p.scratch); {
		case err != nil && (!connect.IsPassing(err) || waited >= settle), n > 0:
			return err
		case waited >= settle:
			return fmt.Errorf("it was not found after %v. Raise delivery.settle.ms, or a fault may double records", waited.Round(time.Millisecond))
		}
		select {
		case <-time.After(min(searchPoll, settle-time.Since(sent))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *probe) tryAlias(ctx context.Context) error {
	if err := p.writeOne(ctx, fmt.Sprintf(`{"index":{"_index":%q}}`+"\n{}\n", p.scratch)); err != nil {
		return p.needs(err, "indices:data/write/bulk* and indices:data/write/index", "aoss:WriteDocument")
	}
	if _, err := p.client.indexUUID(ctx, p.scratch); err != nil {
		return p.needs(err, "indices:monitor/settings/get", "aoss:DescribeIndex")
	}
	alias := p.scratch + "-alias"
	addition := map[string]any{"actions": []any{map[string]any{"add": map[string]string{"index": p.scratch, "alias": alias}}}}
	for range 2 {
		if err := p.client.call(ctx, http.MethodPost, "/_aliases", addition, nil); err != nil {
			return p.needs(err, "indices:admin/aliases", "aoss:CreateCollectionItems")
		}
	}
	existing, err := p.client.listIndexes(ctx)
	if _, joined := existing[p.scratch].Aliases[alias]; err == nil && !joined {
		return errors.New("the alias was accepted, and is not listed. Use delivery.strategy=reconcile")
	}
	return p.needs(err, "indices:admin/aliases/get on all indexes", "aoss:DescribeCollectionItems")
}
