package infer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Pins are the types that a config chooses for columns, in place of inferred ones.
type Pins[T ~string] map[string]T

// ParsePins reads a list such as "price:NUMERIC, user.id:STRING". A type is one of the choices, in any letter case.
func ParsePins[T ~string](list string, choices ...T) (Pins[T], error) {
	pins := make(Pins[T])
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		colon := strings.LastIndexByte(pair, ':')
		column, typ := strings.TrimSpace(pair[:max(colon, 0)]), strings.TrimSpace(pair[colon+1:])
		choice := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(string(choice), typ) })
		switch {
		case column == "":
			return nil, errors.New("each entry must have the form column:TYPE")
		case choice < 0:
			return nil, fmt.Errorf("the type of %s must be one of %v", column, choices)
		case pins.Of(column) != "":
			return nil, fmt.Errorf("column %s is listed twice", column)
		}
		pins[strings.ToLower(column)] = choices[choice]
	}
	return pins, nil
}

// Of returns the type of a column, whose name may have any letter case, or "".
func (p Pins[T]) Of(column string) T { return p[strings.ToLower(column)] }
