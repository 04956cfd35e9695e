package machine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
)

// History is every state that a store has had, which is what its archive is held to. Their rows cannot be read.
type History struct {
	steps []historyStep // one for each entry, from the state that the store first opened with
	// inDoubt is the last entry, until it is known whether that was stored.
	inDoubt *historyStep
}

type historyStep struct {
	entry []byte // encoded
	clock timeline.Moment
	state *journal.State // after the entry
}

// notedLog is a log whose entries go into a history.
type notedLog struct {
	journal.Log
	journal *journal.Journal
	history *History
}

// noting returns the log of a store that has just been opened.
func (h *History) noting(log journal.Log, j *journal.Journal) journal.Log {
	if len(h.steps) == 0 {
		h.steps = []historyStep{{state: j.State()}}
	}
	h.settle(j.State())
	return notedLog{log, j, h}
}

func (l notedLog) Append(entry op.Entry, edits []journal.Edited) (journal.Applied, error) {
	if err := l.Stopped(); err != nil {
		return journal.Applied{}, err
	}
	encoded, _ := op.Encode(entry) // the replica reports one that does not encode
	l.history.inDoubt = &historyStep{entry: encoded, clock: entry.Now}
	applied, err := l.Log.Append(entry, edits)
	if err == nil || errors.Is(err, disk.ErrFull) {
		l.history.settle(l.journal.State())
	}
	return applied, err
}

// settle keeps the entry that was in doubt if a state has it.
func (h *History) settle(state *journal.State) {
	if step := h.inDoubt; step != nil && state.Entries() > h.steps[len(h.steps)-1].state.Entries() {
		step.state = state
		h.steps = append(h.steps, *step)
	}
	h.inDoubt = nil
}

// apply returns the state after the longest start of an entry that has no commit later than a moment.
func (s historyStep) apply(before *journal.State, at timeline.Moment) *journal.State {
	entry, _ := op.Decode(s.entry)
	for ; len(entry.Ops) > 0; entry.Ops = entry.Ops[:len(entry.Ops)-1] {
		if next := journal.Apply(before, entry, nil).Next; next.Moment() <= at {
			return next
		}
	}
	return nil
}

// Find returns the state with a position, or nil. It may be that of the entry which is in doubt.
func (h *History) Find(p archive.Position) *journal.State {
	if len(h.steps) == 0 {
		return nil
	}
	var state *journal.State
	switch i := int(p.Entries) - int(h.steps[0].state.Entries()); {
	case i >= 0 && i < len(h.steps):
		state = h.steps[i].state
	case i == len(h.steps) && h.inDoubt != nil:
		state = h.inDoubt.apply(h.steps[i-1].state, journal.Latest)
	}
	if state == nil || state.Position() != p {
		return nil
	}
	return state
}

// At returns the state that has every commit up to a moment and nothing that was done later, out of the first so many
// entries. It is nil if the history begins later.
func (h *History) At(at timeline.Moment, entries uint64) (state *journal.State) {
	for i, step := range h.steps {
		switch {
		case step.state.Entries() > entries:
			return state
		case step.state.Moment() > at:
			if i > 0 && step.clock <= at {
				if part := step.apply(h.steps[i-1].state, at); part != nil {
					return part
				}
			}
			return state
		case step.clock <= at:
			state = step.state
		}
	}
	return state
}

// Moments returns the last commit's and the clock's, at each entry.
func (h *History) Moments() (moments []timeline.Moment) {
	for _, step := range h.steps {
		moments = append(moments, step.state.Moment(), max(step.clock, step.state.Moment()))
	}
	return moments
}

// CompareStates returns the first way in which a copy of a state would be stored otherwise, or nil.
func CompareStates(copied, original *journal.State) error {
	if copied.Position() != original.Position() {
		return fmt.Errorf("it is at %+v, and the store was at %+v", copied.Position(), original.Position())
	}
	return compareRecords(imageOf(copied), imageOf(original))
}

func imageOf(state *journal.State) (image []journal.Record) {
	tx := &transaction{records: newRecords()}
	_ = state.Image()(tx) // this kind of transaction cannot fail
	for _, e := range tx.edits {
		image = append(image, journal.Record{Bucket: e.bucket, Key: []byte(e.key), Value: e.value})
	}
	slices.SortFunc(image, func(a, b journal.Record) int { return bytes.Compare(a.Key, b.Key) })
	return image
}
