package messages

import "time"

// Alter changes a relation, in order with the writes to it, and is answered by [Described].
// It rewrites no rows.
type Alter struct {
	ID       uint64
	Relation Target
	Change   Alteration
}

// Alteration is an [AddColumn], [DropColumn], [RenameColumn], [WidenColumn], [DropNotNull], [MigrateTo], [RenameTo],
// [Retire], [Revive], [Trim], [Retain], [Own], [Resume], [ResetTo], [RetryParked], [AddConstraint], [DropConstraint],
// [SetDefault] or [UseSnapshots].
type Alteration interface{ alteration() }

// AddColumn adds a column. Old rows read its default as that is now, or NULL if it has none, even if it has a
// dropped column's name. So it can be NotNull only if it has a default.
type AddColumn struct {
	Column   Column
	IfAbsent bool
}

// DropColumn removes a column that is in neither the key nor the identity.
type DropColumn struct {
	Name     string
	IfExists bool
}

// RenameColumn gives a column another name. Whatever uses the column carries on.
type RenameColumn struct{ Name, To string }

// WidenColumn gives a column that is in neither the key nor the identity a type that holds all of its values: a wider
// integer, a decimal with more digits, DOUBLE for FLOAT, or a struct with more fields, at any depth.
type WidenColumn struct {
	Name string
	Type Type
}

// DropNotNull lets a column that is in neither the key nor the identity be NULL.
type DropNotNull struct{ Column string }

// MigrateTo gives a relation, in one step, the columns of a definition that it lacks, and widens those that the
// definition has wider. A new column is nullable unless it has a default. Any other change of key, identity or type
// is refused. A column that the definition lacks is kept, unless Drop names it. One that is NOT NULL and has no
// default must be named, as rows of the definition could not be written.
type MigrateTo struct {
	Definition Definition
	Drop       []string       // a name that the relation does not have is passed over
	Rename     []RenameColumn // made first; one that has been made already is passed over
}

// RenameTo gives a stream or a table another name. Its old name is free at once. Whatever already follows the
// relation carries on, and so does a [Target] with its generation.
type RenameTo struct{ Name string }

// Retire makes a stream refuse writes with [ErrRetired]. It can still be read.
type Retire struct{}

// Revive lets a retired stream take writes again. Its numbering continues.
type Revive struct{}

// Trim drops the commits that end before a sequence number. Each key's last sequence
// number is kept, and so are producers' marks.
type Trim struct {
	Before uint64
	// Force also drops what a [Hold] keeps. Without it, that is [ErrConflict]. It drops what entities or persistent
	// actors need only once [Own] has left their stream with no owner.
	Force bool
}

// Retain makes the store trim commits once they are older than For, and the oldest ones while those held take more
// than about Bytes in storage. It sets both limits, and 0 is none. It takes nothing that a [Hold] keeps.
type Retain struct {
	For   time.Duration
	Bytes int64
}

// Hold is a reason why a relation's changes cannot be trimmed yet.
type Hold struct {
	// Kind is [Subscription], [Transform], [View], [EntityHolder] or [ActorHolder].
	Kind RelationKind `json:"kind"`
	// Name is the holder's, and From is the first change that it needs. Entities and persistent actors need the events
	// after their snapshots. One of them is named only while it holds retention back, and otherwise both are zero.
	Name string `json:"name,omitempty"`
	From uint64 `json:"from,omitempty"`
	// Overdue is how many of those changes retention would have trimmed by now.
	Overdue uint64 `json:"overdue,omitempty"`
}

// The kinds of holder that are not relations.
const (
	EntityHolder RelationKind = "entity"
	ActorHolder  RelationKind = "persistent actor"
)

// UseSnapshots tells the store which snapshots a stream's entities can recover from, so that a trim relies on no
// others. Package entity sends it as they start.
type UseSnapshots struct {
	StateVersion int
	StateShape   string
}

// Own gives a relation an owner, or with none lets anyone write to it again. Rows from a write whose [Terms] do not
// name the owner are then [ErrInvalid]. It guards against accidents, and is no access control.
type Own struct{ Owner Owner }

// Owner names the code that alone writes to a relation, and so says what the rows mean.
type Owner string

// The owners that Leat's packages give their relations. A stream with one of them has its snapshots in the table whose
// name is its own with _snapshots added.
const (
	// Entities is package entity.
	Entities Owner = "entities"
	// EntitiesWithState is package entity, where each commit of events must also write the table of states.
	EntitiesWithState Owner = "entities with state"
	// PersistentActors is package provider.
	PersistentActors Owner = "persistent actors"
)

func (AddColumn) alteration()    {}
func (DropColumn) alteration()   {}
func (RenameColumn) alteration() {}
func (WidenColumn) alteration()  {}
func (DropNotNull) alteration()  {}
func (RenameTo) alteration()     {}
func (MigrateTo) alteration()    {}
func (Retire) alteration()       {}
func (Revive) alteration()       {}
func (Trim) alteration()         {}
func (Retain) alteration()       {}
func (Own) alteration()          {}
func (UseSnapshots) alteration() {}

// Seal does now all that a store would do in the background: it moves recent rows
// into Parquet, merges small files, and frees trimmed rows' space. It also rebuilds a
// damaged index. It is answered by [Done].
type Seal struct {
	ID       uint64
	Relation Target // if the name is empty, every relation
}

// Backup copies one moment of the store, while writers carry on, to a directory that is
// absent or empty, or has an earlier backup of it. The copy is a store. It is answered by [BackedUp].
type Backup struct {
	ID  uint64
	Dir string
}

// BackedUp ends a [Backup].
type BackedUp struct {
	ID     uint64
	Moment time.Time // the time of the last commit in the copy
}

// RequestID returns ID.
func (r *Alter) RequestID() uint64 { return r.ID }
func (*Alter) request()            {}

// RequestID returns ID.
func (r *Seal) RequestID() uint64 { return r.ID }
func (*Seal) request()            {}

// RequestID returns ID.
func (r *Backup) RequestID() uint64 { return r.ID }
func (*Backup) request()            {}

// RequestID returns ID.
func (r *BackedUp) RequestID() uint64 { return r.ID }
func (*BackedUp) reply()              {}
