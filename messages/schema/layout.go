package schema

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/suggest"
)

// Layout is the part of a [Schema] that package rows reads for each row. It is a type of its own so
// that users, who are given schemas, cannot reach it. Its slices must not be changed.
type Layout struct {
	Columns []Column
	Checks  []QuickCheck // for each column
	// HasDefaults is set if any column has a default.
	HasDefaults bool

	// Cache holds what has been worked out for this schema, such as its mapping to each Go type.
	Cache sync.Map
	// LastEncoder and LastDecoder hold the mappings last used, which spares a small batch the look in Cache.
	LastEncoder, LastDecoder atomic.Value

	byName map[string]int // the first column with each folded name
}

// LayoutOf returns a schema's layout.
func LayoutOf(s *Schema) *Layout { return &s.layout }

// RepeatsNames reports whether two columns have one name, as they may in a query's result.
func (l *Layout) RepeatsNames() bool { return len(l.byName) != len(l.Columns) }

func (l *Layout) index(name string) int {
	if i, ok := l.byName[codec.FoldName(name)]; ok {
		return i
	}
	return -1
}

// QuickCheck is a quick way to pass most cells of the common types. If it is above 0, it is a width,
// and any cell of that width is good.
type QuickCheck int

// The quick checks that are not widths.
const (
	FullCheck QuickCheck = 0  // there is no quick way
	TextCheck QuickCheck = -1 // any ASCII text is good
)

func checkFor(t codec.Type) QuickCheck {
	switch t.Kind {
	case codec.KindInteger, codec.KindBigInt, codec.KindUBigInt, codec.KindHugeInt,
		codec.KindFloat, codec.KindDouble, codec.KindUUID, codec.KindBytes, codec.KindInterval:
		return QuickCheck(t.Width())
	case codec.KindText:
		return TextCheck
	}
	return FullCheck
}

// Labels are what a schema's columns are called where names must differ: a repeated
// name takes the first suffix that makes it unique, as in a, a_1.
type Labels struct {
	Names []string
	JSON  []string // each name as a JSON string and a colon
}

type labelsKey struct{}

// Labels returns what the columns are called in a Row, in JSON and in Arrow.
func (l *Layout) Labels() *Labels {
	if cached, ok := l.Cache.Load(labelsKey{}); ok {
		return cached.(*Labels)
	}
	labels := &Labels{}
	suffixed := map[string]bool{}
	for i, c := range l.Columns {
		name := c.Name
		if l.index(name) != i {
			for n := 1; l.index(name) >= 0 || suffixed[codec.FoldName(name)]; n++ {
				name = c.Name + "_" + strconv.Itoa(n)
			}
			suffixed[codec.FoldName(name)] = true
		}
		labels.Names = append(labels.Names, name)
		labels.JSON = append(labels.JSON, string(codec.AppendJSONString(nil, name))+":")
	}
	l.Cache.Store(labelsKey{}, labels)
	return labels
}

// Find returns the position of the column with this label, or -1.
func (l *Layout) Find(name string) int {
	if i := l.index(name); i >= 0 || !l.RepeatsNames() {
		return i
	}
	return slices.IndexFunc(l.Labels().Names, func(label string) bool { return codec.SameName(label, name) })
}

// UnknownColumn returns the refusal of a name that no column has.
func (l *Layout) UnknownColumn(name string) *fault.Error {
	name = strings.Clone(name[:min(len(name), codec.MaxNameBytes)]) // it may share the caller's bytes
	if isReserved(name) {
		return fault.Locate(reservedError("column", name), 0, name)
	}
	if name == "" {
		return fault.ErrInvalid.Errorf("there is no column with an empty name")
	}
	hint := suggest.Hint(name, l.Labels().Names)
	return fault.Locate(fault.ErrInvalid.Errorf("there is no such column%s", hint), 0, name)
}

// ErrMissing returns the refusal of a row that leaves out a NOT NULL column.
func ErrMissing() error { return fault.ErrInvalid.Errorf("the column is NOT NULL and is missing") }

// Match returns, for each column, its position among names, or -1 if it is left out.
// The error names a column but no row.
func (l *Layout) Match(names []string) ([]int, *fault.Error) {
	sources := slices.Repeat([]int{-1}, len(l.Columns))
	for source, name := range names {
		i := l.Find(name)
		if i < 0 {
			return nil, l.UnknownColumn(name)
		}
		if sources[i] >= 0 {
			return nil, fault.Locate(codec.ErrTwice(), 0, l.Columns[i].Name)
		}
		sources[i] = source
	}
	for i, source := range sources {
		if source < 0 && Required(l.Columns[i]) {
			return nil, fault.Locate(ErrMissing(), 0, l.Columns[i].Name)
		}
	}
	return sources, nil
}
