package messages

// The kinds that are derived from other relations. All share one set of names with those,
// and are removed by [Drop]. Only a materialized view has rows of its own.
const (
	// View holds a query's current result. It is read-only, and otherwise as a [Table].
	View RelationKind = "materialized view"
	// PlainView is a query with a name, which SQL can read as it does a table. It stores nothing.
	PlainView RelationKind = "view"
	// Transform appends to a stream what it makes of each commit to another relation.
	Transform RelationKind = "transform"
	// Index finds a relation's rows by some columns.
	Index RelationKind = "index"
	// Subscription keeps a consumer's place: see [Subscribe].
	Subscription RelationKind = "subscription"
)

// Derived says what a view, transform, index or named subscription follows, and how far it has got.
type Derived struct {
	Name    string       `json:"name"`
	Kind    RelationKind `json:"kind"`
	Sources []string     `json:"sources"`
	SQL     string       `json:"sql,omitempty"`
	Into    string       `json:"into,omitempty"`    // a transform's target, or where changes are parked
	Columns []string     `json:"columns,omitempty"` // an index's
	// Selection is a named subscription's keys and filters, in words. It is empty if that takes every row.
	Selection string `json:"selection,omitempty"`
	// Options is set for a subscription that was declared, and Work for one that is shared.
	Options *SubscriptionOptions `json:"options,omitempty"`
	Work    *WorkStatus          `json:"work,omitempty"`

	// Unique is set for an index whose values no two rows share.
	Unique bool `json:"unique,omitempty"`
	// KeepTrimmed is that of [CreateView].
	KeepTrimmed bool `json:"keep_trimmed,omitempty"`

	// Position is the last sequence number of its first source that it has handled, or for a subscription
	// that is acknowledged. Lag is how many changes of its sources remain, or how many rows an index lacks.
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
	// Stalled, if set, is why it has stopped at the commit after Position.
	Stalled string `json:"stalled,omitempty"`
}

// CreateView makes a materialized view of a deterministic SELECT, starting from the rows
// that exist. It is answered by [Described], and a read of the view waits for those rows.
type CreateView struct {
	ID       uint64
	Name     string
	SQL      string
	IfAbsent bool
	// OrReplace gives a view that exists this query. A materialized one is answered once it has the new rows.
	OrReplace bool

	// KeepTrimmed leaves the result as it is when rows are trimmed from its source. The query must filter or
	// aggregate one stream. Once it has outlived some rows, the view cannot be given another query.
	KeepTrimmed bool
	// Plain makes a [PlainView] instead, of any query without parameters. Columns then renames its first columns.
	Plain   bool
	Columns []string
}

// CreateTransform makes a transform, starting from the rows that exist, and is answered by
// [Described]. Each input's output is appended to the stream Into exactly once.
//
// Set either SQL, or Source and Func. A store cannot keep a function, so a program sends its
// transform again, with IfAbsent, each time that it opens the store. Until then it is stalled.
type CreateTransform struct {
	ID       uint64
	Name     string
	Into     string // created if it is absent
	IfAbsent bool
	// OrReplace has a transform that exists go on from where it is with SQL, which must have its source and target.
	OrReplace bool

	SQL string // a filter and a projection of one stream

	Source Target
	// Columns are those of the source that Func is given, or all if there are none.
	Columns []string
	// Func is given each commit in order, or a large one in pieces, and returns rows or nil. It may
	// be given a commit again if its rows were not stored. An error or a panic stalls the transform.
	// Rows for a table are upserted, unless they are [Edits].
	Func func(Commit) (Rows, error)
	// Definition is that of Into, in case it is absent. With SQL it defaults to the query's columns.
	Definition *Definition
}

// Edits is what the Func of a [CreateTransform] returns in order to delete from a table too. They are made in order.
type Edits []Edit

// Edit is some rows, and what they do to a table.
type Edit struct {
	Action Action
	Rows   Rows
}

// AppendTo refuses, because only a transform's table takes edits.
func (Edits) AppendTo(*Builder) error {
	return ErrInvalid.Errorf("only a table that is the target of a Go transform takes upserts and deletes together")
}

// CreateIndex makes an index, which reads use for filters that fix all its columns with = or in.
// It is answered by [Described], and built in the background.
type CreateIndex struct {
	ID       uint64
	Name     string
	Relation Target
	Columns  []string
	IfAbsent bool
	// Unique makes the index a constraint too. It is refused if the rows that exist break that.
	Unique bool
}

// Resume is the [Alteration] that has a stalled transform try its failing commit again, or a
// stalled view be built afresh.
type Resume struct{}

func (Resume) alteration() {}

// Ack acknowledges a commit that a named subscription has delivered. It is answered by [Done]
// once the subscription's place is on disk. That never passes a commit that is not acknowledged.
//
// In a [Transact] it must be the first acknowledgement of its commit, and follow those of all earlier ones. If not,
// the transaction is [ErrConflict]. So what is written with it is written exactly once.
type Ack struct {
	ID           uint64
	Subscription string
	Cursor       Cursor
	// Through acknowledges every earlier commit too. The place never moves back, so this is [ErrConflict]
	// if it is already past the commit. The error's Actual is then the place.
	Through bool
	// Lease, in place of a cursor, acknowledges a [Job] of a shared subscription.
	Lease Lease
}

// RequestID returns ID.
func (r *CreateView) RequestID() uint64 { return r.ID }
func (*CreateView) request()            {}

// RequestID returns ID.
func (r *CreateTransform) RequestID() uint64 { return r.ID }
func (*CreateTransform) request()            {}

// RequestID returns ID.
func (r *CreateIndex) RequestID() uint64 { return r.ID }
func (*CreateIndex) request()            {}

// RequestID returns ID.
func (r *Ack) RequestID() uint64 { return r.ID }
func (*Ack) request()            {}
