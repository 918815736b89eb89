//go:build e2e

package differential

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	// envRounds sets the number of rounds, each of which has a seed of its own.
	envRounds         = "LOCKSTEP_DIFFERENTIAL_ROUNDS"
	scenariosPerRound = 5000
	// debeziumScenarios come on top, for its transforms beside ExtractNewRecordState.
	debeziumScenarios = 900
	shownDifferences  = 12
)

func generate(seed uint64) []scenario {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), maxEntries: 3}
	var scenarios []scenario
	for range scenariosPerRound {
		scenarios = append(scenarios, pick(g, g.transforms, g.transforms, g.transforms, g.transforms, g.dates, g.changeEvents, g.converters, g.converters)())
	}
	for range debeziumScenarios {
		scenarios = append(scenarios, g.debeziumsOthers())
	}
	return scenarios
}

// verdict is the outcome of comparing some scenarios.
type verdict struct {
	records      int
	undocumented []*difference
	// excused counts the records that differ as the docs say.
	excused int
	// agreed counts, by class, the records that a plugin took without an error and with the same result as Java's.
	agreed map[string]int
}

// judge runs our plugins with the keys set that stand for Java's defaults, after sabotage has had its way with a copy of each scenario.
func judge(t *testing.T, scenarios []scenario, java [][]trace, sabotage func(*scenario) bool) verdict {
	v := verdict{agreed: make(map[string]int)}
	for i := range scenarios {
		s, ours := &scenarios[i], withJavasDefaults(scenarios[i], changedDefaults...)
		if sabotage != nil && !sabotage(&ours) {
			continue
		}
		p := newPipeline(&ours)
		for j := range s.Inputs {
			v.records++
			trace := p.trace(t.Context(), &s.Inputs[j])
			if d := compare(s, &s.Inputs[j], java[i][j], trace); d == nil {
				v.countAgreement(s, trace)
			} else if slices.ContainsFunc(known, d.is) {
				v.excused++
			} else {
				v.undocumented = append(v.undocumented, d)
			}
		}
	}
	return v
}

func (v *verdict) countAgreement(s *scenario, states trace) {
	for i, state := range states {
		switch {
		case state.Text == failed || state.Text == refused:
		case i == 0:
			v.agreed[s.Value.Class]++
		case i > len(s.Steps):
			v.agreed[s.Encoder.Class]++
		default:
			if v.agreed[s.Steps[i-1].Transform.Class]++; s.Steps[i-1].Predicate != nil {
				v.agreed[s.Steps[i-1].Predicate.Class]++
			}
		}
	}
}

func TestOurPluginsAgreeWithJavas(t *testing.T) {
	rounds := uint64(1)
	if text := os.Getenv(envRounds); text != "" {
		var err error
		rounds, err = strconv.ParseUint(text, 10, 32)
		must(t, err)
	}
	for seed := range rounds {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			scenarios := generate(seed)
			java := runJava(t, scenarios)
			v := judge(t, scenarios, java, nil)
			t.Logf("%d records: %d differ as documented, and %d otherwise", v.records, v.excused, len(v.undocumented))
			for _, d := range v.undocumented[:min(len(v.undocumented), shownDifferences)] {
				t.Error(d)
			}
			if seed == 0 {
				checkCoverage(t, v)
				t.Run("changed defaults", func(t *testing.T) { checkDefaults(t, scenarios) })
				t.Run("sabotage is noticed", func(t *testing.T) { checkSabotage(t, scenarios, java) })
			}
		})
	}
}

// checkCoverage keeps the generators honest: agreeing on errors alone proves little.
func checkCoverage(t *testing.T, v verdict) {
	if v.excused > v.records/12 {
		t.Error("more than one record in twelve is excused")
	}
	for class := range constructors {
		if isJavas := strings.HasPrefix(class, apache) || strings.HasPrefix(class, "io.debezium."); isJavas && v.agreed[class] < 30 {
			t.Errorf("%s took only %d records", class, v.agreed[class])
		}
	}
}

// checkSabotage has our side alone misread one key of one plugin.
func checkSabotage(t *testing.T, scenarios []scenario, java [][]trace) {
	for _, c := range []struct{ name, key, value string }{
		{"Cast", "replace.null.with.default", "false"},
		{"ExtractField", "field.syntax.version", "V1"},
		{"Flatten", "delimiter", "."},
		{"HeaderFrom", "operation", "copy"},
		{"InsertField", "static.value", "other"},
		{"MaskField", "replacement", "300"},
		{"ReplaceField", "exclude", ""},
		{"SetSchemaMetadata", "schema.version", "1"},
		{"TimestampConverter", "unix.precision", "milliseconds"},
		{"ExtractNewRecordState", "delete.tombstone.handling.mode", "tombstone"},
		{"ByLogicalTableRouter", "key.field.name", "__dbz__sourceIdentifier"},
		{"EventRouter", "table.json.payload.null.behavior", "ignore"},
		{"HeaderToValue", "operation", "copy"},
		{"TimezoneConverter", "converted.timezone", "+01:00"},
		{"UnwrapFromEnvelope", "delete.handling.mode", "none"},
		{"JsonConverter", "decimal.format", "BASE64"},
	} {
		v := judge(t, scenarios, java, func(s *scenario) (changed bool) {
			misread := func(p plugin) plugin {
				if p.name() == c.name {
					p.Config, changed = maps.Clone(p.Config), true
					p.Config[c.key] = c.value
				}
				return p
			}
			s.Steps = each(s.Steps, func(next step) step { return step{misread(next.Transform), next.Predicate, next.Negate} })
			if s.Encoder != nil {
				s.Encoder = new(misread(*s.Encoder))
			}
			return changed
		})
		if len(v.undocumented) == 0 {
			t.Errorf("%s with %s=%s passes for Java's", c.name, c.key, c.value)
		}
	}
}
