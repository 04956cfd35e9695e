package messages

import (
	"time"

	"github.com/leatdb/leat/messages/schema"
)

// RelationKind says what a relation holds.
type RelationKind = schema.RelationKind

// The kinds of relation.
const (
	// Stream holds every row appended to it.
	Stream = schema.Stream
	// Table holds the current row of each primary key.
	Table = schema.Table
	// AttributeTable holds observations of an entity, its Key, along an Axis. Its current rows
	// are one for each entity and axis value, with the last value observed in each other column.
	AttributeTable = schema.AttributeTable
)

// Definition is what a relation is created from.
// Its fields are:
//
//	Name       string
//	Kind       RelationKind // Stream if empty
//	Columns    []Column
//	Key        []string     // the columns by which changes are routed; by default the identity or primary key
//	Identity   []string     // a stream's NOT NULL columns from which _leat_id is computed, in order
//	PrimaryKey []string     // a table's
//	Axis       string       // an attribute table's
//	Constraints []Constraint
//
// [schema.Definition] describes its methods: Checked, Fits, RoutingKey and RowKey.
type Definition = schema.Definition

// Constraint is a rule that a relation's rows obey. Its fields are:
//
//	Name   string   // made up if empty
//	Unique []string // columns whose values no two rows share, unless one of the values is NULL
//	Check  string   // or else an SQL expression that is not false for any row
type Constraint = schema.Constraint

// DefinitionOf returns the relation whose rows are the struct T.
//
// Each exported field is a column, named in snake_case, and an embedded struct's
// fields count as T's own. A pointer, sql.Null, slice or map is nullable, and any
// other field is NOT NULL. A tag such as `leat:"total,notnull,type=DECIMAL(12,2)"`
// gives a name and any of the options key, identity, null, notnull, unique, default=, was= and type=.
// A field with default= gets that default if it is nil or, where that is now() or uuid(), if it is zero.
// Fields with the same unique=name are unique together.
// Fields tagged primary make it a table, and entity and axis an attribute table.
// The tag `leat:"-"` leaves a field out.
func DefinitionOf[T any](name string) (Definition, error) { return schema.DefinitionOf[T](name) }

// ColumnsOf returns the names of the columns that the fields of the struct T map to,
// which may be system columns. It returns nil for [Row], which takes any.
func ColumnsOf[T any]() ([]string, error) { return schema.ColumnsOf[T]() }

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

	Erased uint64 `json:"erased,omitempty"` // how many of its changes have been erased
	// RemoteBytes is the size of those of its files that only an archive has.
	RemoteBytes int64 `json:"remote_bytes,omitempty"`

	Retired   bool          `json:"retired,omitempty"`
	Retention time.Duration `json:"retention_ns,omitempty"`
	Owner     Owner         `json:"owner,omitempty"` // see [Own]

	// RetentionBytes is the limit of size: see [Retain]. Holds are what keeps some of its changes from being trimmed.
	RetentionBytes int64  `json:"retention_bytes,omitempty"`
	Holds          []Hold `json:"holds,omitempty"`

	// Iceberg is the location of its Iceberg table, if it is a stream or a table and the store has an archive.
	Iceberg string `json:"iceberg,omitempty"`

	// Derived is set for a view, a transform, an index or a named subscription. Dependents are
	// those that follow this relation, or write to it.
	Derived    *Derived  `json:"derived,omitempty"`
	Dependents []Derived `json:"dependents,omitempty"`

	// Files, if [Describe] asked for them, are the paths of those Parquet files, in order.
	// The store replaces them as it merges, except while a snapshot that lists them is open.
	// One that only an archive has is given by its URL.
	Files []string `json:"files,omitempty"`
}
