package commit

import (
	"cmp"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/table"
)

// A table's whole rows are known only once its sequencer has worked a write out. If a CHECK takes SQL, the sequencer
// then decides nothing else until the fetcher has tested those rows. Its stream goes on answering earlier writes.

// verification asks that a write's rows be tested, and carries the outcome back.
type verification struct {
	name    string
	checks  *checks // for the fetcher alone to touch
	replyTo *run.Ref

	write *write
	after *table.Rows // the table's, if the write is accepted
}

// verified is the outcome of a verification.
type verified struct {
	of  *verification
	err error
}

// verifyLater reports whether a write that has been worked out must wait for the fetcher.
func (q *sequencer) verifyLater(w *write, after *table.Rows) bool {
	all := w.checks
	w.checks = nil
	if !all.mayBlock() || len(all.rows) == 0 {
		return false
	}
	q.reach("write held for a check")
	w.lookup.verifying = true
	q.verifying = &verification{name: w.name, checks: all, write: w, after: after}
	q.ready.verify = q.verifying
	return true
}

// verified goes on with the write that was waiting. It ignores an outcome that it has had, or that an earlier life of
// the stream asked for.
func (q *sequencer) verified(outcome verified, stored *journal.Relation) {
	if outcome.of != q.verifying {
		return
	}
	q.verifying = nil
	w := outcome.of.write
	w.lookup.verifying, w.verdict.refusal = false, cmp.Or(q.closed, outcome.err)
	if w.verdict.refusal != nil {
		w.Op = nil
	}
	switch {
	case w.part == nil:
		q.accept(w, outcome.of.after)
		q.queue(w)
	case q.holding == w: // else its transaction has failed meanwhile
		q.ready.prepared = w
	}
	q.decideParked(stored)
}

// busy reports whether the sequencer is waiting to finish with one write, before it decides any other.
func (q *sequencer) busy() bool { return q.holding != nil || q.verifying != nil }
