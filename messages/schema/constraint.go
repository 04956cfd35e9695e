package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/suggest"
)

// MaxConstraints is how many constraints a relation can have.
const MaxConstraints = 1000

// ErrUniqueAttributes refuses a unique constraint or index where rows are merged from observations as they are read.
var ErrUniqueAttributes = fault.ErrUnsupported.Errorf("UNIQUE is not supported on an attribute table")

// MaxCheckBytes is the longest that a check's text can be.
const MaxCheckBytes = 64 << 10

// Constraint is a rule that a relation's rows obey. Exactly one of Unique and Check is set.
type Constraint struct {
	// Name is made up if it is empty. No two of a relation's constraints have the same.
	Name string `json:"name"`
	// Unique names columns whose values no two rows share. A row with a NULL among them is like no other.
	Unique []string `json:"unique,omitempty"`
	// Check is an SQL expression that is not false for any row.
	Check string `json:"check,omitempty"`
}

// sameRule reports whether two constraints ask the same of rows, whatever their names.
func (c Constraint) sameRule(other Constraint) bool {
	lacking := func(name string) bool {
		return !slices.ContainsFunc(other.Unique, func(n string) bool { return codec.SameName(n, name) })
	}
	return c.Check == other.Check && len(c.Unique) == len(other.Unique) && !slices.ContainsFunc(c.Unique, lacking)
}

// MissingConstraints returns those of a definition's constraints whose rules a stored relation does not have.
func MissingConstraints(d, stored Definition) []Constraint {
	return slices.DeleteFunc(slices.Clone(d.Constraints), func(c Constraint) bool {
		return slices.ContainsFunc(stored.Constraints, c.sameRule)
	})
}

// checkedConstraints returns the constraints, each with a name, and with its columns spelled as the schema has them.
func (d Definition) checkedConstraints(s *Schema) ([]Constraint, error) {
	if len(d.Constraints) > MaxConstraints {
		return nil, fault.ErrTooLarge.Errorf("there are %d constraints, and the limit is %d",
			len(d.Constraints), MaxConstraints)
	}
	checked := slices.Clone(d.Constraints)
	taken := map[string]bool{}
	for i, c := range checked {
		if (len(c.Unique) == 0) == (strings.TrimSpace(c.Check) == "") {
			return nil, fault.ErrInvalid.Errorf("a constraint has either unique columns or a check")
		}
		if len(c.Unique) > 0 && d.Kind == AttributeTable {
			return nil, ErrUniqueAttributes
		}
		if c.Check != "" && d.Kind == AttributeTable {
			return nil, fault.ErrUnsupported.Errorf("CHECK is not supported on an attribute table")
		}
		if len(c.Check) > MaxCheckBytes {
			return nil, fault.ErrTooLarge.Errorf("a check has %d bytes, and the limit is %d",
				len(c.Check), MaxCheckBytes)
		}
		var err error
		if checked[i].Unique, err = uniqueColumns(c.Unique, s); err != nil {
			return nil, err
		}
		if c.Name == "" {
			continue
		}
		if err := codec.CheckName("constraint", c.Name); err != nil {
			return nil, err
		}
		if taken[codec.FoldName(c.Name)] {
			return nil, fault.ErrExists.Errorf("%q already has a constraint named %q", d.Name, c.Name)
		}
		taken[codec.FoldName(c.Name)] = true
	}
	for i, c := range checked {
		if c.Name == "" {
			checked[i].Name = c.freeName(d.Name, taken)
			taken[codec.FoldName(checked[i].Name)] = true
		}
	}
	return checked, nil
}

// freeName makes up a name such as users_email_key or users_check2.
func (c Constraint) freeName(relation string, taken map[string]bool) string {
	const roomForSuffix = 16
	stem := strings.Join(append([]string{relation}, c.Unique...), "_")
	stem = strings.ToValidUTF8(stem[:min(len(stem), codec.MaxNameBytes-roomForSuffix)], "")
	if len(c.Unique) > 0 {
		stem += "_key"
	} else {
		stem += "_check"
	}
	name := stem
	for n := 2; taken[codec.FoldName(name)]; n++ {
		name = stem + strconv.Itoa(n)
	}
	return name
}

func uniqueColumns(names []string, s *Schema) ([]string, error) {
	var spelled []string
	for _, name := range names {
		i := s.Index(name)
		if i < 0 {
			hint := suggest.Hint(name, s.layout.Labels().Names)
			return nil, fault.ErrInvalid.Errorf("unique column %q is not among the columns%s", name, hint)
		}
		c := s.Column(i)
		if slices.Contains(spelled, c.Name) {
			return nil, fault.ErrInvalid.Errorf("unique column %q is named twice", name)
		}
		if !EqualAsBytes(c.Type) {
			return nil, fault.ErrUnsupported.Errorf("UNIQUE is not supported on column %q, which is %s", name, c.Type)
		}
		spelled = append(spelled, c.Name)
	}
	return spelled, nil
}

// EqualAsBytes reports whether equal values of a type always have equal cells.
func EqualAsBytes(t codec.Type) bool {
	switch t.Kind {
	case codec.KindFloat, codec.KindDouble, codec.KindInterval, codec.KindJSON:
		return false
	}
	return len(t.Fields) == 0
}
