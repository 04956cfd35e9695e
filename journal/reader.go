package journal

import (
	"github.com/leatdb/leat/identity"
)

const (
	// stepRows bounds the rows that one step of a reader takes from an index.
	stepRows = 4096
	// stepBytes is about the most that one step reads from a file, unless its reader says.
	stepBytes = 256 << 10
)

// Reader goes through a range of a relation in sequence order, a bounded step at a time,
// wherever the rows are. It reads trimmed rows too, for as long as they are stored.
type Reader struct {
	relation *Relation
	selector *Selector
	next     uint64
	through  uint64
	bytes    int  // about the most that a step returns
	whole    bool // runs of the tail are not cut to bytes, as they cost no copy
	joins    bool // and small ones are joined
	// candidates are rows from next on, all in one segment or all in the tail, that an
	// index has proposed. No other row up to the last of them can match.
	candidates []uint64
	covered    uint64 // nor can any other up to here
}

func (r *Relation) read(from, through uint64, s *Selector) *Reader {
	return &Reader{relation: r, selector: s, next: from, through: min(through, r.head.Last), bytes: stepBytes}
}

// Done reports whether the whole range has been read.
func (rd *Reader) Done() bool { return rd.next > rd.through }

// Position returns the sequence number up to which every matching row has been returned.
func (rd *Reader) Position() uint64 { return rd.next - 1 }

// stopAt shortens the reader's range.
func (rd *Reader) stopAt(through uint64) {
	rd.through, rd.covered = through, min(rd.covered, through)
	rd.candidates = within(rd.candidates, rd.next, through)
}

// Step moves on, and returns the rows that matched, or nil if none did.
func (rd *Reader) Step() (run *Run, err error) {
	r, end := rd.relation, rd.through
	var in *Segment
	if i := r.segmentIndex(rd.next); i < len(r.segments) && r.segments[i].First <= rd.next {
		in, end = r.segments[i], min(end, r.segments[i].Last())
	} else if i < len(r.segments) {
		end = min(end, r.segments[i].First-1)
	}
	switch {
	case in != nil && rd.selector.Skips(in):
		rd.next = end + 1
	case rd.selector.probe.serves(in):
		run, err = rd.probe(in, end)
	default:
		if run, err = rd.adjacent(in, end); err == nil {
			rd.next = run.Last() + 1
		}
	}
	if run == nil || err != nil {
		return nil, err
	}
	return rd.selector.Apply(run), nil
}

func (rd *Reader) adjacent(in *Segment, end uint64) (*Run, error) {
	if in != nil {
		return in.read(rd.next, end, rd.bytes)
	}
	runs := rd.relation.tail[runIndex(rd.relation.tail, rd.next):]
	run := runs[0]
	if rd.joins {
		run = joined(runs, end, rd.bytes)
	}
	end = min(end, run.Last())
	if !rd.whole {
		end = min(end, rd.next+uint64(run.rowsIn(rd.bytes))-1)
	}
	return run.slice(rd.next, end), nil
}

func (rd *Reader) probe(in *Segment, end uint64) (run *Run, err error) {
	if len(rd.candidates) == 0 {
		if in == nil {
			rd.candidates = rd.relation.tailCandidates(rd.selector.probe, rd.next, end, stepRows)
		} else if rd.candidates, err = in.candidates(rd.selector.probe, rd.next, end, stepRows); err != nil {
			return nil, err
		}
		if rd.covered = end; len(rd.candidates) == stepRows {
			rd.covered = rd.candidates[stepRows-1]
		}
	}
	if len(rd.candidates) > 0 {
		if run, err = rd.relation.pick(in, rd.candidates, rd.bytes); err != nil {
			return nil, err
		}
		rd.next, rd.candidates = run.Last()+1, rd.candidates[run.Rows.Len():]
	}
	if len(rd.candidates) == 0 {
		rd.next = rd.covered + 1
	}
	return run, nil
}

// pick returns the first one or more of some rows, which are in a segment or, if that is nil, in the tail.
func (r *Relation) pick(in *Segment, seqs []uint64, bytes int) (*Run, error) {
	if in != nil {
		return in.pick(seqs, bytes)
	}
	run := r.tail[runIndex(r.tail, seqs[0])]
	seqs = within(seqs, run.First, run.Last())
	rows := make([]int, min(len(seqs), run.rowsIn(bytes)))
	for i := range rows {
		rows[i] = int(seqs[i] - run.First)
	}
	return run.Pick(rows), nil
}

// each calls visit with every run that is left.
func (rd *Reader) each(visit func(*Run) error) error {
	for !rd.Done() {
		run, err := rd.Step()
		if err == nil && run != nil {
			err = visit(run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Since returns the runs after a sequence number that ends one, if all are in memory.
func (r *Relation) Since(seq uint64) ([]*Run, bool) {
	if seq < r.Reclaimed || r.segmentIndex(seq+1) < len(r.segments) {
		return nil, false
	}
	return r.tail[runIndex(r.tail, seq+1):], true
}

// LastSeq returns the last sequence number of an encoded routing key, or 0.
func (r *Relation) LastSeq(key string) (uint64, error) {
	last, s := uint64(0), r.keySelector(key)
	if run, err := r.lastMatch(nil, s); err != nil {
		return 0, err
	} else if run != nil {
		last = run.First
	}
	for i := len(r.segments) - 1; i >= 0 && r.segments[i].First > last; i-- {
		if run, err := r.lastMatch(r.segments[i], s); err != nil {
			return 0, err
		} else if run != nil {
			last = run.First
		}
	}
	if last > 0 {
		return last, nil
	}
	return r.lastTrimmedSeq(key)
}

func (s *shape) keySelector(key string) *Selector {
	return &Selector{keys: []string{key}, probe: newProbe(s.keyIndex(), []uint64{indexHash(identity.Sum([]byte(key)))})}
}

// lastMatch returns the last row that a selector with a probe matches, in a segment or in the tail.
func (r *Relation) lastMatch(in *Segment, s *Selector) (*Run, error) {
	from, through := uint64(1), r.head.Last
	if in != nil {
		from, through = in.First, in.Last()
	}
	for from <= through {
		var last []uint64
		var err error
		if in == nil {
			last = r.tailCandidates(s.probe, from, through, -1)
		} else {
			last, err = in.candidates(s.probe, from, through, -1)
		}
		if err != nil || len(last) == 0 {
			return nil, err
		}
		if run, err := r.pick(in, last, stepBytes); err != nil || s.Apply(run) != nil {
			return run, err
		}
		through = last[0] - 1
	}
	return nil, nil
}

// Holds returns which of some identity keys the relation has a row for. It may add others that it has.
func (r *Relation) Holds(ids []identity.ID) (map[identity.ID]bool, error) {
	held := map[identity.ID]bool{}
	if len(ids) == 0 || r.First() > r.head.Last {
		return held, nil
	}
	hashes := make([]uint64, len(ids))
	for i, id := range ids {
		hashes[i] = indexHash(id)
	}
	err := r.read(r.First(), r.head.Last, &Selector{probe: newProbe(byIdentity, hashes)}).each(func(run *Run) error {
		for _, id := range run.identified().IDs {
			held[id] = true
		}
		return nil
	})
	return held, err
}
