package audit

import (
	"fmt"
	"slices"
	"testing"
)

func TestRepairs(t *testing.T) {
	for script, want := range map[string]string{
		"replace a=1; replace a=2; row a=2":  "[] []",
		"replace a=1; replace a=2; row a=1":  "[1] []",
		"replace a=1; delete; row a=1":       "[1] []",
		"replace a=1; replace! a=2":          "[0 1] []",
		"replace! a=1":                       "[0] []",
		"replace! a=1; replace? a=2":         "[] []",
		"replace! a=1; replace a=2; row a=2": "[] []",
		// A later record that has no row today may have had one, unless an earlier record accounts for the row.
		"replace a=1; refused; row a=2":              "[] [], 1 impossible",
		"replace a=1; dropped; row a=2":              "[] [], 1 impossible",
		"replace! a=1; unreadable; row a=2":          "[] [], 1 impossible",
		"delete; refused; row a=2":                   "[] [], 1 impossible",
		"replace a=1; tombstone":                     "[] [], 1 impossible",
		"replace a=1; unreadable":                    "[] [], 1 impossible",
		"merge a=1; refused; merge b=1; row a=2 b=1": "[] [], 1 impossible",
		"replace a=1; refused":                       "[0] []",
		"refused; replace a=1; row a=2":              "[1] []",
		"replace a=0; replace a=1; refused; row a=0": "[1] []",
		"replace! a=1; replace? a=2; replace! a=3":   "[] []",
		// A row that several records make needs the last to set each field.
		"merge a=1; merge a=2; merge b=1; merge c=1; merge c=2":                "[1 2 4] []",
		"merge! a=1; merge b=2; row b=2":                                       "[0 1] []",
		"merge a=1; delete; merge b=1; row a=1 b=1":                            "[1 2] []",
		"replace a=1 b=1; replace a=2 b=2; replace a=~x b=3; replace a=~x b=4": "[1 3] []",
		"replace a=1; truncate; row a=1":                                       "[] [], 1 impossible",
		"insert a=1; row a=2":                                                  "[] [], 1 impossible",
		"replace a=1 @0; replace a=2 @1":                                       "[] [], 1 impossible",

		"append a=1":                         "[0] []",
		"append! a=1":                        "[0] []",
		"append! a=1; row a=1 +0":            "[] []",
		"append! a=1; row a=2 +0":            "[] []",
		"append a=1; row a=1 +0; row a=1 +0": "[] [], 1 impossible",
		"append a=1; row a=2 +0":             "[] [], 1 impossible",
		"append a=1; row a=1 +0 &p; row a=1 +0 &q; row a=2 +0 &r": "[] [p r]",
		"append a=1; row a=2 +0 &p; row a=3 +0 &q":                "[0] [p q]",
		"append a=1; row a=1 +0 &p; row a=1 +0":                   "[] [], 1 impossible",
		"append a=1 alike; append a=1 alike; row a=1 alike":       "[1] []",
		"append a=1; row a=2 +0 &p; row a=1 alike":                "[0] [p]",
		"append a=1 alike; row a=2 alike":                         "[] [], 1 unsure",
	} {
		repair := judge(t, script).Repair
		records, _ := repair.Records(false)
		var offsets []int64
		for _, some := range records {
			offsets = append(offsets, some...)
		}
		got := fmt.Sprint(slices.Sorted(slices.Values(offsets)), slices.Sorted(slices.Values(repair.handles)))
		if repair.Impossible > 0 {
			got += fmt.Sprintf(", %d impossible", repair.Impossible)
		}
		if repair.Unsure > 0 {
			got += fmt.Sprintf(", %d unsure", repair.Unsure)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}
