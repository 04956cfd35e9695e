package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/suggest"
)

// RelationKind says what a relation holds.
type RelationKind string

// The kinds of relation that can be created from a [Definition]. Package messages says what each holds.
const (
	Stream         RelationKind = "stream"
	Table          RelationKind = "table"
	AttributeTable RelationKind = "attribute table"
)

// Definition is what a relation is created from.
type Definition struct {
	Name    string       `json:"name"`
	Kind    RelationKind `json:"kind"` // [Stream] if empty
	Columns []Column     `json:"columns"`

	// Key names the columns by which changes are routed. If it is empty, the
	// identity or the primary key is the routing key. Key columns are implicitly NOT NULL.
	Key []string `json:"key,omitempty"`

	// Identity names the columns from which _leat_id is computed, in order. They
	// must be declared NOT NULL. It is fixed for the relation's life.
	Identity []string `json:"identity,omitempty"`

	// PrimaryKey names the columns of a table's primary key, and Axis the column of an
	// attribute table's axis. They are implicitly NOT NULL.
	PrimaryKey []string `json:"primary_key,omitempty"`
	Axis       string   `json:"axis,omitempty"`

	// Constraints hold for every row that is written.
	Constraints []Constraint `json:"constraints,omitempty"`
}

// RowKey returns the columns that tell a relation's current rows apart. A stream has none, and a table
// need not.
func (d Definition) RowKey() []string {
	if d.Axis != "" {
		return append(slices.Clone(d.Key), d.Axis)
	}
	return d.PrimaryKey
}

// RoutingKey returns the columns by which changes are routed, if there are any.
func (d Definition) RoutingKey() []string {
	if len(d.Key) > 0 {
		return d.Key
	}
	if len(d.PrimaryKey) > 0 {
		return d.PrimaryKey
	}
	return d.Identity
}

// Checked returns a copy of the definition as a store records it, or why it is refused.
func (d Definition) Checked() (Definition, error) {
	if err := codec.CheckName("relation", d.Name); err != nil {
		return d, err
	}
	if isReserved(d.Name) {
		return d, reservedError("relation", d.Name)
	}
	d.Kind = cmp.Or(d.Kind, Stream)
	if err := d.checkKind(); err != nil {
		return d, err
	}
	s, err := storableSchema(d.Columns)
	if err != nil {
		return d, err
	}
	d.Columns = s.Columns()
	if d.Identity, err = keyColumns("identity", d.Identity, s); err != nil {
		return d, err
	}
	for _, name := range d.Identity {
		if !s.Column(s.Index(name)).NotNull {
			return d, fault.ErrInvalid.Errorf("identity column %q must be declared NOT NULL", name)
		}
	}
	if d.Key, err = keyColumns("key", d.Key, s); err != nil {
		return d, err
	}
	if d.PrimaryKey, err = keyColumns("primary key", d.PrimaryKey, s); err != nil {
		return d, err
	}
	if d.Kind == AttributeTable {
		if err := d.checkAttributes(s); err != nil {
			return d, err
		}
	}
	for _, name := range slices.Concat(d.Key, d.RowKey()) {
		d.Columns[s.Index(name)].NotNull = true
	}
	if err := d.checkDefaults(); err != nil {
		return d, err
	}
	d.Constraints, err = d.checkedConstraints(s)
	return d, err
}

func (d Definition) checkKind() error {
	switch {
	case d.Kind != Stream && d.Kind != Table && d.Kind != AttributeTable:
		return fault.ErrUnsupported.Errorf("relations of kind %q are not supported", d.Kind)
	case d.Kind != Stream && len(d.Identity) > 0:
		return fault.ErrInvalid.Errorf("only a stream has an identity")
	case d.Kind != Table && len(d.PrimaryKey) > 0:
		return fault.ErrInvalid.Errorf("only a table has a primary key")
	case (d.Kind == AttributeTable) != (d.Axis != ""), d.Kind == AttributeTable && len(d.Key) == 0:
		return fault.ErrInvalid.Errorf(
			"an attribute table needs an entity and an axis, and only an attribute table has an axis")
	}
	return nil
}

func (d *Definition) checkAttributes(s *Schema) error {
	key, err := keyColumns("entity or axis", d.RowKey(), s)
	if err != nil {
		return err
	}
	d.Axis = key[len(key)-1]
	if len(key) == len(d.Columns) {
		return fault.ErrInvalid.Errorf("an attribute table needs a column beside its entity and its axis")
	}
	for _, c := range d.Columns {
		if c.NotNull && !slices.Contains(key, c.Name) {
			return fault.ErrInvalid.Errorf("the attribute %q cannot be NOT NULL: NULL means that it was not observed",
				c.Name)
		}
	}
	return nil
}

func storableSchema(columns []Column) (*Schema, error) {
	if len(columns) > codec.MaxColumns {
		return nil, fault.ErrTooLarge.Errorf("there are %d columns, and the limit is %d",
			len(columns), codec.MaxColumns)
	}
	s, err := New(columns...)
	if err != nil {
		return nil, err
	}
	for i, c := range columns {
		if err := codec.CheckName("column", c.Name); err != nil {
			return nil, err
		}
		switch {
		case isReserved(c.Name):
			return nil, reservedError("column", c.Name)
		case s.Index(c.Name) != i:
			return nil, fault.ErrInvalid.Errorf("there are two columns named %q (names match in any case)", c.Name)
		}
	}
	return s, nil
}

// keyColumns checks the columns of an identity or a key, and spells them as the schema does.
func keyColumns(what string, names []string, s *Schema) ([]string, error) {
	var spelled []string
	for _, name := range names {
		i := s.Index(name)
		if i < 0 {
			hint := suggest.Hint(name, s.layout.Labels().Names)
			return nil, fault.ErrInvalid.Errorf("%s column %q is not among the columns%s", what, name, hint)
		}
		c := s.Column(i)
		if slices.Contains(spelled, c.Name) {
			return nil, fault.ErrInvalid.Errorf("%s column %q is named twice", what, name)
		}
		if !codec.Keyable(c.Type) {
			return nil, fault.ErrInvalid.Errorf(
				"%s column %q is %s: use a boolean, integer, text, binary, UUID, date, time or timestamp column",
				what,
				name,
				c.Type,
			)
		}
		spelled = append(spelled, c.Name)
	}
	return spelled, nil
}

const reservedPrefix = "_leat_"

func isReserved(name string) bool {
	return strings.HasPrefix(codec.FoldName(name), reservedPrefix)
}

func reservedError(what, name string) *fault.Error {
	return fault.ErrInvalid.Errorf("the %s name %q uses the reserved prefix %s: rename it", what, name, reservedPrefix)
}
