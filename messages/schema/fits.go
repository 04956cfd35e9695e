package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// Fits returns nil if a program that declares d can use the stored relation: they
// are the same, except that the stored one may have further constraints, and further columns that are nullable or
// have a default.
func (d Definition) Fits(stored Definition) error {
	d, err := d.Checked()
	if err != nil {
		return err
	}
	if err := SameKeys(d, stored); err != nil {
		return err
	}
	declared := make(map[string]Column, len(d.Columns))
	for _, c := range d.Columns {
		declared[codec.FoldName(c.Name)] = c
	}
	for _, have := range stored.Columns {
		want, ok := declared[codec.FoldName(have.Name)]
		delete(declared, codec.FoldName(have.Name))
		switch {
		case !ok && Required(have):
			return fault.ErrInvalid.Errorf("%s %q has the NOT NULL column %q, which is not declared",
				stored.Kind, stored.Name, have.Name)
		case ok && !want.Type.Equal(have.Type):
			return fault.ErrInvalid.Errorf("column %q of %q is %s, but is declared as %s",
				have.Name, stored.Name, have.Type, want.Type)
		case want.Default != "" && have.Default == "":
			return fault.ErrInvalid.Errorf("column %q of %q has no default, but is declared with %s: migrate it first",
				have.Name, stored.Name, want.Default)
		}
	}
	for _, c := range d.Columns {
		if _, missing := declared[codec.FoldName(c.Name)]; missing {
			return fault.ErrInvalid.Errorf("%s %q has no column %q: migrate it first", stored.Kind, stored.Name, c.Name)
		}
	}
	if missing := MissingConstraints(d, stored); len(missing) > 0 {
		return fault.ErrInvalid.Errorf("%s %q lacks the constraint %q: migrate it first",
			stored.Kind, stored.Name, missing[0].Name)
	}
	return nil
}

// SameKeys returns nil if d has the kind, identity and routing key of the stored
// relation, which are fixed for its life.
func SameKeys(d, stored Definition) error {
	same := func(a, b []string) bool {
		return slices.EqualFunc(a, b, func(x, y string) bool { return codec.FoldName(x) == codec.FoldName(y) })
	}
	list := func(names []string) string {
		if len(names) == 0 {
			return "none"
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	switch {
	case cmp.Or(d.Kind, Stream) != stored.Kind:
		return fault.ErrInvalid.Errorf("%q is of the kind %s, not %s", stored.Name, stored.Kind, cmp.Or(d.Kind, Stream))
	case stored.Kind == Table && !same(d.PrimaryKey, stored.PrimaryKey):
		return fault.ErrInvalid.Errorf("the primary key of %q is %s and cannot become %s",
			stored.Name, list(stored.PrimaryKey), list(d.PrimaryKey))
	case codec.FoldName(d.Axis) != codec.FoldName(stored.Axis):
		return fault.ErrInvalid.Errorf("the axis of %q is %q and cannot become %q", stored.Name, stored.Axis, d.Axis)
	case !same(d.Identity, stored.Identity):
		return fault.ErrInvalid.Errorf(
			"the identity of %q is %s and cannot become %s: it is fixed for the stream's life",
			stored.Name, list(stored.Identity), list(d.Identity))
	case !same(d.RoutingKey(), stored.RoutingKey()):
		return fault.ErrInvalid.Errorf("the key of %q is %s and cannot become %s: it is fixed for the relation's life",
			stored.Name, list(stored.RoutingKey()), list(d.RoutingKey()))
	}
	for _, name := range stored.Identity {
		named := func(c Column) bool { return codec.FoldName(c.Name) == codec.FoldName(name) }
		want := slices.IndexFunc(d.Columns, named)
		have := slices.IndexFunc(stored.Columns, named)
		if want >= 0 && !d.Columns[want].Type.Equal(stored.Columns[have].Type) {
			return fault.ErrInvalid.Errorf(
				"identity column %q of %q is %s and cannot become %s: the identity is fixed for the stream's life",
				name, stored.Name, stored.Columns[have].Type, d.Columns[want].Type)
		}
	}
	return nil
}
