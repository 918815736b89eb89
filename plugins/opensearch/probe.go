package opensearch

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.Prober = (*connector)(nil)

// probe is one live check.
type probe struct {
	config   *config
	strategy strategy
	env      connect.ProbeEnv
	client   *client
	// scratch names the check's own index.
	scratch string
}

func (c *connector) Probe(ctx context.Context, env connect.ProbeEnv) {
	s, _ := c.chooseStrategy(env.Guarantee) // Validation has chosen it before.
	p := &probe{config: &c.config, strategy: s, env: env, scratch: stagedPrefix + "check-" + strings.ToLower(rand.Text()[:randomLength])}
	defer func() {
		if p.client != nil {
			_ = p.client.close() // It has only connections.
		}
	}()
	for _, node := range c.connection.urls {
		p.tryNode(node)
	}
	if p.client == nil {
		return
	}
	p.tryRoutes()
	p.tryAssumptions(ctx)
}

func (p *probe) tryRoutes() {
	targets, first := &targets{config: p.config, withoutIDs: p.strategy.withoutIDs}, make(map[string]*target)
	for _, r := range p.env.Routes {
		to := targets.build(route{r.Topic, r.Renamed})
		switch other := first[to.name]; {
		case to.invalid != nil:
			p.env.Try("Topic "+r.Topic+" has an index", func(context.Context) error { return to.invalid })
		case other == nil && p.strategy.Protocol == connect.TwoPhase:
			first[to.name] = to
			p.tryAliasName(to.name)
		case other == nil:
			first[to.name] = to
			p.tryIndex(to)
		case other.route.origin != r.Topic && other.versions == versionRank && to.versions == versionRank && !p.config.distinctKeys:
			p.env.Try("Only one topic writes to "+to.name+" by key", func(context.Context) error {
				return fmt.Errorf("%s and %s both do. Route them apart, or set %s=true if no key is in both", other.route.origin, r.Topic, keyDistinctKeys)
			})
		}
	}
}

// tryNode asks for an index that does not exist, which takes no right on the cluster. It keeps the first client that works.
func (p *probe) tryNode(node *url.URL) {
	p.env.Try(p.config.dialect.server+" answers at "+node.Host+", and accepts the credentials", func(ctx context.Context) error {
		connection := p.config.connection
		connection.urls = []*url.URL{node}
		client, err := newClient(ctx, &connection, 1, 0)
		if err != nil {
			return err
		}
		_, err = client.mappings(ctx, p.scratch)
		if err = p.config.dialect.judgeGreeting(err); err == nil && p.client == nil {
			p.client = client
			return nil
		}
		return errors.Join(err, client.close())
	})
}

func (d *dialect) judgeGreeting(err error) error {
	refusal, isReply := errors.AsType[*serverError](err)
	switch {
	case err == nil:
		return fmt.Errorf("it describes an index that does not exist, so it is not %s's API. Correct connection.url", d.server)
	case tlsIsMisconfigured(err):
		return fmt.Errorf("%w. Check the scheme of connection.url, and %s*", err, d.tls)
	case !isReply:
		return fmt.Errorf("%w. Check connection.url, and the network on the way there", err)
	case refusal.status == http.StatusUnauthorized:
		return fmt.Errorf("%w. Correct %s", err, d.login)
	case refusal.indexIsMissing(), refusal.deniesAction():
		return nil
	case refusal.notFound():
		return fmt.Errorf("%w, and not as %s's API does. Correct connection.url", err, d.server)
	}
	return err
}

// deniesAction tells the denial of a known user from that of a signature or an address.
func (e *serverError) deniesAction() bool {
	return e.status == http.StatusForbidden && (e.Type == "security_exception" || e.Type == "authorization_exception")
}

// needs adds the permission to a denial, by its name on a cluster and on a Serverless collection.
func (p *probe) needs(err error, permission, onServerless string) error {
	if !answered(err, (*serverError).forbidsRequest) {
		return err
	}
	if p.config.connection.aws.serverless() {
		permission = onServerless
	}
	return fmt.Errorf("%w. Grant %s", err, permission)
}

func (p *probe) tryIndex(to *target) {
	resources := &p.config.resources
	if resources.indexByTopic[to.route.topic] != "" {
		p.env.Try(keyIndexMap+" moves "+to.route.topic+" away from no index", func(ctx context.Context) error {
			return p.client.checkIndexMap(ctx, resources, to.route.topic)
		})
	}
	exists := p.env.Try("Index "+to.name+" exists", func(ctx context.Context) error {
		switch err := p.client.call(ctx, http.MethodHead, "/"+to.name, nil, nil); {
		case !answered(err, (*serverError).notFound):
			return p.needs(err, "indices:admin/get", "aoss:DescribeIndex")
		case resources.mustExist():
			return fmt.Errorf("it does not, and %s. Create it, or correct %s", resources.declaration(), resources.mappingKey)
		}
		return connect.Untried(errors.New("it is missing, and a task would create it. Nothing shows beforehand whether it may"))
	})
	if !exists {
		return
	}
	p.env.Try("Index "+to.name+" takes the connector's writes", func(ctx context.Context) error { return p.tryWrites(ctx, to) })
	if stamp := newStamps(p.strategy.stamp, "").fields(); len(stamp) > 0 {
		p.env.Try("The mapping of "+to.name+" has room for the stamp", func(ctx context.Context) error {
			indexes, err := p.client.mappings(ctx, to.name)
			for name, index := range indexes {
				if _, err := index.Mappings.lackingStamp(stamp); err != nil {
					return fmt.Errorf("in %s, %w. Write to a new index", name, err)
				}
			}
			return p.needs(err, "indices:admin/mappings/get", "aoss:DescribeIndex")
		})
	}
	if p.strategy.Protocol == connect.Reconcile && p.strategy.stamp != stampNone {
		p.env.Try("Index "+to.name+" can be searched for stamps", func(ctx context.Context) error {
			_, err := p.countStamps(ctx, to.name)
			return err
		})
	}
}

// tryWrites sends actions that pass every check of rights, blocks and IDs, and that no index can apply.
func (p *probe) tryWrites(ctx context.Context, to *target) error {
	var id string
	if to.ids != idNone {
		id = `,"_id":"` + p.scratch + `"`
	}
	verb, index := "index", string(appendString(nil, to.name))
	if p.config.resources.streams() {
		verb = "create"
	}
	// Elasticsearch 8 has another name for it.
	const unparsable = "mapper_parsing_exception"
	type attempt struct{ permission, lines, refusal string }
	attempts := []attempt{{"index", fmt.Sprintf(`{%q:{"_index":%s%s}}`+"\n{\n", verb, index, id), unparsable}}
	if to.upserts {
		attempts = append(attempts, attempt{"update", fmt.Sprintf(`{"update":{"_index":%s%s}}`+"\n"+`{"doc":{}}`+"\n", index, id), "document_missing_exception"})
	}
	// On Serverless, one permission covers every write.
	if p.config.onNull == behaviorDelete && id != "" && !p.config.connection.aws.serverless() {
		lines := fmt.Sprintf(`{"delete":{"_index":%s%s,"if_seq_no":0,"if_primary_term":1}}`+"\n", index, id)
		attempts = append(attempts, attempt{"delete", lines, "version_conflict_engine_exception"})
	}
	for _, a := range attempts {
		err := p.writeOne(ctx, a.lines)
		switch refusal, isReply := errors.AsType[*serverError](err); {
		case err == nil:
			return errors.New("it applied an action that " + p.config.dialect.server + " refuses")
		case !isReply:
			return err
		case refusal.refusesIDs():
			return fmt.Errorf("%w. %s", err, remedyWithoutIDs)
		case refusal.Type == a.refusal, a.refusal == unparsable && refusal.Type == "document_parsing_exception":
		case refusal.forbidsRequest():
			return p.needs(err, "indices:data/write/bulk* and indices:data/write/"+a.permission, "aoss:WriteDocument")
		case refusal.Type == "cluster_block_exception", refusal.Type == "index_closed_exception":
			return fmt.Errorf("%w. Lift the block, or open the index", err)
		case refusal.Type == "illegal_argument_exception" && !refusal.blamesDocument():
			return fmt.Errorf("%w. Change the index, or the kind of resource that the config names", err)
		default:
			return connect.Untried(fmt.Errorf("the check's unstorable document was turned away too early to tell: %w", err))
		}
	}
	return nil
}

const remedyWithoutIDs = "It takes no document IDs: set key.ignore=true and delivery.strategy=reconcile"

// writeOne sends a bulk of one action, and returns the refusal of either.
func (p *probe) writeOne(ctx context.Context, lines string) error {
	var reply bytes.Buffer
	if err := p.client.do(ctx, bulkRequest([]byte(lines)), &reply); err != nil {
		return err
	}
	results, err := parseResults(reply.Bytes(), 1)
	if err != nil {
		return fmt.Errorf("parse the reply: %w", err)
	}
	if refusal := results[0].refusal(false); refusal != nil {
		return refusal
	}
	return nil
}

// countStamps refreshes an index as a task does, and finds the documents that have the check's stamp.
func (p *probe) countStamps(ctx context.Context, index string) (int, error) {
	if !p.config.connection.aws.serverless() {
		if err := p.client.call(ctx, http.MethodPost, "/"+index+"/_refresh", nil, nil); err != nil {
			return 0, p.needs(err, "indices:admin/refresh*", "")
		}
	}
	var reply searchReply[struct{}]
	query := map[string]any{"_source": false, "query": map[string]any{"term": map[string]string{fieldSource: p.scratch}}}
	err := reply.fetch(ctx, p.client, "/"+index+"/_search?"+wholeReply, query)
	return len(reply.Hits.Hits), p.needs(err, "indices:data/read/search", "aoss:ReadDocument")
}

func (p *probe) tryAliasName(alias string) {
	p.env.Try("The name "+alias+" is free for an alias, and there is room for more indexes", func(ctx context.Context) error {
		existing, err := p.client.listIndexes(ctx)
		_, taken := existing[alias]
		switch limit := p.config.delivery.maxIndexes; {
		case taken:
			return errors.New("it is an index. Rename the topic with RegexRouter")
		case len(existing)+p.env.MaxTasks > limit:
			return fmt.Errorf("there are %d indexes, and delivery.staging.max.indexes is %d. Delete old ones, or raise it", len(existing), limit)
		}
		return p.needs(err, "indices:admin/aliases/get on all indexes", "aoss:DescribeCollectionItems")
	})
}
