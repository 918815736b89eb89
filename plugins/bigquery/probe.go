package bigquery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

var _ connect.Prober = (*connector)(nil)

const (
	mayQueryRows    = "bigquery.tables.getData"
	mayChangeTables = "bigquery.tables.update"
	mayDeleteTables = "bigquery.tables.delete"
	editorRole      = "roles/bigquery.dataEditor"
)

// probe is one live check.
type probe struct {
	config   *config
	strategy connect.Strategy
	env      connect.ProbeEnv
	clients  *clients
	// scratch is the name of the check's own table, and begins those of its jobs and its object.
	scratch string
	// locations holds those of the datasets that have been looked up, and missing the datasets that are not there.
	locations map[string]string
	missing   map[string]bool
	// creates says, for each dataset in use, whether a task would have to create a table there.
	creates map[string]bool
}

func (c *connector) Probe(_ context.Context, env connect.ProbeEnv) {
	p := &probe{
		config: &c.config, strategy: c.mode(env.Guarantee).strategy, env: env, scratch: "lockstep_check_" + strings.ToLower(rand.Text()),
		locations: make(map[string]string), missing: make(map[string]bool), creates: make(map[string]bool),
	}
	reached := env.Try("BigQuery's REST API answers, and accepts the credentials", p.tryREST)
	if p.clients != nil {
		defer p.clients.close()
	}
	if !reached {
		return
	}
	streams := !p.usesStorageWrite() || env.Try("The Storage Write API answers, and accepts the credentials", p.tryStorageWrite)
	datasets := p.tryTables()
	if p.usesIntermediates() && c.intermediateDataset != "" {
		datasets = p.tryIntermediateDataset(datasets)
	}
	runsJobs := p.usesIntermediates() || len(c.batchLoadTopics) > 0 || c.maxStaleness > 0
	jobs := !runsJobs || env.Try("Jobs run in project "+p.clients.bigquery.Project()+", and no two have one ID", p.tryJobs)
	bucket := len(c.batchLoadTopics) == 0 || env.Try("Bucket "+c.bucket+" exists", p.tryBucket)
	triedMode := false
	for i, dataset := range datasets {
		if first := i == 0; first || p.creates[dataset] {
			triedMode = p.tryOwnTable(dataset, first && streams && jobs && bucket) || triedMode
		}
	}
	if !triedMode {
		env.Skip("BigQuery behaves as the strategy "+p.strategy.Name+" assumes", "that needs what has not passed above")
	}
}

func (p *probe) usesIntermediates() bool {
	return p.strategy == mergeStrategy || p.strategy == stagedInsertStrategy
}

func (p *probe) usesStorageWrite() bool {
	if p.strategy == loadStrategy {
		return slices.ContainsFunc(p.env.Routes, func(r connect.Route) bool { return !slices.Contains(p.config.batchLoadTopics, r.Renamed) })
	}
	return p.strategy != insertAllStrategy && p.strategy != loadBesideInsertAllStrategy
}

func (p *probe) tryREST(ctx context.Context) (err error) {
	if p.clients, err = newClients(ctx, p.config); err != nil {
		return err
	}
	if p.clients.credentials != nil {
		if _, err := p.clients.credentials.Token(ctx); err != nil {
			return fmt.Errorf("get an access token: %w. Check keyfile, and the way to its token_uri", err)
		}
	}
	dataset, _ := p.config.firstDataset()
	// The client library would repeat a request that gets nowhere, until the time is up.
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.clients.restURL+"/bigquery/v2/projects/"+p.config.project+"/datasets/"+dataset, nil)
	if err != nil {
		return err
	}
	res, err := p.clients.http.Do(req)
	if err != nil {
		return fmt.Errorf("%w. Check bigQueryEndpoint, and the network on the way there", err)
	}
	defer res.Body.Close()
	switch res.StatusCode {
	case http.StatusOK, http.StatusForbidden, http.StatusNotFound:
		return nil
	case http.StatusUnauthorized:
		return errors.New("it answered 401 Unauthorized. Give a valid key in keyfile")
	}
	return fmt.Errorf("it answered %d %s. Check bigQueryEndpoint, or try again later", res.StatusCode, http.StatusText(res.StatusCode))
}

// tryStorageWrite asks about a table that does not exist yet.
func (p *probe) tryStorageWrite(ctx context.Context) error {
	dataset, _ := p.config.firstDataset()
	stream := p.scratchIn(dataset).defaultStream()
	err := p.clients.callStorage(ctx, "name", stream, func(ctx context.Context) error {
		_, err := p.clients.storage.GetWriteStream(ctx, &storagepb.GetWriteStreamRequest{Name: stream})
		return err
	})
	return gcp.Reached(err, "bigQueryStorageEndpoint")
}

func (p *probe) scratchIn(dataset string) tableID {
	return tableID{Project: p.config.project, Dataset: dataset, Table: p.scratch}
}

// isDenial tells a missing permission from a quota, which has the same status.
func isDenial(err error) bool {
	return job.HTTPStatus(err) == http.StatusForbidden && judge(err) == permanent && !gcp.IsDisabled(err)
}

// needs adds the remedy to a denial.
func needs(err error, permissions string) error {
	if isDenial(err) {
		return fmt.Errorf("%w. Grant %s", err, permissions)
	}
	return err
}

// tryDataset reports whether a dataset may exist. The key is the one that names it.
func (p *probe) tryDataset(name, key string) bool {
	if _, tried := p.missing[name]; !tried {
		p.missing[name] = false
		p.env.Try("Dataset "+p.config.project+"."+name+" exists", func(ctx context.Context) error {
			switch meta, err := p.clients.bigquery.DatasetInProject(p.config.project, name).Metadata(ctx); {
			case job.HTTPStatus(err) == http.StatusNotFound:
				p.missing[name] = true
				return fmt.Errorf("%w. Create it, or correct project and %s", err, key)
			case isDenial(err) && p.strategy == insertAllStrategy:
				return needs(err, "bigquery.datasets.get")
			case isDenial(err):
				return connect.Untried(fmt.Errorf("that takes bigquery.datasets.get, which this mode does not need: %w", err))
			case err != nil:
				return err
			default:
				p.locations[name] = meta.Location
				return nil
			}
		})
	}
	return !p.missing[name]
}

// tryTables returns the datasets that the topics go to, except for those that are missing.
func (p *probe) tryTables() (datasets []string) {
	first, key := p.config.firstDataset()
	if len(p.env.Routes) == 0 && p.tryDataset(first, key) {
		p.creates[first] = p.holdsIntermediates(first)
		return []string{first}
	}
	router, owners := newRouter(p.config), make(map[tableID]string)
	for _, route := range p.env.Routes {
		id, err := router.route(route.Renamed)
		owner, taken := owners[id]
		switch {
		case err != nil:
			p.env.Try("Topic "+route.Topic+" has a table", func(context.Context) error { return err })
		case p.strategy == loadStrategy && p.config.messageTime && p.config.decorates() && !slices.Contains(p.config.batchLoadTopics, route.Renamed):
			p.env.Try(fmt.Sprintf("Table %v can be written by message time", id), func(context.Context) error { return errDayBesideLoad(id) })
		case taken && owner != route.Topic && p.config.guardsTables():
			p.env.Try(fmt.Sprintf("Table %v has one topic", id), func(context.Context) error {
				return fmt.Errorf("topics %s and %s both go there. %s", owner, route.Topic, ownTables)
			})
		case !taken && p.tryDataset(id.Dataset, key):
			if owners[id] = route.Topic; !slices.Contains(datasets, id.Dataset) {
				datasets, p.creates[id.Dataset] = append(datasets, id.Dataset), p.holdsIntermediates(id.Dataset)
			}
			p.tryTable(id, route.Topic)
		}
	}
	return datasets
}

const ownTables = "Give each topic a table of its own, or set allowSharedTables=true if no key is in both"

func (p *probe) tryTable(id tableID, topic string) {
	c := p.config
	var meta *bq.TableMetadata
	p.env.Try(fmt.Sprintf("Table %v exists, and suits the mode", id), func(ctx context.Context) (err error) {
		switch meta, err = p.clients.table(id).Metadata(ctx); {
		case job.HTTPStatus(err) == http.StatusNotFound && c.createTables:
			p.creates[id.Dataset] = true
			return connect.Untried(errors.New("it is missing, and a task would create it from its first record"))
		case job.HTTPStatus(err) == http.StatusNotFound:
			return errors.New("it does not exist. Create it, or set autoCreateTables=true")
		case err != nil:
			return needs(err, mayReadMetadata)
		}
		return p.judgeTable(&table{id: id, meta: meta}, topic)
	})
	if meta == nil {
		return
	}
	wanted := []string{mayWriteRows}
	if c.merges() || c.latestViewSuffix != "" {
		wanted = append(wanted, mayQueryRows)
	}
	// A task can do without the label only if the config proves that no other topic goes there.
	renames := func(r connect.Route) bool { return r.Topic != r.Renamed }
	mustLabel := c.guardsTables() && meta.Labels[ownerLabel] == "" && len(p.env.Routes) > 1 && slices.ContainsFunc(p.env.Routes, renames)
	if c.evolution.Add || c.evolution.Relax || mustLabel {
		wanted = append(wanted, mayChangeTables)
	}
	p.tryPermissions(id, fmt.Sprintf("table %v", id), wanted)
}

func (p *probe) judgeTable(t *table, topic string) error {
	c := p.config
	switch owner := t.meta.Labels[ownerLabel]; {
	case t.meta.Type != bq.RegularTable:
		return fmt.Errorf("its type is %s, which takes no rows. Name a table in topic2TableMap", t.meta.Type)
	case p.strategy == cdcStrategy && len(t.primaryKey()) == 0:
		return errNoPrimaryKey(t.id)
	case c.messageTime && c.decorates() && len(c.batchLoadTopics) == 0 && !t.takesDecorator():
		return errors.New("it is not partitioned by the day of ingestion. Set bigQueryMessageTimePartitioning=false, or write to a new table")
	case c.guardsTables() && owner != "" && owner != labelFor(topic):
		return fmt.Errorf("it holds the keys of another topic: its label %s is %s. %s", ownerLabel, owner, ownTables)
	}
	return nil
}

func (p *probe) tryPermissions(id tableID, where string, wanted []string) {
	p.env.Try("The credentials have "+strings.Join(wanted, ", ")+" on "+where, func(ctx context.Context) error {
		granted, err := p.clients.table(id).IAM().TestPermissions(ctx, append([]string{mayReadMetadata}, wanted...))
		if err == nil && !slices.Contains(granted, mayReadMetadata) {
			return connect.Untried(errors.New("IAM does not know the table yet"))
		}
		return gcp.Granted(wanted, granted, err, editorRole)
	})
}

// tryIntermediateDataset puts it first among the datasets, since that is where rows are appended.
func (p *probe) tryIntermediateDataset(datasets []string) []string {
	name := p.config.intermediateDataset
	if !p.tryDataset(name, "intermediateDataset") {
		return datasets
	}
	datasets = slices.DeleteFunc(datasets, func(other string) bool { return other == name })
	for _, other := range datasets {
		p.env.Try("Datasets "+name+" and "+other+" have one location", func(context.Context) error {
			switch own, theirs := p.locations[name], p.locations[other]; {
			case own == "" || theirs == "":
				return connect.Untried(errors.New("one of them could not be read"))
			case !strings.EqualFold(own, theirs):
				return fmt.Errorf("they are in %s and %s. Name an intermediateDataset in %[2]s", own, theirs)
			}
			return nil
		})
	}
	p.creates[name] = true
	return append([]string{name}, datasets...)
}
