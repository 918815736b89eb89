package mapping

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/javatext"
)

// ErrTimeRange is a [connect.LogicalTime] outside the day.
const ErrTimeRange = Error("Time values must use number of milliseconds greater than 0 and less than 86400000")

// Rescale returns the same decimal at another scale. It fails rather than
// round, or move the point by more than 1,000 places.
func Rescale(unscaled []byte, from, to int64) ([]byte, error) {
	if from == to {
		return unscaled, nil
	}
	if places := max(from-to, to-from); places <= 1000 {
		n, rest := decimal.Unscaled(unscaled), new(big.Int)
		factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(places), nil)
		if to > from {
			n.Mul(n, factor)
		} else {
			n.QuoRem(n, factor, rest)
		}
		if rest.Sign() == 0 {
			return decimal.AppendUnscaled(nil, n), nil
		}
	}
	return nil, Errorf("Decimal value has mismatching scale for given Decimal schema. Schema has scale %d, value has scale %d", to, from)
}

// Distinct gives each key its first place and its last value, as Java's maps do.
func Distinct(entries []connect.Entry) []connect.Entry {
	// With this few keys, comparing is faster than hashing.
	const few = 8
	if len(entries) <= few && !mayRepeat(entries) {
		return entries
	}
	places := make(map[string]int, len(entries))
	merged := entries[:0]
	for _, e := range entries {
		var id string
		if e.Key.Type() == connect.TypeString {
			id = "s" + e.Key.Text()
		} else {
			id = string(appendIdentity(nil, e.Key))
		}
		if i, ok := places[id]; ok {
			merged[i].Value = e.Value
			continue
		}
		places[id] = len(merged)
		merged = append(merged, e)
	}
	return merged
}

func mayRepeat(entries []connect.Entry) bool {
	for i, e := range entries {
		// Containers are left to the hash, since Equal takes quadratic time on maps.
		if slices.ContainsFunc(entries[:i], func(f connect.Entry) bool { return e.Key.Type() >= connect.TypeArray || e.Key.Equal(f.Key) }) {
			return true
		}
	}
	return false
}

// appendIdentity appends bytes that tell apart keys of any type.
func appendIdentity(dst []byte, v connect.Value) []byte {
	dst = append(dst, byte(v.Type()))
	var items []connect.Value
	switch v.Type() {
	case connect.TypeArray:
		items = v.Elems()
	case connect.TypeStruct:
		items = v.Fields()
	case connect.TypeMap:
		for _, e := range v.Entries() {
			items = append(items, e.Key, e.Value)
		}
	default:
		return strconv.AppendQuote(strconv.AppendInt(dst, v.Nanos(), 10), string(javatext.Append(nil, nil, v)))
	}
	for _, item := range items {
		dst = appendIdentity(dst, item)
	}
	return append(dst, ']')
}
