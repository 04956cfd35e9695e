//go:build cgo

package copies

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

// rowCopy is a DuckDB table with some of a relation's rows: consecutive rows of a stream (see span.go),
// current rows (see current.go), or the rows that lookups have found. No row is ever deleted from it.
// When too much of it is of no use, the cache makes another.
type rowCopy struct {
	generation uint64
	schema     *messages.Schema // the relation's; a migration changes it, and so needs another copy
	erasure    uint64           // the relation's last; a later one needs another copy
	name       string           // the relation's
	table      string           // random, so that no query could name it even if one got past the sandbox
	started    timeline.Moment  // of the relation's last commit when the copy was made
	contents
	columns *messages.Schema // of the table; set before created is

	// lock is held by whoever changes the table. It is a channel so that a wait can be cancelled.
	lock    chan struct{}
	created atomic.Bool   // the table exists
	rows    atomic.Uint64 // how many rows are committed in the table
	bytes   atomic.Int64  // about how much memory they take
	progress

	// The cache's mutex guards these.
	users    int
	lastUsed time.Time
}

// contents says which rows a copy is for.
type contents struct {
	from    uint64 // the sequence number at which it starts, or fromLookups
	system  bool   // it has the system columns, which only the rows of lookups may lack
	sealed  bool   // the rows are in files that DuckDB cannot read
	current bool   // it has a relation's current rows as of from, and follows the changes after that
	owner   uint64 // the one lease that uses it, or 0 for any
}

const (
	// fromLookups takes the place of a first sequence number in a copy that lookups add their rows to.
	fromLookups = 0
	// Only one query reads each row of such a copy, so it is replaced once it has this many rows or bytes.
	maxFoundRows  = 4096
	maxFoundBytes = 4 << 20
)

func newCopy(relation *journal.Relation, wanted contents) *rowCopy {
	return &rowCopy{
		generation: relation.Generation(),
		schema:     relation.Schema(),
		erasure:    relation.Extents().LastErasure(),
		name:       relation.Name,
		table:      "copy_" + rand.Text(),
		started:    relation.HeadStamp().Time,
		contents:   wanted,
		lock:       make(chan struct{}, 1),
	}
}

func (c *rowCopy) isOf(relation *journal.Relation) bool {
	return relation != nil && relation.Generation() == c.generation && relation.Schema() == c.schema &&
		relation.Extents().LastErasure() == c.erasure
}

// suits reports whether the copy is worth using for some contents.
func (c *rowCopy) suits(relation *journal.Relation, wanted contents) bool {
	switch {
	case !c.isOf(relation), c.system != wanted.system, c.sealed != wanted.sealed, c.current != wanted.current:
		return false
	case c.owner != 0 || wanted.owner != 0:
		return c.owner == wanted.owner
	case c.current:
		return c.reaches(relation, wanted.from)
	}
	return c.serves(wanted.from)
}

// serves reports whether the copy is worth using for the rows from a sequence number on, or for a lookup.
// A copy of a stream's rows is not, once most of them have been sealed or trimmed.
func (c *rowCopy) serves(from uint64) bool {
	if c.from == fromLookups {
		return from == fromLookups && c.rows.Load() < maxFoundRows && c.bytes.Load() < maxFoundBytes
	}
	return c.from <= from && from-c.from <= c.rows.Load()/2
}

// outdatedIn reports whether no query at a state, or at a later one, would use the copy.
func (c *rowCopy) outdatedIn(state *journal.State) bool {
	relation := state.Relation(c.generation)
	switch {
	case state.Moment() < c.started: // a state from before the copy cannot tell
		return false
	case !c.isOf(relation):
		return true
	case c.from == fromLookups:
		return !c.serves(fromLookups)
	case c.current:
		return c.from <= relation.Head() && !c.reaches(relation, relation.Head())
	case c.sealed:
		served := func(s *extent.Segment) bool { return c.serves(max(s.First, relation.First())) }
		return !slices.ContainsFunc(relation.Extents().Segments(), served)
	default:
		served := func(s timeline.Span) bool { return c.serves(s.From) }
		return !slices.ContainsFunc(relation.Extents().Unsealed(), served)
	}
}

// change calls do while it holds the lock on the table.
func (c *rowCopy) change(ctx context.Context, do func() error) error {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// create makes the table, unless it exists.
func (c *rowCopy) create(ctx context.Context, conn Conn, columns *messages.Schema) error {
	if c.created.Load() {
		return nil
	}
	declared := make([]string, columns.Len())
	for i := range declared {
		declared[i] = columnName(i) + " " + duck.TypeSQL(columns.Column(i).Type)
	}
	script := fmt.Sprintf("CREATE TABLE %s (%s)", c.table, strings.Join(declared, ", "))
	// If this were interrupted, the table might exist without our knowing.
	if err := conn.Exec(context.WithoutCancel(ctx), script); err != nil {
		return err
	}
	c.columns = columns
	c.created.Store(true)
	return nil
}

// columnName names a table's columns by position, so that a user's names cannot clash with DuckDB's rowid.
func columnName(position int) string { return "c" + strconv.Itoa(position) }

// column returns the table's name for one of the relation's columns.
func (c *rowCopy) column(name string) string { return columnName(c.columns.Index(name)) }

// append commits up to [duck.MaxAppendRows] rows to the table.
func (c *rowCopy) append(conn Conn, rows *messages.Batch) error {
	if err := conn.Append(c.table, rows); err != nil {
		return err
	}
	c.rows.Add(uint64(rows.Len()))
	c.bytes.Add(SizeOf(rows))
	return nil
}

// SizeOf estimates the bytes that rows take in DuckDB. There a string takes 16 bytes more than
// it does in a batch, and a number takes about the same.
func SizeOf(rows *messages.Batch) int64 {
	return int64(len(rows.Bytes()) + rows.Len()*rows.Schema().Len()*4)
}
