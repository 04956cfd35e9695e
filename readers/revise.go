//go:build cgo

package readers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// maxTries is how often a statement runs while other writers keep changing its rows.
const maxTries = 1000

// revise runs an UPDATE or a DELETE as a query for the rows that it changes.
func (e *engine) revise(ctx context.Context, s actors.Statement, revise statement.Revise) (messages.Receipt, error) {
	if s.Revise == nil {
		return messages.Receipt{}, errSnapshotWrite
	}
	r := &reviser{engine: e, statement: s, Revise: revise, target: messages.Target{Name: revise.Table}}
	return e.commitRevision(ctx, s, func(state *journal.State) (*journal.Relation, table.Revision, error) {
		r.statement.View = state
		err := r.read(ctx)
		return r.table, r.revision, err
	})
}

// commitRevision commits what read makes of a table, and has it read again for as long as
// other writers change one of those rows first.
func (e *engine) commitRevision(
	ctx context.Context, s actors.Statement, read func(*journal.State) (*journal.Relation, table.Revision, error),
) (messages.Receipt, error) {
	relation, revision, err := read(s.View)
	if err != nil || len(revision.Seqs) == 0 {
		return messages.Receipt{}, err
	}
	if !e.turns.lined(relation.Generation()) {
		if receipt, _, err := s.Revise(ctx, relation, revision); !errors.Is(err, table.ErrStale) {
			return receipt, err
		}
	}
	end, err := e.turns.take(ctx, relation.Generation())
	if err != nil {
		return messages.Receipt{}, err
	}
	defer end()
	// The first try is likely to be refused, but it brings a view from after the wait.
	for range maxTries {
		receipt, newer, err := s.Revise(ctx, relation, revision)
		if !errors.Is(err, table.ErrStale) {
			return receipt, err
		}
		if relation, revision, err = read(newer); err != nil || len(revision.Seqs) == 0 {
			return messages.Receipt{}, err
		}
	}
	return messages.Receipt{}, messages.ErrConflict.Errorf("other writers changed the statement's rows each of the %d times that it ran: nothing was written, so change fewer rows at once", maxTries)
}

type reviser struct {
	statement.Revise
	engine    *engine
	statement actors.Statement
	target    messages.Target

	table    *journal.Relation
	revision table.Revision
	last     [][]byte // the cells of the revision's last row
}

// place ends a syntax error. It would be one in our query, and not in the user's statement.
var place = regexp.MustCompile(` \(line \d+, column \d+\)$`)

// read works out the revision at the statement's view.
func (r *reviser) read(ctx context.Context) (err error) {
	if r.table, err = r.statement.View.Find(r.target); err != nil {
		return err
	}
	r.target.Generation, r.revision = r.table.Generation(), table.Revision{}
	if r.table.Kind != messages.Table {
		return messages.ErrInvalid.Errorf("only a table takes UPDATE and DELETE, and %q is %s", r.table.Name, aKind(r.table.Kind))
	}
	s := r.statement
	var columns *messages.Schema
	if s.Text, columns, err = r.query(); err != nil {
		return err
	}
	session, err := r.engine.open(ctx, s, statement.Query{Span: statement.Span{End: len(s.Text)}})
	if refusal, ok := errors.AsType[*messages.Error](err); ok && place.MatchString(refusal.Message) {
		return cmp.Or(r.syntaxError(ctx), reworded(refusal, place.ReplaceAllString(refusal.Message, "")))
	} else if err != nil {
		return err
	}
	defer session.close()
	err = r.collect(ctx, session, columns)
	if err != nil && strings.Contains(err.Error(), ungrouped) && !strings.Contains(messages.FoldName(r.statement.Text), messages.SeqColumn) {
		return messages.ErrInvalid.Errorf("a new value cannot be an aggregate: put it in a subquery")
	}
	return session.blame(ctx, err)
}

// ungrouped is what DuckDB says of our query's first column if a value is an aggregate.
const ungrouped = `"` + messages.SeqColumn + `" must appear in the GROUP BY`

// syntaxError returns the one that DuckDB finds in the statement as the user wrote it, if any.
func (r *reviser) syntaxError(ctx context.Context) error {
	session, err := r.engine.connect(r.statement)
	if err != nil {
		return err
	}
	defer session.close()
	return rewrite.CheckSyntax(ctx, session, r.statement.Text)
}

// query returns a query, and its columns: each row's sequence number, its primary key,
// and for an UPDATE its new values. The assignments stay in order, for their parameters' sake.
func (r *reviser) query() (string, *messages.Schema, error) {
	alias := messages.QuoteName(r.Alias)
	kept, err := read.Project(r.table.Entry, append([]string{messages.SeqColumn}, r.table.Definition().PrimaryKey...))
	if err != nil {
		return "", nil, err
	}
	names := make([]string, len(r.Set))
	for i, assignment := range r.Set {
		names[i] = assignment.Column
	}
	assigned, err := writtenColumns(r.table, names)
	if err != nil {
		return "", nil, err
	}
	columns := kept.Schema().Columns()
	for _, c := range r.table.Schema().Columns() {
		if len(assigned) > 0 && !slices.ContainsFunc(slices.Concat(columns, assigned), func(other messages.Column) bool { return other.Name == c.Name }) {
			columns = append(columns, c)
		}
	}
	var items []string
	for _, c := range columns {
		items = append(items, alias+"."+messages.QuoteName(c.Name))
	}
	for _, assignment := range r.Set {
		items = append(items, "("+assignment.Value+")")
	}
	from := messages.QuoteName(r.Table) + " AS " + alias
	if r.From != "" {
		from += ", " + r.From
	}
	schema, err := messages.NewSchema(append(columns, assigned...)...)
	return fmt.Sprintf("SELECT %s FROM %s WHERE (%s) ORDER BY 1", strings.Join(items, ", "), from, cmp.Or(r.Where, "true")), schema, err
}

func (r *reviser) collect(ctx context.Context, session *session, columns *messages.Schema) error {
	query, origins, err := session.query.Assignments(ctx)
	if err != nil {
		return err
	}
	rows, err := session.Query(ctx, query.SQL, query.Params)
	if err != nil {
		return err
	}
	defer rows.Close()
	if rows.Schema().Len() != columns.Len() {
		return errNotOneValue
	}
	for page, err := range pages(rows) {
		if err == nil {
			err = r.add(page, columns, origins)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unlimited is for rows whose size is the store's to judge.
var unlimited = messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}

// add takes a page of the query, whose values are for some columns. The matches of one row come together.
func (r *reviser) add(page *messages.Batch, columns *messages.Schema, origins []assign.Origin) error {
	keySchema, schema := r.table.Version().Input(messages.DeleteRows).Schema, r.table.Schema()
	keys, rows := messages.NewBuilder(keySchema, unlimited), messages.NewBuilder(schema, unlimited)
	cells, row := make([][]byte, columns.Len()), make([][]byte, schema.Len())
	positions := make([]int, len(cells))
	for i := range positions {
		positions[i] = schema.Index(columns.Column(i).Name)
	}
	for i := range page.Len() {
		page.Cells(i, cells)
		seq, key := binary.LittleEndian.Uint64(cells[0]), cells[1:1+keySchema.Len()]
		number := len(r.revision.Seqs)
		again := number > 0 && r.revision.Seqs[number-1] == seq
		if !again {
			number++
		}
		for j := 1; j < len(cells); j++ {
			column, cell := columns.Column(j), cells[j]
			var err error
			if origins[j].Known() {
				cell, err = origins[j].Cell(column.Type)
			} else if j >= len(cells)-len(r.Set) {
				cell, err = origins[j].Convert(column.Type, page.Schema().Column(j).Type, cell)
			}
			if err != nil {
				return r.refuse(err, number, column.Name, key)
			}
			row[positions[j]] = cell
		}
		if again {
			if err := r.checkSame(row, number, key); err != nil {
				return err
			}
			continue
		}
		r.revision.Seqs, r.last = append(r.revision.Seqs, seq), append(r.last[:0], row...)
		err := keys.AppendCells(key...)
		if err == nil && r.Set != nil {
			err = rows.AppendCells(row...)
		}
		if err != nil {
			return r.refuse(err, number, messages.ErrInvalid.Wrap(err).Column, key)
		}
	}
	r.revision.Keys = append(r.revision.Keys, keys.Batch())
	if r.Set != nil {
		r.revision.Rows = append(r.revision.Rows, rows.Batch())
	}
	return nil
}

// checkSame refuses a further match of the last row that gives it other values, since nothing says which should count.
func (r *reviser) checkSame(row [][]byte, number int, key [][]byte) error {
	for i, cell := range row {
		if bytes.Equal(cell, r.last[i]) && (cell == nil) == (r.last[i] == nil) {
			continue
		}
		column := r.table.Schema().Column(i)
		err := messages.ErrInvalid.Errorf("FROM matches the row more than once, with both %s and %s: leave it one match",
			spell(column.Type, r.last[i]), spell(column.Type, cell))
		return r.refuse(err, number, column.Name, key)
	}
	return nil
}

// refuse locates an error. A row's number among those that match says little, so its primary key is added.
func (r *reviser) refuse(err error, number int, column string, key [][]byte) error {
	keySchema := r.table.Version().Input(messages.DeleteRows).Schema
	parts := make([]string, len(key))
	for i, cell := range key {
		parts[i] = keySchema.Column(i).Name + " = " + spell(keySchema.Column(i).Type, cell)
	}
	located := assign.Locate(err, number, column)
	located.Message += " (where " + strings.Join(parts, ", ") + ")"
	return located
}

// spell returns a value for a message.
func spell(t messages.Type, cell []byte) string {
	switch {
	case cell == nil:
		return "NULL"
	case t.Kind == messages.KindText:
		return fmt.Sprintf("%.60q", cell)
	}
	return fmt.Sprintf("%.60s", t.Format(cell))
}
