package trial

import (
	"time"

	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/messages"
)

// checkSealerIsDone runs when every timer has run. By then the sealer must have sealed each long tail and
// trimmed what has outlived its retention, in every relation, whoever wrote it.
func (t *trial) checkSealerIsDone() {
	if t.Failure() != nil || t.Journal.Stopped() != nil || t.ProcessFaults > 0 || t.Damaged {
		return
	}
	state := t.Journal.State()
	for _, generation := range state.Generations() {
		r := state.Relation(generation)
		tail := r.Extents().TailWeight
		switch {
		case tail >= t.Tuning.SealBytes:
			t.violate(liveness, "the %s %q keeps a tail of %d bytes, which is due at %d",
				r.Kind, r.Name, tail, t.Tuning.SealBytes)
		case r.Retention > 0 && r.First() <= r.Head():
			t.violate(liveness, "the %s %q keeps numbers %d to %d past its retention",
				r.Kind, r.Name, r.First(), r.Head())
		case !r.Hidden && r.Reclaimed < r.Trimmed.Last:
			t.violate(liveness, "the %s %q still stores the trimmed numbers %d to %d",
				r.Kind, r.Name, r.Reclaimed+1, r.Trimmed.Last)
		case len(r.Extents().Residues) > 0 && r.Kind == messages.Stream && len(r.Key) == 0:
			t.violate(liveness, "the stream %q has residues, and no key", r.Name)
		case !compact.LeftoversOf(r.Extents()).Gone(r.Extents()) && !r.Hidden:
			t.violate(liveness, "the %s %q still stores a dropped column", r.Kind, r.Name)
		}
	}
}

// expireViews lets retention take the views' whole history, and then gives them more.
func (t *trial) expireViews() {
	for _, d := range t.derived {
		if !d.created || !d.isView() {
			continue
		}
		t.writer().ask(func(id uint64) (messages.Request, *exchange) {
			change := messages.Retain{For: 5 * time.Second}
			request := &messages.Alter{ID: id, Relation: messages.Target{Name: d.name}, Change: change}
			return request, t.keyedExchange("retain "+d.name, d.relation, ignoreReply, maybeGone)
		})
	}
	t.settle()
	for range t.derived {
		t.edit()
	}
	t.settle()
	t.checkSealerIsDone()
}
