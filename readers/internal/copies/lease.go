//go:build cgo

package copies

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// Conn is the part of a connection to DuckDB that fills copies. Package duck documents the methods.
type Conn interface {
	Exec(ctx context.Context, script string) error
	Change(ctx context.Context, script string) (rows uint64, err error)
	Append(table string, rows *messages.Batch) error
	Load(ctx context.Context, table string, schema *messages.Schema, batches iter.Seq2[*messages.Batch, error]) error
}

// Lease holds the copies that one statement reads, so that the cache keeps them until [Lease.Release].
// One goroutine at a time uses it.
type Lease struct {
	cache *Cache
	conn  Conn
	held  []*rowCopy
	owner uint64 // see [Lease.KeepApart]
}

// Lease returns a lease that holds nothing yet, and that fills copies through conn.
func (c *Cache) Lease(conn Conn) Lease { return Lease{cache: c, conn: conn} }

// KeepApart has [Lease.Found] put each relation's rows in a copy that no other lease uses, so that a query can
// come upon none of theirs.
func (l *Lease) KeepApart() { l.owner = l.cache.owners.Add(1) }

// Release lets the cache drop the copies. The lease's [Rows] must not be read afterwards.
func (l *Lease) Release() {
	l.cache.release(l.held)
	l.held = nil
	if l.owner != 0 {
		l.cache.evict(func() []*rowCopy { return l.cache.unused(func(c *rowCopy) bool { return c.owner == l.owner }) })
	}
}

func (l *Lease) hold(relation *journal.Relation, wanted contents) *rowCopy {
	c := l.cache.hold(relation, wanted)
	l.held = append(l.held, c)
	return c
}

// Rows is some of the rows in a copy.
type Rows struct {
	in         *rowCopy
	condition  string
	first, end uint64 // the rowids of those that were found
}

// SQL returns a query for some columns of the rows.
func (r Rows) SQL(columns []messages.Column) string {
	selected := sqlcolumns.Select(columns, func(c messages.Column) string { return "t." + r.in.column(c.Name) })
	return fmt.Sprintf("%s FROM %s AS t WHERE %s", selected, r.in.table, r.condition)
}

// Through returns found rows with those that a lease which keeps them apart has found next. r may be zero.
func (r Rows) Through(next Rows) Rows {
	if r.in == nil {
		return next
	}
	return foundRows(r.in, r.first, next.end)
}

func foundRows(in *rowCopy, first, end uint64) Rows {
	return Rows{in: in, condition: fmt.Sprintf("t.rowid BETWEEN %d AND %d", first, end-1), first: first, end: end}
}

// Without leaves out the rows that have some sequence numbers.
func (r Rows) Without(seqs []uint64) Rows {
	if len(seqs) > 0 {
		list, _ := json.Marshal(seqs) // one string, which costs DuckDB's parser nothing for each number
		r.condition += fmt.Sprintf(" AND t.%s NOT IN (SELECT unnest('%s'::BIGINT[]))",
			r.in.column(messages.SeqColumn), list)
	}
	return r
}

// Span returns a stream's rows in a span that is not empty, with their system columns.
// sealed says that they are in a file which DuckDB cannot read.
func (l *Lease) Span(ctx context.Context, relation *journal.Relation, span timeline.Span, sealed bool) (Rows, error) {
	c := l.hold(relation, contents{from: span.From, system: true, sealed: sealed})
	if err := l.filler(c, relation).extend(ctx, span.Through); err != nil {
		return Rows{}, err
	}
	within := fmt.Sprintf("t.%s BETWEEN %d AND %d", c.column(messages.SeqColumn), span.From, span.Through)
	return Rows{in: c, condition: within}, nil
}

// Current returns the current rows of a table or a view, with their system columns, as they were
// after the change that has the sequence number seq. That must be at least 1.
func (l *Lease) Current(ctx context.Context, relation *journal.Relation, seq uint64) (Rows, error) {
	for {
		c := l.hold(relation, contents{from: seq, system: true, current: true})
		if c.through.Load() < seq {
			follower := changeFollower{filler: l.filler(c, relation)}
			err := c.change(ctx, func() error { return follower.catchUp(ctx, seq) })
			if errors.Is(err, errRetired) {
				continue // the cache does not offer a retired copy for changes that it lacks
			}
			if err != nil {
				return Rows{}, err
			}
		}
		made, ended := c.column(messages.SeqColumn), c.column(untilColumn)
		return Rows{in: c, condition: fmt.Sprintf("t.%s <= %d AND t.%s > %[2]d", made, seq, ended)}, nil
	}
}

// Found hands DuckDB the rows that an index has found, of which there must be at least one. They have
// the relation's own columns, which may be followed by all of its system columns.
func (l *Lease) Found(ctx context.Context, relation *journal.Relation, rows *messages.Batch) (Rows, error) {
	system := rows.Schema().Len() > relation.Schema().Len()
	c := l.hold(relation, contents{from: fromLookups, system: system, owner: l.owner})
	var first uint64
	err := c.change(ctx, func() error {
		if err := c.create(ctx, l.conn, rows.Schema()); err != nil {
			return err
		}
		first = c.rows.Load() // no row is ever deleted, so the next rowid is the number of rows
		return c.append(l.conn, rows)
	})
	if err != nil {
		return Rows{}, err
	}
	return foundRows(c, first, first+uint64(rows.Len())), nil
}

// filler is what it takes to add a relation's rows to a copy.
type filler struct {
	*rowCopy
	conn      Conn
	relation  *journal.Relation
	stepBytes int64 // see [Cache.StepBytes]
}

func (l *Lease) filler(c *rowCopy, relation *journal.Relation) filler {
	return filler{rowCopy: c, conn: l.conn, relation: relation, stepBytes: l.cache.StepBytes()}
}
