package audit

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/history"
)

// Repair is what can be done about an audit's findings.
type Repair struct {
	// Write counts the records to deliver again, and Remove the rows to remove before that.
	Write  int `json:"write"`
	Remove int `json:"remove"`
	// Unsure counts further records. Rows that match no record may be theirs in another form, which they would then double.
	Unsure int `json:"unsure"`
	// Later counts the findings that are too many for one repair, and Impossible those that there is no safe way to mend.
	Later      int64 `json:"later"`
	Impossible int64 `json:"impossible"`

	picks   []repairPick
	handles []string
	judged  map[connect.TopicPartition]int64
}

type repairPick struct {
	partition *connect.TopicPartition
	offset    int64
	// appendsTo is nil unless the record adds a row.
	appendsTo *place
}

func (p repairPick) isUnsure() bool { return p.appendsTo != nil && p.appendsTo.hasStrangers }

// Records returns the offsets to deliver again, and the end of the records that were judged in each partition.
func (r *Repair) Records(withUnsure bool) (records map[connect.TopicPartition][]int64, judged map[connect.TopicPartition]int64) {
	records = make(map[connect.TopicPartition][]int64)
	for _, p := range r.picks {
		if withUnsure || !p.isUnsure() {
			records[*p.partition] = append(records[*p.partition], p.offset)
		}
	}
	return records, r.judged
}

// RemoveRows removes the rows that are there twice, or stand in the way of their records. It can be repeated.
func (r *Repair) RemoveRows(ctx context.Context, d *catalog.Definition, log *slog.Logger) error {
	plugin, auditable := d.Connector.(connect.Auditable)
	if len(r.handles) == 0 || !auditable {
		return nil
	}
	return d.Secrets.ConcealError(guard.Run(func() error {
		auditor, err := plugin.Audit(ctx, connect.AuditEnv{Guarantee: d.Guarantee, Group: d.Consumer.Group.ID, Log: log, Note: func(string) {}})
		if err != nil {
			return err
		}
		defer auditor.Close(ctx) // The removals have returned.
		remover, removes := auditor.(connect.RowRemover)
		if !removes {
			return fmt.Errorf("the connector has named rows to remove, and its %T cannot", auditor)
		}
		return remover.RemoveRows(ctx, r.handles)
	}))
}

// concludeRepair follows the last group.
func (l *ledger) concludeRepair() {
	r := &l.report.Repair
	r.Remove, r.judged = len(r.handles), make(map[connect.TopicPartition]int64)
	for _, p := range r.picks {
		if p.isUnsure() {
			r.Unsure++
		} else {
			r.Write++
		}
	}
	for _, p := range l.partitions {
		r.judged[*p.TopicPartition] = p.committed
	}
}

// mend adds the way to mend some findings to the repair, whole or not at all.
func (l *ledger) mend(findings int64, records []*entry, handles []string) {
	r := &l.report.Repair
	switch {
	case len(records)+len(handles) == 0:
		r.Impossible += findings
	case len(r.picks)+len(records) > history.MaxPicks || len(r.handles)+len(handles) > history.MaxPicks:
		r.Later += findings
	default:
		r.handles = append(r.handles, handles...)
		for _, e := range records {
			pick := repairPick{partition: l.partitions[e.partition].TopicPartition, offset: e.offset}
			// A record whose rows are removed must be written, whatever else the place holds.
			if e.effect == connect.EffectAppend && len(handles) == 0 {
				pick.appendsTo = l.places[e.place]
			}
			r.picks = append(r.picks, pick)
		}
	}
}

// bare returns as much of a record as a repair needs.
func (e *entry) bare() *entry {
	return &entry{subject: subject{place: e.place}, effect: e.effect, position: e.position}
}

// basis holds the records that a key's row is made of.
type basis struct {
	// last is the latest, and deletion the delete that merges have built on.
	last, deletion *entry
	// setters holds the record that each field has its value from, where that is not the last.
	setters map[string]*entry
}

func (b *basis) add(e *entry) {
	if before := b.last; before != nil && before.effect == connect.EffectDelete {
		b.deletion = before
	} else if before != nil {
		for name, value := range before.fields {
			if !value.isKept() && e.inherits(name) && len(b.setters) < maxNames {
				if b.setters == nil {
					b.setters = make(map[string]*entry)
				}
				b.setters[name] = before
			}
		}
	}
	maps.DeleteFunc(b.setters, func(name string, _ *entry) bool { return !e.inherits(name) })
	if b.last = e; e.effect != connect.EffectMerge {
		b.deletion = nil
	}
}

// inherits reports whether a field of the row stays as earlier records left it.
func (e *entry) inherits(field string) bool {
	_, named := e.fields[field]
	return e.keeps(field) || e.effect == connect.EffectMerge && !named
}

// records returns nil if they cannot be delivered again. A truncation would also remove the rows of other keys.
func (b *basis) records() []*entry {
	if b.last == nil || b.last.truncates {
		return nil
	}
	records := map[*entry]bool{b.last: true}
	if b.deletion != nil && !b.deletion.truncates {
		records[b.deletion] = true
	}
	for _, e := range b.setters {
		records[e] = true
	}
	return slices.Collect(maps.Keys(records))
}

// mendKey takes the outcome of a key whose rows are missing or stale.
func (g *group) mendKey(o outcome) {
	if g.keyed.lanes > 1 || o.verdict == outdated && o.record.effect == connect.EffectInsert {
		o.basis = nil
	}
	g.mendRow(max(g.rows, 1), o.basis)
}

// handled is a row that can be removed.
type handled struct {
	handle string
	of     *variant
}

// spareHandles returns those of a subject's rows, but for the one that is to stay if keep is set.
func (g *group) spareHandles(keep bool) (handles []string) {
	if int64(len(g.handled)) != g.rows || g.appended.optional > 0 || g.appended.due > 1 {
		return nil
	}
	stays := -1
	for i, h := range g.handled {
		if keep && h.of.recognised && (stays < 0 || cmp.Less(g.handled[stays].handle, h.handle)) {
			stays = i
		}
	}
	for i, h := range g.handled {
		if i != stays {
			handles = append(handles, h.handle)
		}
	}
	return handles
}

// mendAltered takes appended records whose rows differ from them, and reports whether it has all of the subject's rows removed.
func (g *group) mendAltered(records []*entry, findings int64) (removed bool) {
	handles := g.spareHandles(false)
	switch {
	case len(handles) > 0:
		g.mend(findings, records, handles)
	case g.overwrites:
		g.mend(findings, records, nil)
	default:
		g.mend(findings, nil, nil)
	}
	return len(handles) > 0
}
