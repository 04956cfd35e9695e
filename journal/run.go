package journal

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
)

// Run is one or more changes to one relation, in order. It is immutable.
type Run struct {
	Version *Version
	Rows    *messages.Batch
	First   uint64        // the sequence number of the first row
	Seqs    []uint64      // that of each row, or nil if they are adjacent
	Commits []Stamp       // in order; each row belongs to the first that does not end before it
	IDs     []identity.ID // the identity key of each row; nil until [Run.identified] is asked for them

	number uint64 // in the log, for a run of the tail
}

// RunOf returns a step's rows, or its old rows, as a run. Old rows get no true numbers.
func RunOf(v *Version, step *messages.Commit, rows *messages.Batch) *Run {
	return &Run{Version: v, Rows: rows, First: step.First, Seqs: step.Seqs, Commits: []Stamp{{Last: step.Last, Time: MomentOf(step.Time)}}}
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

// identified returns the run with its IDs, if it should have some.
func (r *Run) identified() *Run {
	if r.IDs != nil || r.Version.Identity == nil {
		return r
	}
	with := *r
	with.IDs = r.Version.Identity.Sums(r.Rows)
	return &with
}

// weight returns about how much memory a run of the tail takes.
func (r *Run) weight() int64 {
	const overhead = 256
	return int64(overhead + len(r.Rows.Bytes()) + 4*r.Rows.Len() + 16*len(r.Commits))
}

// rowsIn returns about how many of its rows fit in some bytes, and at least one.
func (r *Run) rowsIn(bytes int) int { return max(bytes*r.Rows.Len()/len(r.Rows.Bytes()), 1) }

// commitIndex returns the place in Commits of the commit that holds seq.
func (r *Run) commitIndex(seq uint64) int {
	return sort.Search(len(r.Commits), func(i int) bool { return r.Commits[i].Last >= seq })
}

// slice returns the rows from one sequence number through another, of a run whose rows are adjacent.
func (r *Run) slice(from, through uint64) *Run {
	i, j := int(from-r.First), int(through-r.First)+1
	if i == 0 && j == r.Rows.Len() {
		return r
	}
	part := &Run{Version: r.Version, Rows: r.Rows.Slice(i, j), First: from, Commits: r.Commits[r.commitIndex(from) : r.commitIndex(through)+1]}
	if r.IDs != nil {
		part.IDs = r.IDs[i:j]
	}
	return part
}

// joined returns as one the first of some runs of a tail, and those that follow it with the same
// version, as far as they end by a sequence number and fit in some bytes.
func joined(runs []*Run, through uint64, bytes int) *Run {
	first, n := runs[0], 1
	for bytes -= len(first.Rows.Bytes()); n < len(runs); n++ {
		next := runs[n]
		if bytes -= len(next.Rows.Bytes()); bytes < 0 || next.Version != first.Version || next.First != runs[n-1].Last()+1 || next.Last() > through {
			break
		}
	}
	if n == 1 {
		return first
	}
	batches, commits := make([]*messages.Batch, n), make([]Stamp, 0, n)
	for i, run := range runs[:n] {
		batches[i], commits = run.Rows, append(commits, run.Commits...)
	}
	return &Run{Version: first.Version, Rows: messages.Concat(batches...), First: first.First, Commits: commits}
}

// Pick returns the rows at these indexes, which rise, or nil if there are none. It
// copies a part, so that whoever keeps a few rows does not keep them all.
func (r *Run) Pick(rows []int) *Run {
	switch len(rows) {
	case 0:
		return nil
	case r.Rows.Len():
		return r
	}
	picked := &Run{Version: r.Version, Rows: r.Rows.Pick(rows), First: r.Seq(rows[0]), Seqs: make([]uint64, len(rows))}
	for i, row := range rows {
		picked.Seqs[i] = r.Seq(row)
		if n := len(picked.Commits); n == 0 || picked.Commits[n-1].Last < picked.Seqs[i] {
			picked.Commits = append(picked.Commits, r.Commits[r.commitIndex(picked.Seqs[i])])
		}
		if r.IDs != nil {
			picked.IDs = append(picked.IDs, r.IDs[row])
		}
	}
	return picked
}

// cell returns a row's cell of any column, which is NULL if the run's version lacks
// it. position is the column's in that version. A system column's may use scratch.
func (r *Run) cell(row int, id ColumnID, position int, scratch *[8]byte) []byte {
	var n uint64
	switch id {
	case idColumn:
		if r.IDs == nil {
			return new(identity.Sum(r.Version.Identity.AppendRow(nil, r.Rows, row)))[:]
		}
		return r.IDs[row][:]
	case seqColumn:
		n = r.Seq(row)
	case commitColumn:
		n = r.Commits[r.commitIndex(r.Seq(row))].Last
	case timeColumn:
		n = uint64(r.Commits[r.commitIndex(r.Seq(row))].Time)
	default:
		if position < 0 {
			return nil
		}
		return r.Rows.Cell(row, position)
	}
	binary.LittleEndian.PutUint64(scratch[:], n)
	return scratch[:]
}

// plainForm is the form of a stored run whose rows are as a batch holds them. It is the only one.
const plainForm = 0

// runKey starts with the run's number, so that a transaction adds to one end of the
// log however many relations it touches. The rest says what a damaged value held.
func runKey(number, generation, first uint64) []byte {
	key := binary.BigEndian.AppendUint64(make([]byte, 0, 24), number)
	return binary.AppendUvarint(binary.AppendUvarint(key, generation), first)
}

func decodeRunKey(key []byte) (number, generation, first uint64, ok bool) {
	d := decoder{rest: key}
	number, generation, first = d.fixed(), d.uint(), d.uint()
	return number, generation, first, d.done()
}

// appendTo appends the stored form of a run of whole commits. Identity keys are left
// out: they cost less to compute than to write.
func (r *Run) appendTo(value []byte) []byte {
	value = append(value, plainForm)
	value = binary.AppendUvarint(value, uint64(r.Version.Number))
	value = binary.AppendUvarint(value, uint64(len(r.Commits)))
	previous := Stamp{Last: r.First - 1}
	for _, c := range r.Commits {
		value = binary.AppendUvarint(value, c.Last-previous.Last)
		value = binary.AppendUvarint(value, uint64(c.Time-previous.Time))
		previous = c
	}
	return append(value, r.Rows.Bytes()...)
}

// decodeRun reads a stored run. It keeps value.
func decodeRun(s *shape, number, first uint64, value []byte) (*Run, error) {
	d := decoder{rest: value}
	form, version, commits := d.uint(), d.uint(), d.uint()
	if d.bad || form != plainForm || version >= uint64(len(s.versions)) || commits == 0 || commits > uint64(len(d.rest)) {
		return nil, errors.New("its header is malformed")
	}
	r := &Run{Version: s.versions[version], First: first, Commits: make([]Stamp, commits), number: number}
	previous := Stamp{Last: first - 1}
	for i := range r.Commits {
		c := Stamp{Last: previous.Last + d.uint(), Time: previous.Time + Moment(d.uint())}
		if c.Last <= previous.Last || c.Time <= previous.Time {
			return nil, errors.New("its commits are out of order")
		}
		r.Commits[i], previous = c, c
	}
	var err error
	if r.Rows, err = messages.NewBatch(r.Version.stored, d.rest); err != nil {
		return nil, err
	}
	if r.Last() != previous.Last {
		return nil, errors.New("its commits do not cover its rows")
	}
	return r, nil
}
