package actors

import (
	"cmp"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// check reports whether a write is a repeat, or why it is refused.
func (q *sequencer) check(w *write, stored *journal.Relation) (repeat bool, err error) {
	if repeat, err = q.checkClaim(w, stored); repeat || err != nil {
		return repeat, err
	}
	return false, cmp.Or(stored.ErrRetired(), q.checkConditions(w, stored))
}

// checkClaim reports whether a write repeats one that its producer made before.
func (q *sequencer) checkClaim(w *write, stored *journal.Relation) (repeat bool, err error) {
	claim := w.commit.Claim
	if claim.Producer == "" {
		return false, nil
	}
	mark, pending := stored.Mark(claim.Producer), q.claims[claim.Producer]
	last := mark.Counter()
	if len(pending) > 0 {
		last = pending[len(pending)-1].commit.Claim.Counter
	}
	if claim.Counter == last+1 {
		return false, nil
	}
	if claim.Counter > last {
		refusal := messages.ErrOutOfOrder.Errorf("producer %q sent counter %d to %q, but its last is %d", claim.Producer, claim.Counter, w.name, last)
		refusal.Actual = last
		return false, refusal
	}
	var first op.Claim
	if behind := last - claim.Counter; behind < uint64(len(pending)) {
		q.reached("repeat of a pending write")
		w.original = pending[uint64(len(pending))-1-behind]
		first = w.original.commit.Claim
	} else if marked, ok := mark.Find(claim.Counter); ok {
		first = op.Claim{Digest: marked.Digest, Preceded: marked.Preceded}
		w.repeated = new(marked.Outcome.Receipt(stored.Cursors()))
	} else {
		q.reached("repeat of an old write")
		return true, q.conflict(q.head, "producer %q used counter %d in %q too long ago for the rows to be compared, "+
			"and is now at %d: nothing was written", claim.Producer, claim.Counter, w.name, last)
	}
	problem := ""
	switch {
	case first.Digest != claim.Digest:
		problem = "for other rows"
	case first.Preceded != claim.Preceded && first.Preceded != 0 && claim.Preceded != 0:
		problem = "after other rows"
	default:
		return true, nil
	}
	w.original = nil
	return true, q.conflict(q.head, "producer %q has used counter %d in %q %s", claim.Producer, claim.Counter, w.name, problem)
}

func (q *sequencer) conflict(actual uint64, format string, args ...any) error {
	refusal := messages.ErrConflict.Errorf(format, args...)
	refusal.Actual = actual
	return refusal
}

func (q *sequencer) checkConditions(w *write, stored *journal.Relation) error {
	if w.ifSeq != nil && *w.ifSeq != q.head {
		return q.conflict(q.head, "the last sequence number of %q is %d, not %d", w.name, q.head, *w.ifSeq)
	}
	for _, condition := range w.ifKeys {
		if actual := max(q.keys.last[condition.key], condition.stored); actual != condition.want {
			return q.conflict(actual, "the last sequence number of key %s in %q is %d, not %d",
				stored.Version().Key.Format([]byte(condition.key)), w.name, actual, condition.want)
		}
	}
	return nil
}

func (q *sequencer) skipExisting(w *write) {
	ids := w.ids
	rows, kept, seen := make([]int, 0, len(ids)), make([]identity.ID, 0, len(ids)), make(map[identity.ID]bool, len(ids))
	for row, id := range ids {
		if _, recent := q.ids.last[id]; !recent && !w.held[id] && !seen[id] {
			rows, kept, seen[id] = append(rows, row), append(kept, id), true
		}
	}
	if len(rows) < len(ids) {
		w.rows, w.ids = w.rows.Pick(rows), kept
		w.commit.Skipped += uint64(len(ids) - len(rows))
	}
}
