package schema

import (
	"reflect"
	"slices"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// DefinitionOf returns the relation whose rows are the struct T. Package messages describes the tags.
func DefinitionOf[T any](name string) (Definition, error) {
	rt := reflect.TypeFor[T]()
	if codec.IsDynamicRow(rt) {
		return Definition{}, fault.ErrInvalid.Errorf(
			"%s does not say what its columns are: use a struct, or write a Definition", rt)
	}
	fields, err := codec.RecordOf(rt)
	if err != nil {
		return Definition{}, err
	}
	d := Definition{Name: name}
	for _, f := range fields {
		t, err := f.ColumnType(codec.Pointee(rt))
		if err != nil {
			return Definition{}, err
		}
		nullable := f.Null || f.Indirect || codec.CanBeNull(f.GoType)
		column := Column{Name: f.Name, Type: t, NotNull: f.NotNull || !nullable, Default: f.Default}
		d.Columns = append(d.Columns, column)
		if f.Unique {
			d.addUnique(f.UniqueName, f.Name)
		}
		if f.Key {
			d.Key = append(d.Key, f.Name)
		}
		if f.Identity {
			d.Identity = append(d.Identity, f.Name)
		}
		if f.Primary {
			d.Kind = Table
			d.PrimaryKey = append(d.PrimaryKey, f.Name)
		}
		if f.Axis && d.Axis != "" {
			return d, fault.ErrInvalid.Errorf("both %s and %s are tagged axis, and there is only one", d.Axis, f.Name)
		}
		if f.Axis {
			d.Kind = AttributeTable
			d.Axis = f.Name
		}
	}
	if d.Axis != "" {
		for i, f := range fields {
			d.Columns[i].NotNull = f.NotNull // an attribute is nullable, whatever its Go type
		}
	}
	return d.Checked()
}

// addUnique adds a column to the constraint with a name, or gives it one of its own.
func (d *Definition) addUnique(constraint, column string) {
	i := slices.IndexFunc(d.Constraints, func(c Constraint) bool { return c.Name == constraint })
	if i < 0 || constraint == "" {
		i = len(d.Constraints)
		d.Constraints = append(d.Constraints, Constraint{Name: constraint})
	}
	d.Constraints[i].Unique = append(d.Constraints[i].Unique, column)
}

// ColumnsOf returns the names of the columns that the fields of the struct T map to,
// which may be system columns. It returns nil for [codec.Row], which takes any.
func ColumnsOf[T any]() ([]string, error) {
	rt := reflect.TypeFor[T]()
	if codec.IsDynamicRow(rt) {
		return nil, nil
	}
	fields, err := codec.RecordOf(rt)
	if err != nil {
		return nil, err
	}
	return codec.FieldNames(fields), nil
}

// CheckFields returns nil if each field of the struct T has a column in a relation, and can
// hold at least some of that column's values. A [codec.Row] suits any relation.
func CheckFields[T any](stored Definition) error {
	rt := reflect.TypeFor[T]()
	if codec.IsDynamicRow(rt) {
		return nil
	}
	fields, err := codec.RecordOf(rt)
	for _, f := range fields {
		i := slices.IndexFunc(stored.Columns, func(c Column) bool { return codec.SameName(c.Name, f.Name) })
		if i < 0 {
			return fault.ErrInvalid.Errorf("%s has a field for the column %q, which %q lacks", rt, f.Name, stored.Name)
		}
		if t := stored.Columns[i].Type; !codec.MayFill(&t, f.GoType) {
			return fault.ErrInvalid.Errorf("column %q of %q is %s, which the field %s, a Go %s, cannot hold",
				f.Name, stored.Name, t, f.GoName, f.GoType)
		}
	}
	return err
}
