package derive

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// A view with keep_trimmed is as any other until a trim takes rows that it has read. From then on it is never built
// afresh: it goes on from its stored rows and groups, or stalls. Its cover's First stays where it was last built.

var errNoLongerGoesOn = messages.ErrSchemaChanged.Errorf(
	"its query would now be run again in full, which a view with keep_trimmed cannot do")

// goesOn reports whether a plan can go on from what a view stores, without its source's earlier rows.
func goesOn(d *plan.Driver) bool { return d.Feed != nil && (d.Feed.Resumes || d.Stateful() != nil) }

// goOnFrom returns where a view that has outlived some of its source's rows starts a pass.
func goOnFrom(covered catalog.Cover, source *journal.Relation) (catalog.Cover, error) {
	if covered.Last < source.Trimmed.Last {
		return covered, messages.ErrTrimmed.Errorf("rows %d to %d of %q were trimmed before it had read them, "+
			"and it would go on without them", covered.Last+1, source.Trimmed.Last, source.Name)
	}
	covered.Version = source.Version().Number
	return covered, nil
}

// keptColumns returns those that a query reads, or why its result cannot outlive its source's rows.
func (p planned) keptColumns() ([]catalog.ColumnID, error) {
	if !p.goesOn {
		return nil, messages.ErrInvalid.Errorf("keep_trimmed needs a query that filters one stream, or takes its " +
			"count, sum, avg, min or max, and this one is run again at each change: EXPLAIN STREAM says why")
	}
	source := p.sources[0]
	if source.Kind != messages.Stream {
		return nil, messages.ErrInvalid.Errorf("keep_trimmed is for a view of a stream: "+
			"a trim of the %s %q takes none of its current rows", source.Kind, source.Name)
	}
	names := slices.Clone(p.Feed.Columns)
	for _, filter := range p.Feed.Selection.Filters {
		names = append(names, filter.Column)
	}
	version := source.VersionAt(cmp.Or(p.Feed.Bound, source.Settled()))
	kept := []catalog.ColumnID{catalog.SeqColumn} // so that it is never empty
	for _, name := range names {
		if at := version.Schema.Index(name); at >= 0 {
			kept = append(kept, version.IDs[at])
		}
	}
	return kept, nil
}
