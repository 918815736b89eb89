package catalog

import (
	"strings"

	"github.com/lockstep/lockstep/connect"
)

const (
	// maxSpellChecks bounds the work on a config of any size.
	maxSpellChecks = 50
	maxSpelledKey  = 200
	// A key may have one slip, and another if it has this many bytes.
	bytesForTwoSlips = 12
)

// meantKey returns the declared key that an unknown one is most likely a slip for, or "". It is none that props gives as well.
func meantKey(key string, declared connect.Settings, props map[string]string) (meant string) {
	if len(key) > maxSpelledKey {
		return ""
	}
	key = strings.ToLower(strings.TrimSpace(key))
	key = strings.ReplaceAll(key, "_", ".")
	most := 1
	if len(key) >= bytesForTwoSlips {
		most = 2
	}
	for _, s := range declared {
		if _, given := props[s.Key.Name]; given {
			continue
		}
		for most >= 0 && withinSlips(key, strings.ToLower(s.Key.Name), most) {
			meant, most = s.Key.Name, most-1
		}
	}
	return meant
}

// withinSlips reports whether that many bytes, added, dropped, replaced or swapped with the next, can turn a into b.
func withinSlips(a, b string, slips int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || slips == 0 {
		return len(a)+len(b) <= slips
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinSlips(a[1:], b, slips-1) || withinSlips(a, b[1:], slips-1) || withinSlips(a[1:], b[1:], slips-1) ||
		swapped && withinSlips(a[2:], b[2:], slips-1)
}
