package catalog

import "github.com/lockstep/lockstep/connect"

// Effect is what becomes of a record that a sink is given a second time.
type Effect string

// The effects.
const (
	// Rewrites replaces the record's row.
	Rewrites Effect = "rewrites"
	// Fills writes only the records that the destination lacks.
	Fills Effect = "fills"
	// Doubles adds another row.
	Doubles Effect = "doubles"
)

// Effect returns that of a sink.
func (d *Definition) Effect() Effect {
	plugin, says := d.Connector.(connect.Overwriter)
	switch exact := d.Strategy.Guarantee == connect.ExactlyOnce; {
	case says && plugin.Overwrites(d.Guarantee):
		return Rewrites
	case exact && (d.Strategy.Protocol == connect.Reconcile || d.Strategy.Protocol == connect.Repeatable):
		return Fills
	}
	return Doubles
}

// Manner differs between two configs of a sink if one may not recognise the rows that the other has stored.
func (d *Definition) Manner() string {
	if d.Strategy.Keyed {
		return string(d.Effect()) + " by key"
	}
	return string(d.Effect())
}
