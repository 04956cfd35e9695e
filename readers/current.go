//go:build cgo

package readers

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
	"github.com/leatdb/leat/readers/internal/duck"
)

// A copy of current rows starts with those of one moment, and follows the changes after it.
// Each row has the number of the change that made it and of the one that ended it, so queries
// at all those moments share the copy. A change names the row that it ends only by its values,
// which in a view need not be unique, so rows are matched by their digests, the oldest first.
const (
	digestColumn = "_leat_digest"
	untilColumn  = "_leat_until"

	standing = math.MaxInt64 // ends a row that no change has
	ending   = 0             // ends the mark that a change leaves for the row that it ends
)

// A copy takes half as many changes as it began with rows, and as many bytes again, and
// these besides. It is then replaced, so its size follows the rows and not their history.
const spareChanges, spareBytes = 1024, 4 << 20

// progress is how far a copy of current rows has got.
type progress struct {
	through    atomic.Uint64 // the last change that it has, or 0 until it has its first rows
	firstRows  atomic.Uint64
	firstBytes int64
	spent      atomic.Bool // it takes no more changes
}

var errSpent = errors.New("the copy takes no more changes")

// reaches reports whether the copy has the rows as of a sequence number, or can catch up for less than a new one costs.
func (t *rowCopy) reaches(relation *journal.Relation, seq uint64) bool {
	through := t.through.Load()
	if seq < t.from || seq <= through {
		return seq >= t.from
	}
	return !t.spent.Load() && max(t.from, through) >= relation.Trimmed.Last && seq-t.from <= spareChanges+t.firstRows.Load()/2
}

// scanCurrent reads a relation's current rows from a copy.
func (s *session) scanCurrent(ctx context.Context, n need) ([]part, *access, error) {
	plan, seq := &access{Plan: "scan"}, n.span.Through
	if seq == 0 {
		return nil, plan, nil
	}
	var t *rowCopy
	for t == nil || t.through.Load() < seq {
		t = s.hold(n.relation, contents{from: seq, system: true, current: true})
		if t.through.Load() >= seq {
			break
		}
		c := copier{rowCopy: t, conn: s.Conn, relation: n.relation, stepBytes: s.cache.budget / 4}
		if err := t.change(ctx, func() error { return c.reach(ctx, seq) }); err != nil && !errors.Is(err, errSpent) {
			return nil, nil, err
		}
	}
	rows := t.rowsSQL(n, fmt.Sprintf("t.c%d <= %d AND t.c%d > %[2]d", t.columns.Index(messages.SeqColumn), seq, t.columns.Index(untilColumn)))
	if s.explaining {
		count, err := s.All(ctx, "SELECT count(*) FROM ("+rows+")", nil)
		if err != nil {
			return nil, nil, err
		}
		plan.Rows = int64(binary.LittleEndian.Uint64(count.Cell(0, 0)))
	}
	return []part{{sql: rows}}, plan, nil
}

// copier fills a copy of current rows, during its turn.
type copier struct {
	*rowCopy
	conn      *duck.Conn
	relation  *journal.Relation
	stepBytes int64

	pending []byte // rows for the table
	count   int    // of those
}

func (c *copier) reach(ctx context.Context, seq uint64) (err error) {
	switch {
	case c.through.Load() >= seq:
		return nil
	case c.spent.Load():
		return errSpent
	case c.through.Load() == 0:
		err = c.load(ctx)
	}
	if err == nil && c.through.Load() < seq {
		// It is soon done, and to stop part of the way would cost everyone the copy.
		err = c.follow(context.WithoutCancel(ctx), seq)
	}
	c.spent.Store(err != nil)
	return err
}

func (c *copier) load(ctx context.Context) error {
	scan, err := read.NewScan(c.relation, read.ScanSpec{Columns: allColumns(c.relation), Through: c.from})
	if err != nil {
		return err
	}
	defer scan.Close()
	columns := append(scan.Schema().Columns(),
		messages.Column{Name: digestColumn, Type: messages.Type{Kind: messages.KindUUID}},
		messages.Column{Name: untilColumn, Type: messages.Type{Kind: messages.KindBigInt}})
	for i := range columns {
		columns[i].NotNull = false // a mark has no values
	}
	schema, err := messages.NewSchema(columns...)
	if err == nil {
		err = c.create(ctx, c.conn, schema)
	}
	if err != nil {
		return err
	}
	for page, err := range pages(scan) {
		for i := 0; err == nil && i < page.Len(); i++ {
			row := page.EncodedRow(i)
			own := len(row) - len(stampColumns)*numberBytes
			err = c.put(ctx, row[:own], row[own:], row[:own], standing)
		}
		if err != nil {
			return err
		}
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	c.firstBytes = c.bytes.Load()
	c.firstRows.Store(c.rows.Load())
	c.through.Store(c.from)
	return nil
}

func (c *copier) follow(ctx context.Context, seq uint64) error {
	own, err := read.Project(c.relation.Entry, nil)
	if err != nil {
		return err
	}
	after, ended := c.through.Load(), uint64(0)
	nulls := make([]byte, own.Schema().Len())
	var stamp []byte
	err = read.Changes(c.relation, after, seq, func(v *catalog.Version, step *messages.Commit) error {
		err := own.Step(v, step)
		for i, updates := 0, 0; err == nil && i < step.Rows.Len(); i++ {
			if c.bytes.Load()+int64(len(c.pending)) > 2*c.firstBytes+spareBytes {
				return errSpent
			}
			stamp = appendNumber(appendNumber(appendNumber(stamp[:0], step.Seq(i)), step.Last), uint64(timeline.MomentOf(step.Time)))
			row := step.Rows.EncodedRow(i)
			old := row
			if step.Op(i) == messages.Update {
				old, updates = step.Old.EncodedRow(updates), updates+1
			}
			if step.Op(i) != messages.Insert {
				ended, err = ended+1, c.put(ctx, nulls, stamp, old, ending)
			}
			if step.Op(i) != messages.Delete && err == nil {
				err = c.put(ctx, row, stamp, row, standing)
			}
		}
		return err
	})
	if err == nil {
		err = c.flush(ctx)
	}
	if err == nil && ended > 0 {
		err = c.end(ctx, after, ended)
	}
	if err == nil {
		c.through.Store(seq)
	}
	return err
}

// end ends a row for each of the marks after a sequence number.
func (c *copier) end(ctx context.Context, after, marks uint64) error {
	ended, err := c.conn.Change(ctx, fmt.Sprintf(`UPDATE %[1]s AS t SET c%[4]d = found.seq FROM (
		WITH marks AS (
			SELECT c%[3]d AS digest, c%[2]d AS seq, row_number() OVER (PARTITION BY c%[3]d ORDER BY c%[2]d) AS nth
			FROM %[1]s WHERE c%[2]d > %[5]d AND c%[4]d = %[6]d
		), candidates AS (
			SELECT c%[3]d AS digest, rowid AS id, row_number() OVER (PARTITION BY c%[3]d ORDER BY rowid) AS nth
			FROM %[1]s WHERE c%[4]d = %[7]d AND c%[3]d IN (SELECT digest FROM marks)
		) SELECT id, seq FROM candidates JOIN marks USING (digest, nth)
		) AS found WHERE t.rowid = found.id`,
		c.table, c.columns.Index(messages.SeqColumn), c.columns.Index(digestColumn), c.columns.Index(untilColumn), after, ending, standing))
	if err == nil && ended != marks {
		return errSpent
	}
	return err
}

// put adds a row from its encoded parts. The digest is that of a relation's row.
func (c *copier) put(ctx context.Context, values, stamp, digested []byte, until uint64) error {
	digest := identity.Sum(digested)
	c.pending = append(append(c.pending, values...), stamp...)
	c.pending = appendNumber(framing.Append(c.pending, digest[:]), until)
	c.count++
	if c.count < duck.MaxAppendRows && int64(len(c.pending)) < min(c.stepBytes, maxPending) {
		return nil
	}
	return c.flush(ctx)
}

const maxPending = 16 << 20

func (c *copier) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil || c.count == 0 {
		return err
	}
	rows, err := messages.NewBatch(c.columns, c.pending)
	if err == nil {
		err = c.conn.Append(c.table, rows)
	}
	if err != nil {
		return err
	}
	c.rows.Add(uint64(rows.Len()))
	c.bytes.Add(sizeOf(rows))
	c.pending, c.count = c.pending[:0], 0
	return nil
}

// numberBytes is what appendNumber appends.
const numberBytes = 1 + 8

func appendNumber(row []byte, n uint64) []byte {
	return framing.Append(row, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), n))
}
