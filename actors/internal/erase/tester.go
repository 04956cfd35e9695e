package erase

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// A test that needs SQL is given so many rows at once, or so many bytes.
const (
	batchRows  = 16 << 10
	batchBytes = 4 << 20
)

// tester tests rows of one relation, in batches. Unlike a stored row, one that it is given may lack any column.
type tester struct {
	ctx      context.Context
	test     plan.Test
	relation *journal.Relation
	loose    *catalog.Version // the relation's, with no column NOT NULL
	columns  []catalog.Column // its own and then its system columns
	schema   *messages.Schema // of those

	pending     []byte
	pendingRows int
	matched     []uint64
}

func newTester(ctx context.Context, test plan.Test, r *journal.Relation) (_ *tester, err error) {
	t := &tester{ctx: ctx, test: test, relation: r, loose: new(*r.Version())}
	t.columns = append(t.columns, r.Version().Columns()...)
	for _, name := range []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn, messages.IDColumn} {
		if column, err := r.Column(name); err == nil {
			t.columns = append(t.columns, column)
		}
	}
	nullable := make([]messages.Column, len(t.columns))
	for i, c := range t.columns {
		nullable[i] = messages.Column{Name: c.Name, Type: c.Type}
	}
	if t.loose.Schema, err = messages.NewSchema(nullable[:r.Schema().Len()]...); err != nil {
		return nil, err
	}
	t.schema, err = messages.NewSchema(nullable...)
	return t, err
}

// addSelected takes rows that the test's selector has passed.
func (t *tester) addSelected(run *extent.Run) error {
	if t.test.Confirm == nil {
		for row := range run.Rows.Len() {
			t.matched = append(t.matched, run.Seq(row))
		}
		return t.ctx.Err()
	}
	t.pending = appendRows(t.pending, run, t.columns)
	t.pendingRows += run.Rows.Len()
	if t.pendingRows < batchRows && len(t.pending) < batchBytes {
		return t.ctx.Err()
	}
	return t.flush()
}

// add takes any rows.
func (t *tester) add(run *extent.Run) error {
	if run = t.test.Selector.Apply(run); run == nil {
		return t.ctx.Err()
	}
	return t.addSelected(run)
}

// loosened returns rows that are not stored, and may have only some columns of a version, numbered from first.
func (t *tester) loosened(v *catalog.Version, rows *messages.Batch, first uint64) *extent.Run {
	return t.runOf(appendRows(nil, &extent.Run{Version: v, Rows: rows}, t.loose.Columns()), first)
}

func (t *tester) runOf(data []byte, first uint64) *extent.Run {
	rows := catalog.TrustedBatch(t.loose.Schema, data)
	return &extent.Run{Version: t.loose, Rows: rows, First: first, Commits: extent.Unstamped}
}

func (t *tester) flush() error {
	if t.pendingRows == 0 {
		return nil
	}
	seqs, err := t.test.Confirm(t.ctx, catalog.TrustedBatch(t.schema, t.pending))
	t.matched, t.pending, t.pendingRows = append(t.matched, seqs...), nil, 0
	return errMisfit(t.relation, err)
}

// take returns the numbers of the rows that have matched since it was last called.
func (t *tester) take() ([]uint64, error) {
	err := t.flush()
	matched := t.matched
	t.matched = nil
	return matched, err
}

// appendRows appends a run's rows with some columns.
func appendRows(dst []byte, run *extent.Run, columns []catalog.Column) []byte {
	conformers := make([]catalog.Conformer, len(columns))
	for i := range columns {
		conformers[i] = columns[i].In(run.Version)
	}
	var scratch [8]byte
	for row := range run.Rows.Len() {
		for i := range conformers {
			c := &conformers[i]
			dst = codec.AppendCell(dst, c.Cell(run.Cell(row, columns[i].ID, c.Position, &scratch)))
		}
	}
	return dst
}

// errMisfit says in which relation a condition has failed, if it has.
func errMisfit(r *journal.Relation, err error) error {
	if err == nil {
		return nil
	}
	if coded := messages.ErrUnavailable.Wrap(err); coded.Code == messages.ErrInvalid {
		return messages.ErrInvalid.Errorf("the condition does not fit %q: %s", r.Name, coded.Message)
	}
	return err
}
