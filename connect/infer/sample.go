package infer

import (
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// MaxMembers is how many names a sample keeps. No destination has more columns.
const MaxMembers = 10_000

// Sample describes the values that were added to it. The zero Sample has none. It keeps no record's memory.
type Sample struct {
	Kind Kind
	// Count is how many values were not null, and Objects how many were objects.
	Count, Objects int
	HasNull        bool
	// HasEmpty says that an empty array or object was left out of Kind.
	HasEmpty bool
	Numbers  Numbers

	// Members has the fields of the objects, in the order in which they first came.
	Members []*Member
	byName  map[string]*Member
	// Elem has the elements of the arrays, and is nil if there were none.
	Elem *Sample
}

// Member is the values that objects had under one name, in any letter case.
type Member struct {
	Name string
	// Field is the name before it was renamed, as the first value that was not empty had it.
	Field string
	// Shared says that a later such value had another, so that the sample may be of two different fields.
	Shared bool
	Sample
}

func (m *Member) add(field string, v connect.Value, rename func(string) string) {
	switch {
	case field == m.Field || IsEmpty(v):
	case m.Kind == Nothing:
		m.name(field, rename)
	default:
		m.Shared = true
	}
	m.AddField(v, rename)
}

func (m *Member) name(field string, rename func(string) string) {
	m.Field = strings.Clone(field)
	m.Name = renamed(m.Field, rename)
}

func renamed(field string, rename func(string) string) string {
	if rename == nil {
		return field
	}
	return rename(field)
}

// Numbers says what a type needs to hold every number of a sample exactly.
type Numbers struct {
	// WholeDigits and Scale are the most digits before the point, and after it.
	WholeDigits, Scale int64
	// NotInteger says that one is no integer of 64 bits, and NotFinite that one is NaN or an infinity.
	NotInteger, NotFinite bool
	// Wide says that one is neither an integer of 64 bits nor a float, so that a JSON column would round it.
	Wide bool
}

// Fit reports whether a decimal type with these digits before and after the point holds them all.
func (n Numbers) Fit(wholeDigits, scale int64) bool {
	return !n.NotFinite && n.WholeDigits <= wholeDigits && n.Scale <= scale
}

func (n *Numbers) add(v connect.Value) {
	number, err := logical.Number(nil, v)
	if err != nil {
		n.NotInteger, n.NotFinite = true, true
		return
	}
	_, isInteger := number.Int()
	_, isLong := v.Digits()
	n.WholeDigits, n.Scale = max(n.WholeDigits, number.WholeDigits()), max(n.Scale, number.Scale())
	n.NotInteger, n.Wide = n.NotInteger || !isInteger, n.Wide || isLong && !isInteger
}

// Add adds a value. If rename is not nil, it gives the name under which an object's field is kept.
func (s *Sample) Add(v connect.Value, rename func(string) string) {
	kind := KindOf(v)
	switch {
	case kind == Nothing:
		s.HasNull = true
		return
	case s.Kind == Nothing:
		s.Kind = kind
	case s.Kind != kind:
		s.Kind = Mixed
	}
	s.Count++
	switch kind {
	case Number:
		s.Numbers.add(v)
	case Object:
		s.Objects++
		for _, entry := range v.Entries() {
			if member := s.member(entry.Key.Text(), rename); member != nil {
				member.add(entry.Key.Text(), entry.Value, rename)
			}
		}
	case Array:
		for _, elem := range v.Elems() {
			if s.Elem == nil {
				s.Elem = new(Sample)
			}
			s.Elem.Add(elem, rename) // An empty element still takes a place in its array.
		}
	default:
	}
}

// AddField is [Sample.Add] for the value of a field, which decides nothing if it [IsEmpty].
func (s *Sample) AddField(v connect.Value, rename func(string) string) {
	if v.IsNull() || !IsEmpty(v) {
		s.Add(v, rename)
		return
	}
	s.Count++
	s.HasEmpty = true
}

// Member returns the one of a name, in any letter case, or nil.
func (s *Sample) Member(name string) *Member { return s.byName[strings.ToLower(name)] }

func (s *Sample) member(field string, rename func(string) string) *Member {
	member := s.Member(renamed(field, rename))
	if member != nil || len(s.Members) == MaxMembers {
		return member
	}
	if s.byName == nil {
		s.byName = make(map[string]*Member)
	}
	member = new(Member)
	member.name(field, rename)
	s.Members, s.byName[strings.ToLower(member.Name)] = append(s.Members, member), member
	return member
}
