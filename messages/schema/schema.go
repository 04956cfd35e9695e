package schema

import (
	"slices"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// Column is a named, typed place in a row.
type Column struct {
	Name    string     `json:"name"`
	Type    codec.Type `json:"type"`
	NotNull bool       `json:"not_null,omitempty"`
	// Default is the SQL text of the value that a row gets if it leaves the column out: a number, a string in single
	// quotes, true, false, now(), current_date, uuid() or uuidv7().
	Default string `json:"default,omitempty"`
}

// Schema is an immutable list of columns: those of a batch of rows.
type Schema struct{ layout Layout }

// New returns the schema with these columns. As in a query's result, names
// may repeat and may be those of system columns; [Definition] is stricter.
func New(columns ...Column) (*Schema, error) {
	if len(columns) == 0 {
		return nil, fault.ErrInvalid.Errorf("a schema needs at least one column")
	}
	s := new(Schema)
	l := &s.layout
	l.Columns = slices.Clone(columns)
	l.Checks = make([]QuickCheck, len(columns))
	l.byName = make(map[string]int, len(columns))
	for i, c := range slices.Backward(columns) {
		if err := codec.Validate(c.Type); err != nil {
			return nil, fault.Locate(err, 0, c.Name)
		}
		l.Columns[i].Type = codec.Clone(c.Type)
		l.Checks[i] = checkFor(c.Type)
		l.HasDefaults = l.HasDefaults || c.Default != ""
		l.byName[codec.FoldName(c.Name)] = i
	}
	return s, nil
}

// Len returns the number of columns.
func (s *Schema) Len() int { return len(s.layout.Columns) }

// Column returns the i-th column. The Fields of its type are shared: do not change them.
func (s *Schema) Column(i int) Column { return s.layout.Columns[i] }

// Columns returns a copy of the columns.
func (s *Schema) Columns() []Column {
	columns := slices.Clone(s.layout.Columns)
	for i := range columns {
		columns[i].Type = codec.Clone(columns[i].Type)
	}
	return columns
}

// Index returns the position of the first column with this name, in any ASCII case, or -1.
func (s *Schema) Index(name string) int { return s.layout.index(name) }

// Equal reports whether two schemas have the same columns in the same order.
func (s *Schema) Equal(other *Schema) bool {
	return s == other || slices.EqualFunc(s.layout.Columns, other.layout.Columns, func(a, b Column) bool {
		return codec.FoldName(a.Name) == codec.FoldName(b.Name) && a.NotNull == b.NotNull && a.Type.Equal(b.Type)
	})
}
