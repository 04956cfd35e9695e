package messages

import "time"

// Cursor names a position in one generation of one store's history. It is opaque,
// and safe in a URL or a file name.
type Cursor string

// Op is what a change does.
type Op uint8

// The operations. A stream has only inserts.
const (
	Insert Op = iota
	Update
	Delete
)

func (op Op) String() string { return [...]string{"insert", "update", "delete"}[op] }

// Marker is what a subscription says between commits. Ignore one that you do not know.
type Marker string

// The markers.
const (
	// SchemaMarker comes first, and after each migration. The rows that follow have its Schema.
	SchemaMarker Marker = "schema"
	// CaughtUp comes once, when the subscription first reaches the head.
	CaughtUp Marker = "caught_up"
	// Progress moves the cursor past commits in which nothing matched.
	Progress Marker = "progress"
	// Reset tells the consumer to forget a live query's result, or the current rows that a broken
	// connection has cut short. It then gets a [SchemaMarker], the rows afresh, and [CaughtUp].
	Reset Marker = "reset"
	// Stalled says that a view or a transform on which the rows depend has stopped, so they are
	// falling behind. It comes before [CaughtUp] if that is so already, and again if its Reason changes.
	Stalled Marker = "stalled"
	// Resumed follows [Stalled], once what had stopped has caught up again.
	Resumed Marker = "resumed"
	// Erased says that the changes with some sequence numbers have been erased, so that a copy should lose them too.
	// It may name changes that the subscription never gave, and may come in parts.
	Erased Marker = "erased"
)

// Span is the sequence numbers from First through Last.
type Span struct{ First, Last uint64 }

// Commit is one step of a subscription: the matching changes of one commit or,
// if Marker is set, a marker with no changes. It is shared between subscribers:
// do not change it.
type Commit struct {
	Marker Marker
	// Relation names whose rows or columns these are, in a subscription to several relations.
	Relation string

	Reason string  // of a [Stalled] marker
	Erased []Span  // of an [Erased] marker, rising
	Schema *Schema // the columns of Rows, or those that a [SchemaMarker] announces

	// Key and Order are set on a live query's [SchemaMarker], if its result has them. No
	// two of its rows have the same values in the Key columns.
	Key   []string
	Order []Order
	// PartialOrder says that the query's ORDER BY goes on after Order. The first result comes in the whole of
	// that order, but the changes do not say where in it a row belongs.
	PartialOrder bool

	// In current rows, in a live query's first result, and where one follows several relations, Last is 0.
	// Time is then that of the last commit, in the whole store, that the step reflects.
	Last uint64    // the commit's last sequence number, whether or not that change matched
	Time time.Time // the commit's time

	// Cursor resumes after this step. It is empty on a [SchemaMarker] and while More is set.
	Cursor Cursor
	// More is set on each part but the last of a bulk commit above the commit limit, or of a
	// transaction on several relations. It is set on all current rows, and all of a live query's first result.
	More bool
	// TraceParent is the W3C traceparent of the write, if that was traced and the store still remembers it.
	TraceParent string

	Rows  *Batch   // the changed rows; for a delete, the row as it was
	Ops   []Op     // what happened to each of Rows, or nil if all were inserted
	Old   *Batch   // a row for each [Update] among them, in order, as it was before
	First uint64   // the sequence number of the first of Rows
	Seqs  []uint64 // the sequence number of each of Rows, or nil if they are adjacent
}

// Order is one of the columns by which a live query's result is ordered.
type Order struct {
	Column     string `json:"column"`
	Descending bool   `json:"descending,omitempty"`
	NullsFirst bool   `json:"nulls_first,omitempty"`
}

// Op returns what happened to the i-th of Rows.
func (c *Commit) Op(i int) Op {
	if c.Ops == nil {
		return Insert
	}
	return c.Ops[i]
}

// Seq returns the sequence number of the i-th of Rows. In a live query it is that of
// the change which caused it, or 0 if there is no single one.
func (c *Commit) Seq(i int) uint64 {
	if c.Seqs != nil {
		return c.Seqs[i]
	}
	if c.First == 0 {
		return 0
	}
	return c.First + uint64(i)
}

// Receipt is the answer to a write. Its commit is on disk.
type Receipt struct {
	// First and Last are the commit's sequence numbers, and Time and Cursor its time and
	// position. All are zero if there was no row to write, or for a duplicate too old
	// for its receipt to be kept.
	First  uint64    `json:"first"`
	Last   uint64    `json:"last"`
	Time   time.Time `json:"ts,omitzero"`
	Cursor Cursor    `json:"cursor,omitempty"`

	// Skipped counts the rows left out because their identity or primary key was there already,
	// and the deletes of keys that were not.
	Skipped uint64 `json:"skipped,omitempty"`
	// Duplicate is set if the producer had sent this counter before, so nothing was written now.
	Duplicate bool `json:"duplicate,omitempty"`
	// Erased and PendingNodes are all that an [Erase] sets. Erased counts the rows that went from the relation which it
	// names. Each version of a table's row is one.
	Erased uint64 `json:"erased,omitempty"`
	// PendingNodes has the nodes of a cluster that have yet to do the erasure. Each does so when it catches up.
	PendingNodes Addresses `json:"pending_nodes,omitempty"`
}

// Rows returns how many rows the commit holds.
func (r Receipt) Rows() uint64 {
	if r.Last == 0 {
		return 0
	}
	return r.Last - r.First + 1
}
