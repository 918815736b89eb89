package expression

import (
	"slices"
	"strings"
	"testing"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// A new version of CEL may bring functions, which validation would refuse.
func TestEachFunctionHasAPrice(t *testing.T) {
	env, err := environment()
	if err != nil {
		t.Fatal(err)
	}
	others := []string{
		overloads.Matches, operators.LogicalAnd, operators.LogicalOr, operators.Conditional, operators.Index, operators.OptIndex, operators.OptSelect,
		operators.OldIn, overloads.DeprecatedIn, "__not_strictly_false__", "cel.@block",
	}
	for name := range env.Functions() {
		_, priced := prices[name]
		if !priced && !slices.Contains(others, name) && !strings.HasPrefix(name, "json.") && !strings.HasPrefix(name, "yaml.") {
			t.Errorf("%s has no price", name)
		}
	}
}
