//go:build cgo

package copies

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// A copy of current rows starts with the rows of one moment, and follows the changes after it.
// Each row has the sequence numbers of the change that made it and of the change that ended it,
// so queries at all those moments share the copy.
//
// An update or a delete names the row that it ends only by its values, which in a view need not be
// unique. So it first adds a marker with the digest of those values, and each marker then ends the
// oldest current row that has the same digest. In a table with no primary key a change has the number of
// the row that it ends, and the digest is of that.
const (
	digestColumn = "_leat_digest"
	untilColumn  = "_leat_until"

	untilNever  = math.MaxInt64 // the until of a row that no change has ended
	untilMarker = 0             // the until of a marker, which no query therefore selects
)

// A copy follows half as many changes as it began with rows, and grows to twice its first size, each
// plus this allowance. It is then replaced, so that its size depends on the rows and not on their history.
const (
	spareChanges = 1024
	spareBytes   = 4 << 20
)

// maxPendingBytes is the most that is buffered before it goes to DuckDB, however large the cache.
const maxPendingBytes = 16 << 20

// progress is how far a copy of current rows has got.
type progress struct {
	through    atomic.Uint64 // the last change that it has, or 0 until it has its first rows
	firstRows  atomic.Uint64 // how many rows it began with
	firstBytes int64         // and their size
	retired    atomic.Bool   // it takes no more changes, but still serves those that it has
}

var errRetired = errors.New("the copy takes no more changes")

// reaches reports whether the copy has the rows as of a sequence number, or can catch up for
// less than a new copy would cost.
func (c *rowCopy) reaches(relation *journal.Relation, seq uint64) bool {
	through := c.through.Load()
	switch {
	case seq < c.from:
		return false
	case seq <= through:
		return true
	case c.retired.Load():
		return false
	case max(c.from, through) < relation.Trimmed.Last: // the changes that it lacks are gone
		return false
	}
	return seq-c.from <= spareChanges+c.firstRows.Load()/2
}

// changeFollower fills a copy of current rows. Its caller holds the copy's lock.
type changeFollower struct {
	filler
	pending     []byte // encoded rows that are not in the table yet
	pendingRows int
}

// catchUp brings the copy up to a sequence number. A failure retires the copy, since it
// may then have only a part of a change.
func (f *changeFollower) catchUp(ctx context.Context, seq uint64) (err error) {
	if f.through.Load() >= seq {
		return nil
	}
	if f.retired.Load() {
		return errRetired
	}
	defer func() { f.retired.Store(err != nil) }()
	if f.through.Load() == 0 {
		if err := f.load(ctx); err != nil {
			return err
		}
	}
	if f.through.Load() >= seq {
		return nil
	}
	// Following is quick, and a cancellation part of the way would take the copy from every other query.
	return f.follow(context.WithoutCancel(ctx), seq)
}

// load creates the table, and copies the rows that it begins with.
func (f *changeFollower) load(ctx context.Context) error {
	scan, err := read.NewScan(f.relation, read.ScanSpec{Columns: sqlcolumns.All(f.relation), Through: f.from})
	if err != nil {
		return err
	}
	defer scan.Close()
	schema, err := currentSchema(scan.Schema())
	if err != nil {
		return err
	}
	if err := f.create(ctx, f.conn, schema); err != nil {
		return err
	}
	for !scan.Done() {
		page, err := scan.Next()
		if err != nil {
			return err
		}
		for i := range page.Len() {
			row := rows.Encoded(page, i)
			own := len(row) - len(sqlcolumns.Stamps)*numberBytes
			seq := binary.LittleEndian.Uint64(page.Cell(i, f.relation.Schema().Len()))
			if err := f.put(ctx, row[:own], row[own:], f.digest(row[:own], seq), untilNever); err != nil {
				return err
			}
		}
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	f.firstBytes = f.bytes.Load()
	f.firstRows.Store(f.rows.Load())
	f.through.Store(f.from)
	return nil
}

// currentSchema returns the columns of the table, given the relation's own and system columns.
func currentSchema(scanned *messages.Schema) (*messages.Schema, error) {
	columns := append(scanned.Columns(),
		messages.Column{Name: digestColumn, Type: messages.Type{Kind: messages.KindUUID}},
		messages.Column{Name: untilColumn, Type: messages.Type{Kind: messages.KindBigInt}})
	for i := range columns {
		columns[i].NotNull = false // a marker has no values
	}
	return messages.NewSchema(columns...)
}

// follow applies the changes that the copy lacks, up to a sequence number.
func (f *changeFollower) follow(ctx context.Context, seq uint64) error {
	after := f.through.Load()
	markers, err := f.putChanges(ctx, after, seq)
	if err != nil {
		return err
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	if markers > 0 {
		if err := f.endRows(ctx, after, markers); err != nil {
			return err
		}
	}
	f.through.Store(seq)
	return nil
}

// putChanges adds the new row of each insert and update, and a marker for each update and delete.
func (f *changeFollower) putChanges(ctx context.Context, after, through uint64) (markers uint64, err error) {
	own, err := read.Project(f.relation.Entry, nil)
	if err != nil {
		return 0, err
	}
	nulls := make([]byte, own.Schema().Len())
	var stamps []byte
	err = read.Changes(f.relation, after, through, func(run *extent.Run, step *messages.Commit) error {
		if err := own.Step(run.Version, step); err != nil {
			return err
		}
		updates := 0
		for i := range step.Rows.Len() {
			if f.bytes.Load()+int64(len(f.pending)) > 2*f.firstBytes+spareBytes {
				return errRetired
			}
			stamps = appendStamps(stamps[:0], step, i)
			row := rows.Encoded(step.Rows, i)
			old := row
			if step.Op(i) == messages.Update {
				old = rows.Encoded(step.Old, updates)
				updates++
			}
			if step.Op(i) != messages.Insert {
				markers++
				var ended uint64
				if run.Version.Keyless {
					ended = run.Version.Ended(run.Rows, int(step.Seq(i)-run.First))
				}
				if err := f.put(ctx, nulls, stamps, f.digest(old, ended), untilMarker); err != nil {
					return err
				}
			}
			if step.Op(i) != messages.Delete {
				if err := f.put(ctx, row, stamps, f.digest(row, step.Seq(i)), untilNever); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return markers, err
}

// endRowsSQL pairs the nth marker that has a digest with the nth current row that has it.
const endRowsSQL = `UPDATE %[1]s AS t SET %[4]s = found.seq FROM (
	WITH markers AS (
		SELECT %[3]s AS digest, %[2]s AS seq, row_number() OVER (PARTITION BY %[3]s ORDER BY %[2]s) AS nth
		FROM %[1]s WHERE %[2]s > %[5]d AND %[4]s = %[6]d
	), candidates AS (
		SELECT %[3]s AS digest, rowid AS id, row_number() OVER (PARTITION BY %[3]s ORDER BY rowid) AS nth
		FROM %[1]s WHERE %[4]s = %[7]d AND %[3]s IN (SELECT digest FROM markers)
	) SELECT id, seq FROM candidates JOIN markers USING (digest, nth)
	) AS found WHERE t.rowid = found.id`

// endRows ends a row for each of the markers after a sequence number. It gives up the copy if one has no row.
func (f *changeFollower) endRows(ctx context.Context, after, markers uint64) error {
	seq, digest, until := f.column(messages.SeqColumn), f.column(digestColumn), f.column(untilColumn)
	update := fmt.Sprintf(endRowsSQL, f.table, seq, digest, until, after, untilMarker, untilNever)
	ended, err := f.conn.Change(ctx, update)
	if err != nil {
		return err
	}
	if ended != markers {
		return errRetired
	}
	return nil
}

// digest returns what a marker knows one of the relation's rows by.
func (f *changeFollower) digest(row []byte, seq uint64) identity.ID {
	if f.relation.Version().Keyless {
		row = appendNumber(nil, seq)
	}
	return identity.Sum(row)
}

// put buffers a row or a marker, given its encoded parts.
func (f *changeFollower) put(ctx context.Context, values, stamps []byte, digest identity.ID, until uint64) error {
	f.pending = append(f.pending, values...)
	f.pending = append(f.pending, stamps...)
	f.pending = codec.AppendCell(f.pending, digest[:])
	f.pending = appendNumber(f.pending, until)
	f.pendingRows++
	if f.pendingRows < duck.MaxAppendRows && int64(len(f.pending)) < min(f.stepBytes, maxPendingBytes) {
		return nil
	}
	return f.flush(ctx)
}

func (f *changeFollower) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if f.pendingRows == 0 {
		return nil
	}
	rows, err := messages.NewBatch(f.columns, f.pending)
	if err != nil {
		return err
	}
	if err := f.append(f.conn, rows); err != nil {
		return err
	}
	f.pending, f.pendingRows = f.pending[:0], 0
	return nil
}

// appendStamps appends the cells of [sqlcolumns.Stamps] for one change of a commit.
func appendStamps(row []byte, commit *messages.Commit, change int) []byte {
	row = appendNumber(row, commit.Seq(change))
	row = appendNumber(row, commit.Last)
	return appendNumber(row, uint64(timeline.MomentOf(commit.Time)))
}

// numberBytes is how many bytes appendNumber appends.
const numberBytes = 1 + 8

func appendNumber(row []byte, n uint64) []byte {
	return codec.AppendCell(row, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), n))
}
