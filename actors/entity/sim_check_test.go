package entity_test

import (
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

func (t *trial) check(h history) error {
	mayBeStored := map[string]bool{}
	for _, a := range t.attempts {
		if a.move != nil {
			failed := a.reply != nil && a.reply.Err != nil && !errors.Is(a.reply.Err, messages.ErrOutcomeUnknown)
			mayBeStored[a.move.Tag] = mayBeStored[a.move.Tag] || !failed
		}
	}
	order := map[string]int64{}
	for id, a := range t.attempts {
		stored := a.move != nil && h.parts[a.move.Tag] > 0
		if stored && (!mayBeStored[a.move.Tag] || h.parts[a.move.Tag] != a.move.Parts) {
			return fmt.Errorf("%s is stored, but failed or is not whole", a.move.Tag)
		}
		if err := t.checkReply(h, a); err != nil {
			return fmt.Errorf("request %d: %w", id, err)
		}
		if line := a.holder.Id + a.key; a.reply != nil && a.reply.Err == nil {
			if a.reply.State.Events < order[line] {
				return fmt.Errorf("request %d overtook an earlier one", id)
			}
			order[line] = a.reply.State.Events
		}
	}
	return nil
}

func (t *trial) checkReply(h history, a *attempt) error {
	if a.reply == nil {
		if !a.lost {
			return errors.New("it was never answered")
		}
		return nil
	}
	state, err := a.reply.State, a.reply.Err
	if errors.Is(err, messages.ErrConflict) {
		t.counts["name taken"]++
		if user := h.named[a.once]; user == "" || user == a.move.Tag {
			return fmt.Errorf("it was refused, though no other command has its name: %w", err)
		}
		return nil
	}
	if coded, ok := errors.AsType[*messages.Error](err); ok {
		t.counts[string(coded.Code)]++
		expected := []messages.Code{
			messages.ErrOutcomeUnknown, messages.ErrUnavailable, messages.ErrOverloaded, messages.ErrClosed,
		}
		if !slices.Contains(expected, coded.Code) {
			return err
		}
		return nil
	}
	switch {
	case err != nil:
		t.counts["refused"]++
		states := h.of(a.key)
		wouldOverdraw := func(l ledger) bool { return l.Cents+a.move.Cents < 0 }
		if a.known >= int64(len(states)) || !slices.ContainsFunc(states[a.known:], wouldOverdraw) {
			return errors.New("it was refused on a state from before it was sent")
		}
		return nil
	case state.Events < a.known:
		return fmt.Errorf("it saw %d events after %d were acknowledged", state.Events, a.known)
	case a.move == nil:
	case h.parts[a.move.Tag] == 0:
		return errors.New("it was acknowledged, and is not stored")
	case a.reply.Duplicate && h.namesBetween(a.key, h.stored[a.move.Tag], state) > 64:
		t.counts["duplicate after a long gap"]++
	case a.reply.Duplicate:
		t.counts["duplicate"]++
	case h.stored[a.move.Tag] != state:
		return fmt.Errorf("it gave the state %+v, and not %+v", state, h.stored[a.move.Tag])
	}
	return h.passedThrough(a.key, state)
}
