package trial

import (
	"time"

	"github.com/leatdb/leat/messages"
)

// checkChores runs when every timer has run. The sealer must have seen to every relation, whoever wrote it.
func (t *trial) checkChores() {
	if t.Failure() != nil || t.Journal.Stopped() != nil || t.Troubles > 0 || t.Damaged {
		return
	}
	state := t.Journal.State()
	for _, generation := range state.Generations() {
		switch r := state.Relation(generation); {
		case r.Extents().TailWeight >= t.Tuning.SealBytes:
			t.violate(liveness, "the %s %q keeps a tail of %d bytes, which is due at %d", r.Kind, r.Name, r.Extents().TailWeight, t.Tuning.SealBytes)
		case r.Retention > 0 && r.First() <= r.Head():
			t.violate(liveness, "the %s %q keeps numbers %d to %d past its retention", r.Kind, r.Name, r.First(), r.Head())
		}
	}
}

// expireViews lets retention take the views' whole history, and then gives them more.
func (t *trial) expireViews() {
	for _, d := range t.derived {
		if d.created && d.output == d.name {
			t.writer().ask(func(id uint64) (messages.Request, *call) {
				request := &messages.Alter{ID: id, Relation: messages.Target{Name: d.name}, Change: messages.Retain{For: 5 * time.Second}}
				return request, t.keyedCall("retain "+d.name, d.relation, func(messages.Reply) {}, maybeGone)
			})
		}
	}
	t.settle()
	for range t.derived {
		t.edit()
	}
	t.settle()
	t.checkChores()
}
