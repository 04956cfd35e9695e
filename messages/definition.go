package messages

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages/suggest"
)

// RelationKind says what a relation holds.
type RelationKind string

// The kinds of relation.
const (
	// Stream holds every row appended to it.
	Stream RelationKind = "stream"
	// Table holds the current row of each primary key.
	Table RelationKind = "table"
	// AttributeTable holds observations of an entity, its Key, along an Axis. Its current rows
	// are one for each entity and axis value, with the last value observed in each other column.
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

	// PrimaryKey names a table's, and Axis an attribute table's. They are implicitly NOT NULL.
	PrimaryKey []string `json:"primary_key,omitempty"`
	Axis       string   `json:"axis,omitempty"`
}

// RowKey returns the columns that tell a relation's current rows apart. A stream has none.
func (d Definition) RowKey() []string {
	if d.Axis != "" {
		return append(slices.Clone(d.Key), d.Axis)
	}
	return d.PrimaryKey
}

// Relation describes a relation at one moment.
type Relation struct {
	Definition
	Generation uint64    `json:"generation"` // differs for each creation of a name
	Created    time.Time `json:"created"`
	First      uint64    `json:"first"`    // the oldest sequence number held, or Last+1 if none is
	Last       uint64    `json:"last"`     // the newest sequence number, or 0 if never written
	Cursor     Cursor    `json:"cursor"`   // the position after Last
	Bytes      int64     `json:"bytes"`    // what its rows take in storage
	Segments   int       `json:"segments"` // how many Parquet files have its rows

	Retired   bool          `json:"retired,omitempty"`
	Retention time.Duration `json:"retention_ns,omitempty"`

	// Derived is set for a view, a transform, an index or a named subscription. Dependents are
	// those that follow this relation, or write to it.
	Derived    *Derived  `json:"derived,omitempty"`
	Dependents []Derived `json:"dependents,omitempty"`

	// Files, if [Describe] asked for them, are the paths of those Parquet files, in order.
	// The store replaces them as it merges, except while a snapshot that lists them is open.
	Files []string `json:"files,omitempty"`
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
	if err := checkName("relation", d.Name); err != nil {
		return d, err
	}
	if isReserved(d.Name) {
		return d, reservedError("relation", d.Name)
	}
	d.Kind = cmp.Or(d.Kind, Stream)
	if err := d.checkKind(); err != nil {
		return d, err
	}
	schema, err := storableSchema(d.Columns)
	if err != nil {
		return d, err
	}
	d.Columns = schema.Columns()
	if d.Identity, err = keyColumns("identity", d.Identity, schema); err != nil {
		return d, err
	}
	for _, name := range d.Identity {
		if !schema.Column(schema.Index(name)).NotNull {
			return d, ErrInvalid.Errorf("identity column %q must be declared NOT NULL", name)
		}
	}
	if d.Key, err = keyColumns("key", d.Key, schema); err != nil {
		return d, err
	}
	if d.PrimaryKey, err = keyColumns("primary key", d.PrimaryKey, schema); err != nil {
		return d, err
	}
	if d.Kind == AttributeTable {
		if err := d.checkAttributes(schema); err != nil {
			return d, err
		}
	}
	for _, name := range slices.Concat(d.Key, d.RowKey()) {
		d.Columns[schema.Index(name)].NotNull = true
	}
	return d, nil
}

func (d Definition) checkKind() error {
	switch {
	case d.Kind != Stream && d.Kind != Table && d.Kind != AttributeTable:
		return ErrUnsupported.Errorf("relations of kind %q are not supported", d.Kind)
	case d.Kind != Stream && len(d.Identity) > 0:
		return ErrInvalid.Errorf("only a stream has an identity")
	case (d.Kind == Table) != (len(d.PrimaryKey) > 0):
		return ErrInvalid.Errorf("a table needs a primary key, and only a table has one")
	case (d.Kind == AttributeTable) != (d.Axis != ""), d.Kind == AttributeTable && len(d.Key) == 0:
		return ErrInvalid.Errorf("an attribute table needs an entity and an axis, and only an attribute table has an axis")
	}
	return nil
}

func (d *Definition) checkAttributes(schema *Schema) error {
	key, err := keyColumns("entity or axis", d.RowKey(), schema)
	if err != nil {
		return err
	}
	d.Axis = key[len(key)-1]
	if len(key) == len(d.Columns) {
		return ErrInvalid.Errorf("an attribute table needs a column beside its entity and its axis")
	}
	for _, c := range d.Columns {
		if c.NotNull && !slices.Contains(key, c.Name) {
			return ErrInvalid.Errorf("the attribute %q cannot be NOT NULL: NULL means that it was not observed", c.Name)
		}
	}
	return nil
}

func storableSchema(columns []Column) (*Schema, error) {
	if len(columns) > MaxColumns {
		return nil, ErrTooLarge.Errorf("there are %d columns, and the limit is %d", len(columns), MaxColumns)
	}
	schema, err := NewSchema(columns...)
	if err != nil {
		return nil, err
	}
	for i, c := range columns {
		if err := checkName("column", c.Name); err != nil {
			return nil, err
		}
		switch {
		case isReserved(c.Name):
			return nil, reservedError("column", c.Name)
		case schema.Index(c.Name) != i:
			return nil, ErrInvalid.Errorf("there are two columns named %q (names match in any case)", c.Name)
		case c.Type.contains(KindHugeInt):
			return nil, ErrInvalid.Errorf("column %q: HUGEINT cannot be stored: use BIGINT or DECIMAL(38,0)", c.Name)
		}
	}
	return schema, nil
}

// keyColumns checks the columns of an identity or a key, and spells them as the schema does.
func keyColumns(what string, names []string, schema *Schema) ([]string, error) {
	var spelled []string
	for _, name := range names {
		i := schema.Index(name)
		if i < 0 {
			return nil, ErrInvalid.Errorf("%s column %q is not among the columns%s", what, name, suggest.Hint(name, schema.labels().names))
		}
		c := schema.Column(i)
		if slices.Contains(spelled, c.Name) {
			return nil, ErrInvalid.Errorf("%s column %q is named twice", what, name)
		}
		if !kinds[c.Type.Kind].keyed {
			return nil, ErrInvalid.Errorf("%s column %q is %s: use a boolean, integer, text, binary, UUID, date or timestamp column", what, name, c.Type)
		}
		spelled = append(spelled, c.Name)
	}
	return spelled, nil
}

// Fits returns nil if a program that declares d can use the stored relation: they
// are the same, except that the stored one may have further nullable columns.
func (d Definition) Fits(stored Definition) error {
	d, err := d.Checked()
	if err != nil {
		return err
	}
	if err := d.SameKeys(stored); err != nil {
		return err
	}
	declared := make(map[string]Column, len(d.Columns))
	for _, c := range d.Columns {
		declared[FoldName(c.Name)] = c
	}
	for _, have := range stored.Columns {
		want, ok := declared[FoldName(have.Name)]
		delete(declared, FoldName(have.Name))
		switch {
		case !ok && have.NotNull:
			return ErrInvalid.Errorf("%s %q has the NOT NULL column %q, which is not declared", stored.Kind, stored.Name, have.Name)
		case ok && !want.Type.Equal(have.Type):
			return ErrInvalid.Errorf("column %q of %q is %s, but is declared as %s", have.Name, stored.Name, have.Type, want.Type)
		}
	}
	for _, c := range d.Columns {
		if _, missing := declared[FoldName(c.Name)]; missing {
			return ErrInvalid.Errorf("%s %q has no column %q: migrate it first", stored.Kind, stored.Name, c.Name)
		}
	}
	return nil
}

// SameKeys returns nil if d has the kind, identity and routing key of the stored
// relation, which are fixed for its life.
//
// Engine only.
func (d Definition) SameKeys(stored Definition) error {
	same := func(a, b []string) bool {
		return slices.EqualFunc(a, b, func(x, y string) bool { return FoldName(x) == FoldName(y) })
	}
	list := func(names []string) string {
		if len(names) == 0 {
			return "none"
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	switch {
	case cmp.Or(d.Kind, Stream) != stored.Kind:
		return ErrInvalid.Errorf("%q is of the kind %s, not %s", stored.Name, stored.Kind, cmp.Or(d.Kind, Stream))
	case stored.Kind == Table && !same(d.PrimaryKey, stored.PrimaryKey):
		return ErrInvalid.Errorf("the primary key of %q is %s and cannot become %s", stored.Name, list(stored.PrimaryKey), list(d.PrimaryKey))
	case FoldName(d.Axis) != FoldName(stored.Axis):
		return ErrInvalid.Errorf("the axis of %q is %q and cannot become %q", stored.Name, stored.Axis, d.Axis)
	case !same(d.Identity, stored.Identity):
		return ErrInvalid.Errorf("the identity of %q is %s and cannot become %s: it is fixed for the stream's life",
			stored.Name, list(stored.Identity), list(d.Identity))
	case !same(d.RoutingKey(), stored.RoutingKey()):
		return ErrInvalid.Errorf("the key of %q is %s and cannot become %s: it is fixed for the relation's life",
			stored.Name, list(stored.RoutingKey()), list(d.RoutingKey()))
	}
	for _, name := range stored.Identity {
		named := func(c Column) bool { return FoldName(c.Name) == FoldName(name) }
		want, have := slices.IndexFunc(d.Columns, named), slices.IndexFunc(stored.Columns, named)
		if want >= 0 && !d.Columns[want].Type.Equal(stored.Columns[have].Type) {
			return ErrInvalid.Errorf("identity column %q of %q is %s and cannot become %s: the identity is fixed for the stream's life",
				name, stored.Name, stored.Columns[have].Type, d.Columns[want].Type)
		}
	}
	return nil
}
