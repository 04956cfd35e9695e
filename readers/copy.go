//go:build cgo

package readers

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

// rowCopy is a DuckDB table with some of a relation's rows: adjacent ones of a stream,
// those that lookups have found, or current ones (see current.go). It only grows, so
// queries at any moment share it, each with its own bounds. To shrink, it is replaced.
type rowCopy struct {
	generation uint64
	schema     *messages.Schema // the relation's; a migration gives it another, and so another copy
	name       string           // the relation's
	table      string           // random, so that no query could name it even if one got past the sandbox
	born       timeline.Moment  // of the relation's last commit when the copy was begun
	contents
	columns *messages.Schema // of the table; set before ready is

	// turn is held by whoever changes the table. It is a channel so that a wait can be cancelled.
	turn  chan struct{}
	ready atomic.Bool   // the table exists
	rows  atomic.Uint64 // how many are committed in it
	bytes atomic.Int64  // about what those take
	progress

	// The cache's mutex guards these.
	users int
	used  time.Time
}

// contents says what a copy is for.
type contents struct {
	from   uint64 // the first row's sequence number, or lookups
	system bool   // it has the system columns, which only a lookup can do without
	sealed bool   // they are in files that DuckDB cannot read
	// current is set for a relation's current rows, which it has as of from and of some later commits.
	current bool
}

const (
	// lookups stands for a first sequence number in the copy that lookups add their rows to.
	lookups = 0
	// That copy is replaced once it has this many rows or bytes, as none is read twice.
	foundRows, foundBytes = 4096, 4 << 20
)

func newCopy(relation *journal.Relation, of contents) *rowCopy {
	return &rowCopy{
		generation: relation.Generation(), schema: relation.Schema(), name: relation.Name, table: "copy_" + rand.Text(),
		born: relation.HeadStamp().Time, contents: of, turn: make(chan struct{}, 1),
	}
}

func (t *rowCopy) isOf(relation *journal.Relation) bool {
	return relation != nil && relation.Generation() == t.generation && relation.Schema() == t.schema
}

// serves reports whether the copy is worth using for the rows from a sequence number on.
// It is not once most of it has been sealed or trimmed.
func (t *rowCopy) serves(from uint64) bool {
	if t.from == lookups {
		return from == lookups && t.rows.Load() < foundRows && t.bytes.Load() < foundBytes
	}
	return t.from <= from && from-t.from <= t.rows.Load()/2
}

// suits reports whether the copy is worth using for some contents.
func (t *rowCopy) suits(relation *journal.Relation, of contents) bool {
	switch {
	case !t.isOf(relation) || t.system != of.system || t.sealed != of.sealed || t.current != of.current:
		return false
	case t.current:
		return t.reaches(relation, of.from)
	}
	return t.serves(of.from)
}

// outdatedIn reports whether no query of a view, or of a later one, would use the copy.
func (t *rowCopy) outdatedIn(state *journal.State) bool {
	switch relation := state.Relation(t.generation); {
	case state.Moment() < t.born:
		return false
	case !t.isOf(relation):
		return true
	case t.from == lookups:
		return !t.serves(lookups)
	case t.current:
		return t.from <= relation.Head() && !t.reaches(relation, relation.Head())
	case t.sealed:
		return !slices.ContainsFunc(relation.Extents().Segments(), func(s *extent.Segment) bool { return t.serves(max(s.First, relation.First())) })
	default:
		return !slices.ContainsFunc(relation.Extents().Unsealed(), func(s timeline.Span) bool { return t.serves(s.From) })
	}
}

// change waits for its turn to change the table.
func (t *rowCopy) change(ctx context.Context, do func() error) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// add appends the rows that a lookup found, and returns the rowid of the first. Rowids
// count the rows that were committed, since none is ever deleted.
func (t *rowCopy) add(ctx context.Context, conn *duck.Conn, rows *messages.Batch) (first uint64, err error) {
	err = t.change(ctx, func() error {
		if err := t.create(ctx, conn, rows.Schema()); err != nil {
			return err
		}
		if err := conn.Append(t.table, rows); err != nil {
			return err
		}
		first = t.rows.Load()
		t.rows.Add(uint64(rows.Len()))
		t.bytes.Add(sizeOf(rows))
		return nil
	})
	return first, err
}

// loadStep is the rows in one transaction, and so the most work that a cancellation
// wastes. It is a whole number of DuckDB's row groups.
const loadStep = 4 * 122_880

// extend copies the rows that the table lacks, up to a sequence number. DuckDB cannot
// spill the long strings of an open transaction, so each ends after about stepBytes.
func (t *rowCopy) extend(ctx context.Context, conn *duck.Conn, relation *journal.Relation, through uint64, stepBytes int64) error {
	for t.from+t.rows.Load() <= through {
		if err := t.change(ctx, func() error { return t.step(ctx, conn, relation, through, stepBytes) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *rowCopy) step(ctx context.Context, conn *duck.Conn, relation *journal.Relation, through uint64, stepBytes int64) error {
	from := t.from + t.rows.Load()
	through = min(through, from-1+loadStep)
	if through < from {
		return nil
	}
	scan, err := read.NewScan(relation, read.ScanSpec{Columns: allColumns(relation), From: from, Through: through})
	if err != nil {
		return err
	}
	defer scan.Close()
	if err := t.create(ctx, conn, scan.Schema()); err != nil {
		return err
	}
	var bytes int64
	err = conn.Load(ctx, t.table, t.columns, func(yield func(*messages.Batch, error) bool) {
		for page, err := range pages(scan) {
			if err != nil {
				yield(nil, err)
				return
			}
			// A page may be a whole commit, and far more than one step.
			fits := sort.Search(page.Len(), func(n int) bool { return bytes+sizeOf(page.Slice(0, n+1)) >= stepBytes })
			full := fits < page.Len()
			if full {
				page = page.Slice(0, fits+1)
				through = binary.LittleEndian.Uint64(page.Cell(fits, t.columns.Index(messages.SeqColumn)))
			}
			bytes += sizeOf(page)
			if !yield(page, nil) || full {
				return
			}
		}
	})
	if err == nil {
		t.rows.Store(through + 1 - t.from)
		t.bytes.Add(bytes)
	}
	return err
}

// sizeOf estimates what rows take in DuckDB, where a string takes 16 bytes more, and a
// number about what it does here.
func sizeOf(rows *messages.Batch) int64 {
	return int64(len(rows.Bytes()) + rows.Len()*rows.Schema().Len()*4)
}

// create makes the table, unless it exists. Its columns go by number, so a user's names cannot clash with DuckDB's rowid.
func (t *rowCopy) create(ctx context.Context, conn *duck.Conn, columns *messages.Schema) error {
	if t.ready.Load() {
		return nil
	}
	declared := make([]string, columns.Len())
	for i := range declared {
		declared[i] = fmt.Sprintf("c%d %s", i, duck.TypeSQL(columns.Column(i).Type))
	}
	// If this were interrupted, the table might exist without our knowing.
	if err := conn.Exec(context.WithoutCancel(ctx), fmt.Sprintf("CREATE TABLE %s (%s)", t.table, strings.Join(declared, ", "))); err != nil {
		return err
	}
	t.columns = columns
	t.ready.Store(true)
	return nil
}

// rowsSQL returns a query for the needed columns of the rows that meet a condition.
func (t *rowCopy) rowsSQL(n need, condition string) string {
	selected := n.selectSQL(func(c messages.Column) string { return fmt.Sprint("t.c", t.columns.Index(c.Name)) })
	return fmt.Sprintf("%s FROM %s AS t WHERE %s", selected, t.table, condition)
}

func (t *rowCopy) spanSQL(n need, span timeline.Span) string {
	return t.rowsSQL(n, fmt.Sprintf("t.c%d BETWEEN %d AND %d", t.columns.Index(messages.SeqColumn), span.From, span.Through))
}
