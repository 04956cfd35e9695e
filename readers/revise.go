//go:build cgo

package readers

import (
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
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

// maxTries is how often a statement runs while other writers keep changing its rows.
const maxTries = 1000

// revise runs an UPDATE or a DELETE as a query for the rows that it changes, and commits
// those unless one has changed since.
func (e *engine) revise(ctx context.Context, s actors.Statement, revise statement.Revise) (messages.Receipt, error) {
	if s.Revise == nil {
		return messages.Receipt{}, errSnapshotWrite
	}
	r := &reviser{engine: e, statement: s, Revise: revise, target: messages.Target{Name: revise.Table}}
	if err := r.read(ctx); err != nil || len(r.revision.Seqs) == 0 {
		return messages.Receipt{}, err
	}
	if !e.turns.lined(r.target.Generation) {
		if receipt, _, err := s.Revise(ctx, r.table, r.revision); !errors.Is(err, journal.ErrStale) {
			return receipt, err
		}
	}
	end, err := e.turns.take(ctx, r.target.Generation)
	if err != nil {
		return messages.Receipt{}, err
	}
	defer end()
	// The first try is likely to be refused, but it brings a view from after the wait.
	for range maxTries {
		receipt, newer, err := s.Revise(ctx, r.table, r.revision)
		if !errors.Is(err, journal.ErrStale) {
			return receipt, err
		}
		r.statement.View = newer
		if err := r.read(ctx); err != nil || len(r.revision.Seqs) == 0 {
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
	revision journal.Revision
}

// place ends a syntax error. It would be one in our query, and not in the user's statement.
var place = regexp.MustCompile(` \(line \d+, column \d+\)$`)

// read works out the revision at the statement's view.
func (r *reviser) read(ctx context.Context) (err error) {
	if r.table, err = r.statement.View.Find(r.target); err != nil {
		return err
	}
	r.target.Generation, r.revision = r.table.Generation(), journal.Revision{}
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
	kept, err := r.table.Project(append([]string{messages.SeqColumn}, r.table.Definition().PrimaryKey...))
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
	for i, c := range assigned {
		items = append(items, cast("("+r.Set[i].Value+")", c.Type))
	}
	from := messages.QuoteName(r.Table) + " AS " + alias
	if r.From != "" {
		from += ", " + r.From
	}
	schema, err := messages.NewSchema(append(columns, assigned...)...)
	return fmt.Sprintf("SELECT %s FROM %s WHERE (%s) ORDER BY 1", strings.Join(items, ", "), from, cmp.Or(r.Where, "true")), schema, err
}

func (r *reviser) collect(ctx context.Context, session *session, columns *messages.Schema) error {
	rows, err := session.rows(ctx, r.statement.Params)
	if err != nil {
		return err
	}
	defer rows.Close()
	if err := rows.ReadAs(columns); err != nil {
		return err
	}
	for page, err := range pages(rows) {
		if err == nil {
			err = r.add(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unlimited is for rows whose size is the store's to judge.
var unlimited = messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}

// add takes a page of the query. Where a join matches a row twice, the first match counts.
func (r *reviser) add(page *messages.Batch) error {
	keySchema, schema := r.table.Version().Input(messages.DeleteRows).Schema, r.table.Schema()
	keys, rows := messages.NewBuilder(keySchema, unlimited), messages.NewBuilder(schema, unlimited)
	cells, row := make([][]byte, page.Schema().Len()), make([][]byte, schema.Len())
	positions := make([]int, len(cells))
	for i := range positions {
		positions[i] = schema.Index(page.Schema().Column(i).Name)
	}
	for i := range page.Len() {
		page.Cells(i, cells)
		seq := binary.LittleEndian.Uint64(cells[0])
		if n := len(r.revision.Seqs); n > 0 && r.revision.Seqs[n-1] == seq {
			continue
		}
		r.revision.Seqs = append(r.revision.Seqs, seq)
		err := keys.AppendCells(cells[1 : 1+keySchema.Len()]...)
		if err == nil && r.Set != nil {
			for j := 1; j < len(cells); j++ {
				row[positions[j]] = cells[j]
			}
			err = rows.AppendCells(row...)
		}
		if err != nil {
			return err
		}
	}
	if r.revision.Keys = append(r.revision.Keys, keys.Batch()); r.Set != nil {
		r.revision.Rows = append(r.revision.Rows, rows.Batch())
	}
	return nil
}
