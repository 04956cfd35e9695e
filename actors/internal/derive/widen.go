package derive

import (
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// widenView gives a view the wider types that its query has come to give, as it may once a source's column is widened.
// The pass does nothing else, and the next one builds the view's rows.
func (m *maintainer) widenView(p *pass, columns []catalog.Column) error {
	for i, c := range columns {
		if codec.CheckWidening(c.Type, p.own.Schema().Column(i).Type) == nil {
			continue
		}
		if err := (rescaling{p.own, p.own.Version().Column(i), c.Type}).check(); err != nil {
			return err
		}
	}
	m.env.Reach("view widened")
	m.pass, p.submitted = p, true
	done := func(_ journal.Result, err error) { m.self.Send(committed{p, err}) }
	if !m.all.config.Committer.Submit(&op.WidenView{Generation: m.generation, Columns: columns}, done) {
		done(journal.Result{}, run.ErrClosed())
	}
	return nil
}

// rescaling is a change to a view's decimal column that adds digits after its point at the cost of others.
type rescaling struct {
	view   *journal.Relation
	column catalog.Column
	to     messages.Type
}

// check refuses the change if the view has, or once had, a value that could not be read in the new type.
func (r rescaling) check() error {
	current, err := r.view.Table().Current()
	if err != nil {
		return err
	}
	version, fits := r.view.Version(), true
	current.Ascend("", func(_ string, row table.Row) bool {
		fits = r.lastMisfit(version, catalog.TrustedBatch(version.Schema, row.As(version))) < 0
		return fits
	})
	if !fits {
		return messages.ErrInvalid.Errorf("its column %q must become %s, which cannot hold one of its values: "+
			"replace its query", r.column.Name, r.to)
	}
	last, err := r.lastMisfitInHistory()
	if err != nil || last == 0 {
		return err
	}
	return messages.ErrInvalid.Errorf("its column %q must become %s, which cannot hold one of its past values: "+
		"run ALTER MATERIALIZED VIEW %s TRIM BEFORE %d, and resume it",
		r.column.Name, r.to, messages.QuoteName(r.view.Name), last+1)
}

// lastMisfitInHistory returns the end of the last commit with a value that the new type cannot hold, or 0.
func (r rescaling) lastMisfitInHistory() (last uint64, err error) {
	held := timeline.Span{From: r.view.First(), Through: r.view.Head()}
	err = r.view.Extents().Each(held, func(changes *extent.Run) error {
		row := r.lastMisfit(changes.Version, changes.Rows)
		if olds, updates := changes.Version.OldRows(changes.Rows); olds != nil {
			if old := r.lastMisfit(changes.Version, olds); old >= 0 {
				row = max(row, updates[old])
			}
		}
		if row >= 0 {
			last = changes.CommitOf(changes.Seq(row)).Last
		}
		return nil
	})
	return last, err
}

// lastMisfit returns the last of some rows of a version whose value the new type cannot hold, or -1.
func (r rescaling) lastMisfit(version *catalog.Version, rows *messages.Batch) int {
	stored := r.column.In(version)
	for i := rows.Len() - 1; i >= 0 && stored.Position >= 0; i-- {
		if _, fits := codec.Recast(nil, &r.to, &r.column.Type, stored.Cell(rows.Cell(i, stored.Position))); !fits {
			return i
		}
	}
	return -1
}
