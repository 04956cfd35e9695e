package catalog

import (
	"encoding/json"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Derivation is what the catalog records of a view, a transform, an index or a named
// subscription. Each is a relation, with a generation and a name, though only a view has rows.
type Derivation struct {
	Sources []uint64 `json:"sources"`
	// Views are the plain views through which a materialized view or a transform reads its sources. A plain view has
	// none: its sources are the relations that it names, of any kind.
	Views []uint64 `json:"views,omitempty"`
	SQL   string   `json:"sql,omitempty"` // a transform without any has a function
	// Bound is the moment whose columns SQL's names and stars mean. Format 1 has none.
	Bound timeline.Moment `json:"bound,omitempty"`
	// TargetBound is the moment whose columns of its target the names that a transform gives mean.
	TargetBound timeline.Moment `json:"target_bound,omitempty"`
	// Target is the relation that a transform writes, or the hidden table of a view's groups.
	Target uint64 `json:"target,omitempty"`
	// Columns are an index's, those that a plain view's or a transform's query gave at first, or those that a
	// transform's function takes.
	Columns []string `json:"columns,omitempty"`
	// Selection is a named subscription's. One that was made in format 1 has none until it is next held.
	Selection *Selection `json:"selection,omitempty"`
	// Declared is set for a subscription that was declared, and not just made by its first holder.
	Declared *messages.SubscriptionOptions `json:"declared,omitempty"`
	// Parked is the stream of a shared subscription's changes that have used up their attempts.
	Parked uint64 `json:"parked,omitempty"`
	// Unique is set for an index that is a constraint too.
	Unique bool `json:"unique,omitempty"`
	// Kept is set for a view that keeps the effect of trimmed rows. It is the columns that the view reads, whose types
	// its stored groups depend on.
	Kept []ColumnID `json:"kept,omitempty"`
}

// Progress is how far a derived relation has got. It is stored as JSON, in the same transaction as the
// output that it stands for.
type Progress struct {
	Round   uint64  `json:"round,omitempty"`   // how many times a view's has been written
	Covered []Cover `json:"covered,omitempty"` // of each source; nil until it has taken in what existed
	Stalled string  `json:"stalled,omitempty"`
	// Checked is set once a view that was made in format 1 has been built afresh.
	Checked bool `json:"checked,omitempty"`
	// Unmatched is how far a named subscription has moved since its last acknowledged commit, over ones that need none.
	Unmatched uint64 `json:"unmatched,omitempty"`
	// Reset is the moment at which a subscription was last reset.
	Reset timeline.Moment `json:"reset,omitempty"`
	// Shared is that of a shared subscription, whose cover is how far it has read.
	Shared Shared `json:"shared,omitzero"`
}

// Encode returns the progress as it is stored.
func (p Progress) Encode() []byte {
	encoded, _ := json.Marshal(p) // it has no type that can fail
	return encoded
}

// Cover is a state of a source.
type Cover struct {
	Last    uint64 `json:"last"`
	First   uint64 `json:"first,omitempty"` // of a stream, whose rows a trim changes
	Version int    `json:"version,omitempty"`
}

// Place is how far a named subscription has got.
type Place struct {
	Passed       uint64 // its next holder starts after this
	Acknowledged uint64 // the commits after this, up to Passed, needed no acknowledgement
}

// Max returns the later of two places.
func (p Place) Max(other Place) Place {
	return Place{max(p.Passed, other.Passed), max(p.Acknowledged, other.Acknowledged)}
}

// Place returns that of a named subscription.
func (p Progress) Place() Place {
	return Place{Passed: p.Covered[0].Last, Acknowledged: p.Covered[0].Last - p.Unmatched}
}

// Progress returns that of a named subscription at the place.
func (p Place) Progress() Progress {
	return Progress{Covered: []Cover{{Last: p.Passed}}, Unmatched: p.Passed - p.Acknowledged}
}

// ViewDefinition returns that of a view with a query's columns, or why there can be none.
func ViewDefinition(name string, result *messages.Schema, key []string) (messages.Definition, error) {
	if _, err := (messages.Definition{Name: name, Columns: result.Columns()}).Checked(); err != nil {
		return messages.Definition{}, err
	}
	columns := result.Columns()
	for i := range columns {
		columns[i].NotNull = false
	}
	return messages.Definition{Name: name, Kind: messages.View, Columns: columns, Key: key}, nil
}

// WidenedTo returns a view's columns with the wider types that its query's result has come to have, or nil if it
// has none. Any other change of type is left for the view's rows to refuse.
func (e *Entry) WidenedTo(result *messages.Schema) []Column {
	columns, widened := e.currentColumns(), false
	for i, c := range columns {
		at := result.Index(c.Name)
		if at < 0 {
			continue
		}
		// A sum has the most digits that a decimal can, so it gains those after its point at the cost of others. Its
		// values fit all the same, or the query would fail.
		to, from := result.Column(at).Type, c.Type
		rescaled := from.Kind == messages.KindDecimal && to.Kind == from.Kind && to.Scale > from.Scale
		if !to.Equal(from) && (rescaled || codec.CheckWidening(to, from) == nil) {
			columns[i].Type, widened = to, true
		}
	}
	if !widened {
		return nil
	}
	return columns
}

// GroupsRecord returns the record of the hidden table in which a view keeps the state of each group.
func GroupsRecord(view string, created timeline.Moment) Record {
	blob := messages.Type{Kind: messages.KindBlob}
	record := NewRecord(messages.Definition{
		Name: view + " (state)",
		Kind: messages.Table,
		Columns: []messages.Column{
			{Name: "key", Type: blob, NotNull: true},
			{Name: "state", Type: blob, NotNull: true},
		},
		PrimaryKey: []string{"key"},
	}, created)
	record.Hidden = true
	return record
}

// DerivedRecord returns the record of a derived relation. One that holds nothing gets a column that nobody sees.
func DerivedRecord(d messages.Definition, derivation Derivation, created timeline.Moment) Record {
	if d.Kind != messages.View && d.Kind != messages.PlainView {
		d.Columns = []messages.Column{{Name: "none", Type: messages.Type{Kind: messages.KindBoolean}}}
	}
	record := NewRecord(d, created)
	record.Derived = &derivation
	return record
}
