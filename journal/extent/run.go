package extent

import (
	"encoding/binary"
	"math"
	"sort"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Run is one or more changes to one relation, in order. It is immutable.
type Run struct {
	Version *catalog.Version
	Rows    *messages.Batch
	First   uint64           // the sequence number of the first row
	Seqs    []uint64         // that of each row, or nil if they are adjacent
	Commits []timeline.Stamp // in order; each row belongs to the first that does not end before it
	IDs     []identity.ID    // the identity key of each row; nil until [Run.Identified] is asked for them
	Number  uint64           // its place in the log, for a run of the tail
}

// Unstamped stands for the commit of rows that have none yet.
var Unstamped = []timeline.Stamp{{Last: math.MaxInt64}}

// RunOf returns a step's rows, or its old rows, as a run. Old rows get no true numbers.
func RunOf(v *catalog.Version, step *messages.Commit, rows *messages.Batch) *Run {
	commit := timeline.Stamp{Last: step.Last, Time: timeline.MomentOf(step.Time)}
	return &Run{Version: v, Rows: rows, First: step.First, Seqs: step.Seqs, Commits: []timeline.Stamp{commit}}
}

// Seq returns the sequence number of a row.
func (r *Run) Seq(row int) uint64 {
	if r.Seqs != nil {
		return r.Seqs[row]
	}
	return r.First + uint64(row)
}

// Last returns the sequence number of the last row.
func (r *Run) Last() uint64 { return r.Seq(r.Rows.Len() - 1) }

// CommitOf returns the commit that holds one of the run's sequence numbers.
func (r *Run) CommitOf(seq uint64) timeline.Stamp { return r.Commits[r.commitIndex(seq)] }

func (r *Run) commitIndex(seq uint64) int {
	return sort.Search(len(r.Commits), func(i int) bool { return r.Commits[i].Last >= seq })
}

// Identified returns the run with its IDs, if its relation has an identity.
func (r *Run) Identified() *Run {
	if r.IDs != nil || r.Version.Identity == nil {
		return r
	}
	identified := *r
	identified.IDs = r.Version.Identity.Sums(r.Rows)
	return &identified
}

// Weight returns about how much memory a run of the tail takes.
func (r *Run) Weight() int64 {
	const overhead = 256
	return int64(overhead + len(r.Rows.Bytes()) + 4*r.Rows.Len() + 16*len(r.Commits))
}

// RowsIn returns about how many of its rows fit in some bytes, and at least one.
func (r *Run) RowsIn(bytes int) int { return max(bytes*r.Rows.Len()/len(r.Rows.Bytes()), 1) }

// Slice returns the rows from one sequence number through another, of a run whose rows are adjacent.
func (r *Run) Slice(from, through uint64) *Run {
	i, j := int(from-r.First), int(through-r.First)+1
	if i == 0 && j == r.Rows.Len() {
		return r
	}
	commits := r.Commits[r.commitIndex(from) : r.commitIndex(through)+1]
	part := &Run{Version: r.Version, Rows: r.Rows.Slice(i, j), First: from, Commits: commits}
	if r.IDs != nil {
		part.IDs = r.IDs[i:j]
	}
	return part
}

// Pick returns the rows at these indexes, which rise, or nil if there are none. It
// copies a part, so that whoever keeps a few rows does not keep them all.
func (r *Run) Pick(positions []int) *Run {
	switch len(positions) {
	case 0:
		return nil
	case r.Rows.Len():
		return r
	}
	picked := &Run{
		Version: r.Version, Rows: rows.Pick(r.Rows, positions),
		First: r.Seq(positions[0]), Seqs: make([]uint64, len(positions)),
	}
	for i, row := range positions {
		seq := r.Seq(row)
		picked.Seqs[i] = seq
		if n := len(picked.Commits); n == 0 || picked.Commits[n-1].Last < seq {
			picked.Commits = append(picked.Commits, r.CommitOf(seq))
		}
		if r.IDs != nil {
			picked.IDs = append(picked.IDs, r.IDs[row])
		}
	}
	return picked
}

// Cell returns a row's cell of any column, which is NULL if the run's version lacks it. position is the
// column's in that version. The cell of a system column may be in scratch.
func (r *Run) Cell(row int, id catalog.ColumnID, position int, scratch *[8]byte) []byte {
	var n uint64
	switch id {
	case catalog.IDColumn:
		if r.IDs != nil {
			return r.IDs[row][:]
		}
		sum := identity.Sum(r.Version.Identity.AppendRow(nil, r.Rows, row))
		return sum[:]
	case catalog.SeqColumn:
		n = r.Seq(row)
	case catalog.CommitColumn:
		n = r.CommitOf(r.Seq(row)).Last
	case catalog.TimeColumn:
		n = uint64(r.CommitOf(r.Seq(row)).Time)
	default:
		if position < 0 {
			return nil
		}
		return r.Rows.Cell(row, position)
	}
	binary.LittleEndian.PutUint64(scratch[:], n)
	return scratch[:]
}

// HasChanges reports whether the run's rows are a table's or a view's changes, and not plain rows.
func (r *Run) HasChanges() bool { return r.Version.AreChanges(r.Rows) }

// Change returns one of the run's changes.
func (r *Run) Change(i int) (op messages.Op, row, old []byte) {
	return r.Version.SplitChange(rows.Encoded(r.Rows, i))
}

// Olds returns the old rows of the run's updates, and where in the run each update is. Both are nil if it has none.
func (r *Run) Olds() (olds *Run, updates []int) {
	rows, updates := r.Version.OldRows(r.Rows)
	if rows == nil {
		return nil, nil
	}
	seqs := make([]uint64, len(updates))
	for i, row := range updates {
		seqs[i] = r.Seq(row)
	}
	return &Run{Version: r.Version, Rows: rows, First: seqs[0], Seqs: seqs, Commits: r.Commits}, updates
}

// runIndex returns the place among some runs of the first that does not end before seq.
func runIndex(runs []*Run, seq uint64) int {
	return sort.Search(len(runs), func(i int) bool { return runs[i].Last() >= seq })
}

// Join returns as one run the first of some runs of a tail, and those that follow it with the same
// version, as far as they end by a sequence number and fit in some bytes.
func Join(runs []*Run, through uint64, bytes int) *Run {
	first, n := runs[0], 1
	bytes -= len(first.Rows.Bytes())
	for ; n < len(runs); n++ {
		next := runs[n]
		bytes -= len(next.Rows.Bytes())
		if bytes < 0 || next.Version != first.Version || next.First != runs[n-1].Last()+1 || next.Last() > through {
			break
		}
	}
	if n == 1 {
		return first
	}
	batches, commits := make([]*messages.Batch, n), make([]timeline.Stamp, 0, n)
	for i, run := range runs[:n] {
		batches[i] = run.Rows
		commits = append(commits, run.Commits...)
	}
	return &Run{Version: first.Version, Rows: rows.Concat(batches...), First: first.First, Commits: commits}
}
