package messages

import (
	"iter"
	"time"
)

// Request is a message to a store. An actor sends one with Request to the store's
// PID, and gets one or more of [Reply] back, each with the request's ID. The sender
// chooses IDs: those of its unfinished subscriptions, reads and snapshots must differ.
//
// Any request can end in [Failed]. Its fields are read before the send returns,
// except for the source of an [Ingest].
type Request interface {
	RequestID() uint64
	request()
}

// Target names a relation. If Generation is not zero, any other generation of the
// name is [ErrDropped].
type Target struct {
	Name       string
	Generation uint64
}

// Create makes a relation, and is answered by [Described]. With IfAbsent, a relation
// that has the name already is left as it is, provided that its identity and key are the same.
type Create struct {
	ID         uint64
	Definition Definition
	IfAbsent   bool
}

// Drop removes a relation and ends its subscriptions. It is answered by [Done].
type Drop struct {
	ID       uint64
	Relation Target
	IfExists bool
	Kind     RelationKind // if set, a relation of another kind is refused; an attribute table is a [Table] here too
	// Cascade also drops the views and transforms that depend on it. Its indexes and named subscriptions always go.
	Cascade bool
}

// Describe is answered by [Described].
type Describe struct {
	ID       uint64
	Relation Target
	Snapshot uint64 // from [SnapshotOpened], or 0 for now
	Files    bool   // list its Parquet files too
}

// List is answered by [Listed].
type List struct {
	ID       uint64
	Snapshot uint64 // from [SnapshotOpened], or 0 for now
}

// Terms are what a write asks for beyond storing its rows.
type Terms struct {
	// IfSeq, if set, must be the relation's last sequence number.
	IfSeq *uint64
	// IfKeys must each be the last sequence number of their key.
	IfKeys []KeySeq

	// Producer and Counter make the write safe to repeat. A producer counts its
	// writes to each relation from 1.
	Producer string
	Counter  uint64
	// Preceded, if not 0, is the producer's own digest of all that it sent before this write. It is stored
	// with the counter, and a repeat with another digest is [ErrConflict]. The store compares only the rows
	// of the last [RecentWrites], so this is how one recent repeat can show that a whole input is the same.
	Preceded uint64

	// SkipExisting leaves out each row whose identity, primary key or unique value is stored or earlier in the write.
	SkipExisting bool

	// Action is what the rows do to a table. Other relations take only the default.
	Action Action

	// At, if set, schedules an [Append]. Its rows are checked and stored at once, as a row of [Timers], and its
	// receipt has no numbers. It is committed exactly once, and not before At. Only then are its conditions tested.
	At time.Time
	// Timer names a scheduled write, which then replaces any other of that name.
	Timer string

	// Owner must be the relation's, if that has one: see [Own].
	Owner Owner
}

// RecentWrites is how many of a producer's last writes a store can recognise. An older counter is [ErrConflict].
const RecentWrites = 64

// Action is what a write does with each of its rows, in order, by primary key.
type Action uint8

// The actions.
const (
	InsertRows Action = iota // a key that exists is [ErrConflict]
	UpsertRows               // a key that exists has the columns that the row gives replaced
	UpdateRows               // a key that does not exist is [ErrNotFound]
	DeleteRows               // the rows have the primary key's columns alone; one that does not exist is skipped
)

// KeySeq is a key and its last sequence number, which is 0 if it was never written.
type KeySeq struct {
	Key Key
	Seq uint64
}

// Append writes rows as one commit, and is answered by [Appended] once that is on
// disk. One sender's appends to one relation are committed in the order sent.
type Append struct {
	ID       uint64
	Relation Target
	Rows     Rows
	Terms
	// Transaction, if set, is one from [Begin]. The answer then comes at once, and nothing is stored before its commit.
	Transaction uint64
}

// Ingest writes everything that Source yields as one commit of any size, and is
// answered by [Appended]. Source is read once, on another goroutine.
type Ingest struct {
	ID       uint64
	Relation Target
	Source   iter.Seq2[Rows, error]
	// Create, if set, defines the relation in case it is absent. The relation and
	// its rows then come into being together or not at all.
	Create *Definition
	Terms
}

// ReadMark asks how far a producer has got, and is answered by [Marked].
type ReadMark struct {
	ID       uint64
	Relation Target
	Producer string
}

// ReadLastSeq asks for a routing key's last sequence number, which is what a condition
// on that key needs. It is answered by [LastSeq].
type ReadLastSeq struct {
	ID       uint64
	Relation Target
	Snapshot uint64 // from [SnapshotOpened], or 0 for now
	Key      Key
}

// Subscribe is answered by a [Delivery] after another, until [Cancel] or [Failed], or
// until the sender stops. The store sends no faster than the sender handles them.
type Subscribe struct {
	ID       uint64
	Relation Target
	// Also has more relations to follow. Their commits all come in the store's order under one cursor,
	// and a transaction's together, in the order of the relations here. Selection and Columns apply to each.
	Also []Target
	From Start
	Selection
	// Columns, if set, fixes the rows' columns as these are now, whatever migrations came
	// or come: a row has NULL, or the default, for one added after it. Dropping one is
	// [ErrSchemaChanged], and widening one gives a schema marker.
	// After a cursor from before such a drop, the commits up to the drop come first.
	Columns []string
	// Name, if set, makes the store keep the subscription's place, which [Ack] moves. From counts
	// only when the name is new. One holder has it at a time: a second gets [ErrConflict].
	// The Selection is stored with the name, and a holder with another gets [ErrExists].
	Name string
}

// Scan reads rows in sequence order at one moment: for a table, its current rows, each
// with the number of its last change. It is answered by one or more
// of [Page], then [Done].
type Scan struct {
	ID       uint64
	Relation Target
	Snapshot uint64   // from [SnapshotOpened], or 0 for now
	Columns  []string // may name system columns; if empty, the relation's own
	From     Start
	Through  uint64 // if not 0, the scan ends with the last whole commit at or before this number
	Selection
}

// Get finds the rows with one identity, or a table's row by its primary key, and is answered as [Scan] is.
type Get struct {
	ID       uint64
	Relation Target
	Snapshot uint64 // from [SnapshotOpened], or 0 for now
	Match    Row    // a value for each identity column, or for _leat_id alone
}

// Query runs one SQL statement. One that gives rows is answered by one or more of
// [Page], and every one by [Done].
type Query struct {
	ID       uint64
	SQL      string
	Params   []any
	Snapshot uint64 // from [SnapshotOpened], or 0 for now; a snapshot refuses statements that write
}

// Live follows a STREAM SELECT or a STREAM HISTORICAL SELECT, and is answered as [Subscribe] is.
type Live struct {
	ID     uint64
	SQL    string
	Params []any
	After  Cursor // if set, one that the same query with the same parameters gave
}

// OpenSnapshot pins this moment of the store, and is answered by [SnapshotOpened].
// The snapshot stays until [Cancel], or until the sender stops.
type OpenSnapshot struct {
	ID uint64
}

// Cancel ends the sender's subscription, read, ingest or snapshot with this ID,
// whose last reply is then [Done] or [Failed]. Cancel has no reply of its own.
type Cancel struct {
	ID uint64
}

// RequestID returns ID.
func (r *Create) RequestID() uint64 { return r.ID }
func (*Create) request()            {}

// RequestID returns ID.
func (r *Drop) RequestID() uint64 { return r.ID }
func (*Drop) request()            {}

// RequestID returns ID.
func (r *Describe) RequestID() uint64 { return r.ID }
func (*Describe) request()            {}

// RequestID returns ID.
func (r *List) RequestID() uint64 { return r.ID }
func (*List) request()            {}

// RequestID returns ID.
func (r *Append) RequestID() uint64 { return r.ID }
func (*Append) request()            {}

// RequestID returns ID.
func (r *Ingest) RequestID() uint64 { return r.ID }
func (*Ingest) request()            {}

// RequestID returns ID.
func (r *ReadMark) RequestID() uint64 { return r.ID }
func (*ReadMark) request()            {}

// RequestID returns ID.
func (r *Subscribe) RequestID() uint64 { return r.ID }
func (*Subscribe) request()            {}

// RequestID returns ID.
func (r *Scan) RequestID() uint64 { return r.ID }
func (*Scan) request()            {}

// RequestID returns ID.
func (r *Get) RequestID() uint64 { return r.ID }
func (*Get) request()            {}

// RequestID returns ID.
func (r *Query) RequestID() uint64 { return r.ID }
func (*Query) request()            {}

// RequestID returns ID.
func (r *OpenSnapshot) RequestID() uint64 { return r.ID }
func (*OpenSnapshot) request()            {}

// RequestID returns ID.
func (r *Cancel) RequestID() uint64 { return r.ID }
func (*Cancel) request()            {}

// RequestID returns ID.
func (r *ReadLastSeq) RequestID() uint64 { return r.ID }
func (*ReadLastSeq) request()            {}

// RequestID returns ID.
func (r *Live) RequestID() uint64 { return r.ID }
func (*Live) request()            {}
