package live

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Source is the one relation that a plan follows.
type Source struct {
	Relation *journal.Relation // at the moment of the first result
	Scope    *journal.Scope    // that picks which of its rows the plan is given; nil for all
	Bound    timeline.Moment   // see [plan.Feed]
	History  bool              // see [plan.Feed]
}

// Result is what a plan says of its rows. Every field is optional, except that a recomputed plan needs Schema.
type Result struct {
	// Schema names the columns. Its types must be encoded as the plan's own are.
	Schema       *messages.Schema
	Key          []string
	Order        []messages.Order // the first result comes in this order
	PartialOrder bool             // see [plan.Shape]
	Fingerprint  uint64
	Views        []uint64                            // see [plan.Shape]
	Unstorable   error                               // see [plan.Shape]
	Written      func(*messages.Batch) messages.Rows // see [plan.Shape]
	// Memory is about the most bytes that the plan may keep. 0 is no limit.
	Memory int64
}

// shape returns the shape of a plan. own is the schema that the plan worked out, which r.Schema overrides.
func (r Result) shape(own *messages.Schema, sources ...uint64) plan.Shape {
	return plan.Shape{
		Schema:       cmp.Or(r.Schema, own),
		Key:          r.Key,
		Order:        r.Order,
		PartialOrder: r.PartialOrder,
		Sources:      sources,
		Views:        r.Views,
		Fingerprint:  r.Fingerprint,
		Unstorable:   r.Unstorable,
		Written:      r.Written,
	}
}

// budget is the most bytes that a plan may keep.
type budget int64

func (r Result) budget() budget { return budget(cmp.Or(r.Memory, math.MaxInt64)) }

func (b budget) allow(bytes int) error {
	if int64(bytes) > int64(b) {
		return messages.ErrTooLarge.Errorf(
			"the live query would keep more than the SQL memory limit of %d bytes: narrow it, or raise the limit", b)
	}
	return nil
}

// PermanentColumn returns a column that no migration can drop, for a plan that needs
// rows but none of their values.
func PermanentColumn(relation *journal.Relation) string {
	if key := relation.Definition().RowKey(); len(key) > 0 {
		return key[0]
	}
	return messages.SeqColumn
}

// follow returns the feed that a projection needs, and the projection bound to its rows.
func (s Source) follow(p Projection) (*plan.Feed, *mapping, error) {
	feed := &plan.Feed{History: s.History, Bound: s.Bound}
	feed.Selection, _ = s.Scope.Rows(s.Relation)
	for _, name := range p.Where.columns(slices.Clone(p.Columns)) {
		if !hasName(feed.Columns, name) {
			feed.Columns = append(feed.Columns, name)
		}
	}
	projected, err := read.Project(s.Relation.Entry, feed.Columns)
	if err != nil {
		return nil, nil, err
	}
	definition := s.Relation.Definition()
	// A write to an attribute table lacks the other attributes of the row that it changes,
	// so the router can filter current rows only by their entity and axis.
	onlyRowKey := definition.Kind == messages.AttributeTable && !s.History
	for _, filter := range p.Where.filters(nil) {
		if !onlyRowKey || hasName(definition.RowKey(), filter.Column) {
			feed.Selection.Filters = append(feed.Selection.Filters, filter)
		}
	}
	m, err := p.bind(projected.Schema())
	return feed, m, err
}

func hasName(names []string, name string) bool {
	folded := messages.FoldName(name)
	return slices.ContainsFunc(names, func(other string) bool { return messages.FoldName(other) == folded })
}

// scan opens the rows that a feed starts from, with further columns after its own.
func (s Source) scan(feed *plan.Feed, further ...string) Opener {
	return func(context.Context) (plan.Source, error) {
		columns := slices.Concat(feed.Columns, further)
		return read.NewScan(s.Relation, read.ScanSpec{Columns: columns, Selection: feed.Selection})
	}
}

// followsFeed has the methods that are the same in every plan that has a feed.
type followsFeed struct{ shape plan.Shape }

// Shape implements [plan.Plan].
func (f *followsFeed) Shape() plan.Shape { return f.shape }

// Refresh implements [plan.Plan], and is an error.
func (*followsFeed) Refresh(context.Context, *journal.State) (messages.Commit, error) {
	return messages.Commit{}, messages.ErrInvalid.Errorf("a plan that has a feed is not refreshed")
}
