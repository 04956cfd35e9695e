package trial

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// selection is what a reader asks for, and the model's own idea of what that means.
type selection struct {
	messages.Selection
	matches func(row) bool
}

var everything = selection{matches: func(row) bool { return true }}

func (t *trial) selection() selection {
	key, other := pick(t, keys...), pick(t, keys...)
	n := t.Rand.Int32N(60)
	where := func(column string, operator messages.Operator, values ...any) []messages.Filter {
		return []messages.Filter{{Column: column, Operator: operator, Values: values}}
	}
	var s selection
	switch t.Rand.IntN(9) {
	case 0, 1, 2:
		s.Keys = []messages.Key{{key}}
		s.matches = func(r row) bool { return r.Key == key }
	case 3:
		s.Keys = []messages.Key{{key}, {other}}
		s.Filters = where("n", "<", n)
		s.matches = func(r row) bool { return (r.Key == key || r.Key == other) && r.N < n }
	case 4:
		s.Filters = where("n", "in", n, 7)
		s.matches = func(r row) bool { return r.N == n || r.N == 7 }
	case 5:
		s.Filters = where("pad", "is null")
		s.matches = func(r row) bool { return r.Pad == nil }
	case 6:
		s.Filters = append(where("key", "=", key), where("n", "in", n, 1, 2, 3)...)
		s.matches = func(r row) bool { return r.Key == key && (r.N == n || r.N >= 1 && r.N <= 3) }
	default:
		s = everything
	}
	return s
}

// reading is the rows that one scan or subscription has been given, and those that it is owed.
type reading struct {
	selection
	what       string
	generation *generation

	from, limit uint64    // it may have no row outside these
	since       time.Time // nor one before this
	moment      time.Time // nor, if this is set, one after it
	// maybeTrimmed is the last row that may have been trimmed before a reading from the beginning began.
	maybeTrimmed uint64
	// sentAt is set for a subscription from now, which is owed the writes sent later, and all after its first step.
	// On a node, those are only that node's writes: others may overtake it.
	sentAt    int
	node      *node
	firstStep uint64

	seqs    []uint64 // of the rows that it has been given
	reached uint64   // it claims to have every matching row up to here
	floor   uint64   // once it has ended, the head that was known when it began
	whole   bool     // it has ended, so it is owed every row up to its moment
}

func (t *trial) newReading(what string, g *generation, s selection) *reading {
	what = fmt.Sprintf("#%d (%s %s %v)", t.sent, what, g, s.Selection)
	r := &reading{selection: s, what: what, generation: g, from: 1, limit: math.MaxUint64}
	t.readings = append(t.readings, r)
	return r
}

// start picks where a reading begins, among the places that the model knows.
func (t *trial) start(r *reading) (start messages.Start) {
	g := r.generation
	recent := pick(t, 3, 1000)
	end := pick(t, g.ends[max(len(g.ends)-recent, 0):]...)
	at := g.commits[end]
	switch roll := t.Rand.IntN(5); {
	case roll == 0:
		r.from = 1 + t.Rand.Uint64N(g.head+1)
		start.Seq = r.from
	case roll == 1:
		r.since = at.time.Add(time.Duration(t.Rand.IntN(3)-1) * time.Microsecond)
		start.Time = r.since
	case roll <= 3 && at.cursor != "":
		r.from = end + 1
		start.After = at.cursor
	default:
		r.from = g.trimmed + 1
		r.maybeTrimmed = math.MaxUint64
		start.Beginning = true
	}
	r.what += fmt.Sprintf(" from %d", r.from)
	return start
}

// refused checks the error that ends a reading.
func (t *trial) refused(r *reading, err *messages.Error, withExtra bool) {
	switch g := r.generation; {
	case err.Code == messages.ErrTrimmed && (g.trimBound() >= max(r.from, r.reached+1) || g.trimBound() >= r.limit):
		t.Trace.Count("path: read refused as trimmed")
	case (err.Code == messages.ErrInvalid || err.Code == messages.ErrSchemaChanged) && withExtra && g.drops > 0:
	default:
		t.checkFailure(r.what, err, g)
	}
}

// take checks a row as it arrives.
func (t *trial) take(r *reading, seq uint64, f fact, at time.Time) {
	switch {
	case len(r.seqs) > 0 && seq <= r.seqs[len(r.seqs)-1]:
		t.violate(seamless, "%s gets number %d after %d", r.what, seq, r.seqs[len(r.seqs)-1])
	case seq < r.from || at.Before(r.since):
		t.violate(seamless, "%s gets number %d, which is before its start", r.what, seq)
	case !r.matches(f.row):
		t.violate(routed, "%s gets number %d, which has the key %q and n %d", r.what, seq, f.Key, f.N)
	case f.commit > r.limit:
		t.violate(atomic, "%s gets number %d, whose commit ends after its bound of %d", r.what, seq, r.limit)
	case !r.moment.IsZero() && at.After(r.moment):
		t.violate(coherent, "%s gets number %d, which is later than its snapshot", r.what, seq)
	}
	r.maybeTrimmed = min(r.maybeTrimmed, seq-1)
	t.learnRow(r.generation, seq, f)
	t.learnCommit(r.generation, f.commit, at, "")
	r.seqs = append(r.seqs, seq)
	r.reached = seq
}

// checkOwed fails if a reading lacks a row that the model knows it is owed, from a number on.
func (t *trial) checkOwed(r *reading, from uint64) {
	g := r.generation
	through := max(r.reached, r.floor)
	if r.whole && !r.moment.IsZero() {
		through = g.head
	}
	for seq := max(from, r.from); seq <= through; seq++ {
		f, known := g.rows[seq]
		if !known || !t.owes(r, seq, f) {
			continue
		}
		next, has := slices.BinarySearch(r.seqs, seq)
		inSameCommit := func(i int) bool { return i >= 0 && i < len(r.seqs) && g.rows[r.seqs[i]].commit == f.commit }
		switch {
		case has:
		case inSameCommit(next-1) || inSameCommit(next):
			t.violate(atomic, "%s has part of a commit, without number %d", r.what, seq)
		case seq <= r.reached:
			t.violate(seamless, "%s has got to %d without number %d", r.what, r.reached, seq)
		case seq <= r.floor:
			t.violate(g.brokenByAbsence(seq), "%s lacks number %d, which was seen before it began", r.what, seq)
		default:
			t.violate(coherent, "%s lacks number %d, which is earlier than its snapshot", r.what, seq)
		}
	}
}

// owes reports whether a reading that gets as far as a row must be given it.
func (t *trial) owes(r *reading, seq uint64, f fact) bool {
	if seq <= r.maybeTrimmed || !r.matches(f.row) || f.commit > r.limit {
		return false
	}
	if r.sentAt > 0 && seq < r.firstStep {
		w := t.writeOf(f.row)
		mayHaveOvertaken := r.node != nil && (w.sender.node != r.node || w.terms.Producer != "")
		if w.sent < r.sentAt || mayHaveOvertaken {
			return false
		}
	}
	at := r.generation.commits[f.commit].time
	return !at.Before(r.since) && (r.moment.IsZero() || !at.After(r.moment))
}
