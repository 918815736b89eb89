package opensearch

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.Auditable = (*connector)(nil)

// auditReadTimeout allows for a search that reads cold shards.
const auditReadTimeout = time.Minute

func (c *connector) Audit(ctx context.Context, env connect.AuditEnv) (connect.Auditor, error) {
	s, err := c.chooseStrategy(env.Guarantee)
	if err != nil {
		return nil, err
	}
	client, err := newClient(ctx, &c.connection, 1, auditReadTimeout)
	if err != nil {
		return nil, err
	}
	// What the task would log is the worker's to say.
	quiet := connect.TaskEnv{Guarantee: env.Guarantee, Log: slog.New(slog.DiscardHandler), Count: func(string, int64) {}}
	sinkEnv := connect.SinkEnv{TaskEnv: quiet, HasDeadLetterQueue: true}
	t, offline := newTask(&c.config, s, sinkEnv, client), newTask(&c.config, s, sinkEnv, nil)
	t.stamps, offline.stamps = nil, nil // So that documents are the records' alone.
	if c.onMalformed == behaviorIgnore || c.onMalformed == behaviorWarn {
		env.Note("With " + keyOnMalformed + "=" + string(c.onMalformed) + ", a document that " + c.dialect.server + " refused leaves no trace, and counts as missing or stale.")
	}
	if s == batchCleanup {
		env.Note("After a fault, batch_cleanup leaves extra copies until its next sweep. They count as doubled.")
	}
	return &auditor{
		task: t, preview: preview{offline}, note: env.Note, log: env.Log, stamps: newStamps(s.stamp, env.Group),
		settled: time.Now().Add(c.delivery.settle), indexes: make(map[string]*auditedIndex),
	}, nil
}

// auditor matches documents by their stamps if the strategy has them, else by their IDs, and without those by their content.
type auditor struct {
	task *task
	// preview has no client, so it cannot create an index or change a mapping.
	preview preview
	note    func(string)
	log     *slog.Logger
	// stamps is nil if documents have IDs.
	stamps *stamps
	// settled is when searches see all that was committed, even without a refresh.
	settled time.Time
	indexes map[string]*auditedIndex
}

// auditedIndex is what its records say of an index.
type auditedIndex struct {
	// partitions holds those that feed it.
	partitions map[connect.TopicPartition]bool
	// positional says that some IDs are places in Kafka, and upserts that documents are merged.
	positional, upserts bool
	// anonymous says that OpenSearch makes up the IDs.
	anonymous bool
	// origins holds the topic behind each name after transforms, or "" if there are several.
	origins map[string]string
	// sources holds what the IDs of each partition begin with.
	sources map[partitionName]string
	// meanings holds what the records have at each path where that is not plain JSON.
	meanings map[string]meaning
	// mappings holds that of each index behind the name. It is read only if there are times.
	mappings map[string]indexDefinition
}

func (a *auditor) Expect(ctx context.Context, record *connect.Record) (connect.Expectation, error) {
	// This says where the record goes, and whether it is refused. Its body is not looked at.
	output, refusal := a.preview.Output(ctx, record)
	if refusal != nil || output.Target == "" {
		return connect.Expectation{Refusal: refusal}, nil
	}
	to := a.task.targets.of(record)
	index := a.indexes[to.name]
	if index == nil {
		index = &auditedIndex{partitions: make(map[connect.TopicPartition]bool), upserts: a.task.config.writeMethod == methodUpsert, meanings: make(map[string]meaning)}
		a.indexes[to.name] = index
	}
	index.partitions[*record.Origin.TopicPartition] = true

	x := connect.Expectation{Place: to.name, Effect: connect.EffectAppend, AuditRow: connect.AuditRow{Key: output.ID}}
	switch {
	case record.Truncation:
		x.Effect = connect.EffectTruncate
		return x, nil
	case a.stamps != nil:
		x.Key = stampKey(a.stamps.source(record.Origin.TopicPartition), record.Origin.Offset)
	case to.ids == idNone:
		x.Key, index.anonymous = connect.ContentKey, true
	case to.ids == idPosition:
		index.positional = true
		index.noteRoute(to.route, record.Origin.TopicPartition)
	default:
		x.Effect = keyedEffects[output.Action]
	}
	if to.versions == versionHeader {
		version, _ := headerVersion(ctx, record, a.task.config.versionHeader) // The output has it too.
		x.Version = &version
	}
	var err error
	if x.Effect != connect.EffectDelete {
		x.Fields, err = a.saidBy(ctx, index, to, record)
	}
	return x, err
}

func (x *auditedIndex) noteRoute(r route, p *connect.TopicPartition) {
	if x.origins == nil {
		x.origins, x.sources = make(map[string]string), make(map[partitionName]string)
	}
	x.sources[partitionName{p.Topic, p.Partition}] = p.Source()
	if known, seen := x.origins[r.topic]; seen && known != r.origin {
		r.origin = ""
	}
	x.origins[r.topic] = r.origin
}

var keyedEffects = map[string]connect.Effect{
	"index": connect.EffectReplace, "update": connect.EffectMerge, "create": connect.EffectInsert, "delete": connect.EffectDelete,
}

func stampKey(source string, offset int64) string {
	return source + "-" + strconv.FormatInt(offset, 10)
}

func (a *auditor) Scan(ctx context.Context, name string, visit func(connect.AuditRow) error) error {
	err := a.awaitVisible(ctx, name)
	index := a.indexes[name]
	if err == nil && index.hasTimes() {
		if index.mappings, err = a.task.client.mappings(ctx, name); answered(err, (*serverError).forbidsRequest) {
			a.note("The mapping of " + name + " may not be read. Times are read as in a new index.")
			err = nil
		}
	}
	if err == nil && a.stamps != nil {
		if err = a.scanStamps(ctx, name, index, visit); err == nil {
			err = a.scanUnstamped(ctx, name, index, visit)
		}
	} else if err == nil {
		err = a.scanIDs(ctx, name, index, visit)
	}
	if answered(err, (*serverError).indexIsMissing) {
		a.note("The index " + name + " does not exist.")
		return nil
	}
	return err
}

func (a *auditor) awaitVisible(ctx context.Context, index string) error {
	if !a.task.config.connection.aws.serverless() {
		err := a.task.refresh(ctx, index)
		if !answered(err, func(e *serverError) bool { return e.status == http.StatusForbidden }) {
			return err
		}
		a.note("The index " + index + " may not be refreshed. If searches take longer than delivery.settle.ms to see a write, it counts as missing or stale.")
	}
	wait := time.Until(a.settled)
	if wait > 0 {
		a.log.Info("waiting for searches to see the latest writes (delivery.settle.ms)", "for", wait.Round(time.Second))
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *auditor) scanStamps(ctx context.Context, name string, index *auditedIndex, visit func(connect.AuditRow) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for p := range index.partitions {
		all := span{source: a.stamps.source(&p), end: math.MaxInt64}
		var failure error
		all.visit = func(copies []storedCopy) {
			for i := 0; i < len(copies) && failure == nil; i++ {
				offset, fields := copies[i].offset(), index.stored(copies[i].Index, copies[i].Content)
				for _, stamp := range []string{fieldSource, fieldOffset, fieldBatch, fieldID} {
					delete(fields, stamp)
				}
				failure = visit(connect.AuditRow{
					Key: stampKey(all.source, offset), Fields: fields, Origin: connect.Origin{TopicPartition: &p, Offset: offset}, Handle: handleOf(copies[i], copies),
				})
			}
			if failure != nil {
				cancel()
			}
		}
		err := stampScan{client: a.task.client, index: name, withContent: true}.visit(ctx, all)
		if err = cmp.Or(failure, err); err != nil {
			return err
		}
	}
	return nil
}

// scanUnstamped visits other documents as rows of no record. Java or another strategy may have made them of records that seem to be missing.
func (a *auditor) scanUnstamped(ctx context.Context, name string, index *auditedIndex, visit func(connect.AuditRow) error) error {
	const limit = 10_000
	var sources []string
	for p := range index.partitions {
		sources = append(sources, a.stamps.source(&p))
	}
	n, err := stampScan{client: a.task.client, index: name}.countOthers(ctx, sources, limit)
	if n > 0 {
		a.note("Documents of " + name + " without this connector's stamp were not read, and count as unmatched, up to " + strconv.Itoa(limit) +
			". A record that was written without one counts as missing.")
	}
	for ; n > 0 && err == nil; n-- {
		err = visit(connect.AuditRow{})
	}
	return err
}

func (a *auditor) scanIDs(ctx context.Context, name string, index *auditedIndex, visit func(connect.AuditRow) error) error {
	read := a.task.client.scroll
	if a.task.config.connection.aws.serverless() {
		read = a.task.client.pageByID
	}
	return read(ctx, name, func(page []hit) error {
		for _, d := range page {
			row := connect.AuditRow{Key: d.ID, Fields: index.stored(d.Index, d.Content), Version: &d.Version}
			if index.anonymous {
				row.Key, row.Version = connect.ContentKey, nil
			} else if index.positional {
				row.Key, row.Origin = a.place(index, d.ID)
			}
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
}

var positionalID = regexp.MustCompile(`^(.+?)(~\d+(?:\.\d+)?)?\+(\d+)\+(\d+)$`)

// place returns the ID that a document's record gets today, and the zero origin if it is no place in a topic that is being audited.
func (a *auditor) place(index *auditedIndex, id string) (string, connect.Origin) {
	parts := positionalID.FindStringSubmatch(id)
	if parts == nil {
		return id, connect.Origin{}
	}
	topic, incarnation := parts[1], parts[2]
	origin := connect.ParseOrigin(topic, parts[3], parts[4])
	if origin.TopicPartition == nil {
		return id, origin
	}
	if original, renamed := index.origins[topic]; renamed && index.source(origin) == "" {
		if original == "" {
			a.note("Some IDs begin with " + topic + ", a name that several topics are given. Their documents are matched to no record.")
			return id, connect.Origin{}
		}
		origin.Topic, id = original, original+id[len(topic):]
	}
	if source := index.source(origin); source != "" && source != origin.Topic+incarnation {
		return id, connect.Origin{} // Its offset is not one of the partition as it is now.
	}
	return id, origin
}

// source returns "" unless the origin's partition feeds the index.
func (x *auditedIndex) source(origin connect.Origin) string {
	return x.sources[partitionName{origin.Topic, origin.Partition}]
}

type partitionName struct {
	topic     string
	partition int32
}

func (a *auditor) Close(ctx context.Context) error { return a.task.Close(ctx) }
