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
	"slices"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/assign"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// revise runs an UPDATE or a DELETE as a query for the rows that it changes.
func (e *engine) revise(ctx context.Context, s plan.Statement, revise statement.Revise) (messages.Receipt, error) {
	r := &reviser{engine: e, statement: s, Revise: revise, target: messages.Target{Name: revise.Table}}
	return e.commitRevision(ctx, s, func(state *journal.State) (*journal.Relation, table.Revision, error) {
		r.statement.State = state
		err := r.read(ctx)
		if err == nil && len(revise.Set) == 0 {
			err = state.ErrSoleCopy(r.table)
		}
		return r.table, r.revision, err
	})
}

// reviser works out what an UPDATE or a DELETE changes.
type reviser struct {
	statement.Revise
	engine    *engine
	statement plan.Statement
	target    messages.Target
	only      *given // if set, the rows that it reads in place of the table's

	table    *journal.Relation
	revision table.Revision
	last     [][]byte // the cells of the revision's last row
}

// read works out the revision at the statement's state.
func (r *reviser) read(ctx context.Context) (err error) {
	r.table, err = r.statement.State.Find(r.target)
	if err != nil {
		return err
	}
	r.target.Generation = r.table.Generation() // so that a later try cannot find another table of the same name
	r.revision = table.Revision{}
	if r.table.Kind != messages.Table {
		return messages.ErrInvalid.Errorf("only a table takes UPDATE and DELETE, and %q is %s",
			r.table.Name, withArticle(r.table.Kind))
	}
	return r.readRows(ctx)
}

// readRows is read once the table has been found.
func (r *reviser) readRows(ctx context.Context) error {
	text, columns, err := r.query()
	if err != nil {
		return err
	}
	session, err := r.prepare(ctx, text)
	if refusal, ok := errors.AsType[*messages.Error](err); ok && errorPosition.MatchString(refusal.Message) {
		return cmp.Or(r.engine.syntaxError(ctx, r.statement), withoutPosition(refusal))
	}
	if err != nil {
		return err
	}
	defer session.Close()
	err = r.collect(ctx, session, columns)
	if err != nil && r.assignsAggregate(err) {
		return messages.ErrInvalid.Errorf("a new value cannot be an aggregate: put it in a subquery")
	}
	return session.orDamage(ctx, err)
}

func (r *reviser) prepare(ctx context.Context, query string) (*session, error) {
	s := r.statement
	s.Text = query
	if r.only != nil {
		return r.engine.prepareOver(ctx, s, r.only)
	}
	return r.engine.prepare(ctx, s, statement.Query{Range: statement.Range{End: len(query)}})
}

// assignsAggregate reports whether the query failed because a new value is an aggregate. DuckDB then
// complains of the sequence number that we select, although the user's statement never names it.
func (r *reviser) assignsAggregate(failure error) bool {
	const complaint = `"` + messages.SeqColumn + `" must appear in the GROUP BY`
	return strings.Contains(failure.Error(), complaint) &&
		!strings.Contains(messages.FoldName(r.statement.Text), messages.SeqColumn)
}

// syntaxError returns the error that DuckDB finds in the statement as the user wrote it, if any.
func (e *engine) syntaxError(ctx context.Context, s plan.Statement) error {
	session, err := e.newSession(s)
	if err != nil {
		return err
	}
	defer session.Close()
	return rewrite.CheckSyntax(ctx, session, s.Text)
}

// revisionKey returns the columns by which, with its sequence number, a revision finds a row. There may be none.
func revisionKey(of *journal.Relation) []string {
	if of.Version().Keyless {
		return of.Key
	}
	return of.PrimaryKey
}

// query returns the query for the rows that change, and its columns. Those are each row's sequence number
// and key and, for an UPDATE, the columns that it leaves alone and then the new values.
// The assignments stay in the order written, so that their parameters do too.
func (r *reviser) query() (string, *messages.Schema, error) {
	names := make([]string, len(r.Set))
	for i, assignment := range r.Set {
		names[i] = assignment.Column
	}
	seqAndKey := append([]string{messages.SeqColumn}, revisionKey(r.table)...)
	identifying, err := read.Project(r.table.Entry, seqAndKey)
	if err != nil {
		return "", nil, err
	}
	assigned, err := writtenColumns(r.table, names)
	if err != nil {
		return "", nil, err
	}
	kept := identifying.Schema().Columns()
	if len(assigned) > 0 {
		for _, c := range r.table.Schema().Columns() {
			if !hasColumn(kept, c.Name) && !hasColumn(assigned, c.Name) {
				kept = append(kept, c)
			}
		}
	}

	alias := messages.QuoteName(r.Alias)
	var items []string
	for _, c := range kept {
		items = append(items, alias+"."+messages.QuoteName(c.Name))
	}
	for _, assignment := range r.Set {
		items = append(items, "("+assignment.Value+")")
	}
	from := "main." + messages.QuoteName(r.Table) + " AS " + alias // so that no name from WITH hides it
	if r.From != "" {
		from += ", " + r.From
	}
	where := cmp.Or(r.Where, "true")
	text := fmt.Sprintf("%s SELECT %s FROM %s WHERE (%s) ORDER BY 1", r.With, strings.Join(items, ", "), from, where)
	schema, err := messages.NewSchema(append(kept, assigned...)...)
	return text, schema, err
}

func hasColumn(columns []messages.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c messages.Column) bool { return c.Name == name })
}

// collect runs the query, and adds its rows to the revision.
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
	for i, origin := range origins {
		column := columns.Column(i)
		if err := origin.Check(column.Type, rows.Schema().Column(i).Type); err != nil {
			return assign.Locate(err, 0, column.Name)
		}
	}
	for page, err := range pages(rows) {
		if err != nil {
			return err
		}
		if err := r.add(page, columns, origins); err != nil {
			return err
		}
	}
	return nil
}

// unlimited is for building rows whose size the store will check when it commits them.
var unlimited = messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}

// add adds a page of the query's result to the revision. A FROM clause may match one row of the table
// several times, and the query's ORDER BY puts those matches next to each other.
func (r *reviser) add(page *messages.Batch, columns *messages.Schema, origins []assign.Origin) error {
	keySchema, schema := r.table.Version().Input(messages.DeleteRows).Schema, r.table.Schema()
	keys, rows := messages.NewBuilder(keySchema, unlimited), messages.NewBuilder(schema, unlimited)
	cells, row := make([][]byte, columns.Len()), make([][]byte, schema.Len())
	positions, keyWidth := make([]int, len(cells)), len(revisionKey(r.table))
	for i := range positions {
		positions[i] = schema.Index(columns.Column(i).Name)
	}
	for i := range page.Len() {
		page.Cells(i, cells)
		seq := binary.LittleEndian.Uint64(cells[0])
		key := cells[1 : 1+keyWidth]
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
		r.revision.Seqs = append(r.revision.Seqs, seq)
		r.last = append(r.last[:0], row...)
		if keyWidth > 0 {
			if err := keys.AppendCells(key...); err != nil {
				return r.refuse(err, number, messages.ErrInvalid.Wrap(err).Column, key)
			}
		}
		if r.Set == nil {
			continue
		}
		r.markDefaults(rows)
		if err := rows.AppendCells(row...); err != nil {
			return r.refuse(err, number, messages.ErrInvalid.Wrap(err).Column, key)
		}
	}
	r.revision.Keys = append(r.revision.Keys, keys.Batch())
	if r.Set == nil {
		return nil
	}
	filled, err := r.statement.Defaults(rows.Batch())
	r.revision.Rows = append(r.revision.Rows, filled)
	return err
}

// markDefaults leaves the columns that are set to DEFAULT out of a builder's next row.
func (r *reviser) markDefaults(b *messages.Builder) {
	for _, assignment := range r.Set {
		if assignment.Default {
			rows.MarkAbsent(b, b.Schema().Index(assignment.Column))
		}
	}
}

// checkSame refuses a further match of the last row that gives it other values,
// since nothing says which match should count.
func (r *reviser) checkSame(row [][]byte, number int, key [][]byte) error {
	for i, cell := range row {
		if bytes.Equal(cell, r.last[i]) && (cell == nil) == (r.last[i] == nil) {
			continue
		}
		column := r.table.Schema().Column(i)
		err := messages.ErrInvalid.Errorf(
			"FROM matches the row more than once, with both %s and %s: leave it one match",
			spell(column.Type, r.last[i]), spell(column.Type, cell))
		return r.refuse(err, number, column.Name, key)
	}
	return nil
}

// refuse says which row and column an error is about. A row's number among those that
// match says little, so the message also gives its key, if it has one.
func (r *reviser) refuse(err error, number int, column string, key [][]byte) error {
	keySchema := r.table.Version().Input(messages.DeleteRows).Schema
	parts := make([]string, len(key))
	for i, cell := range key {
		parts[i] = keySchema.Column(i).Name + " = " + spell(keySchema.Column(i).Type, cell)
	}
	located := assign.Locate(err, number, column)
	if len(parts) > 0 {
		located.Message += " (where " + strings.Join(parts, ", ") + ")"
	}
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
