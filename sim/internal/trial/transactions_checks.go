package trial

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/leatdb/leat/messages"
)

// These checks run at the end of a trial, when the histories are known. They run each transaction again, alone,
// against the model: once at the moment that it read, and once at the moment of its commit.

// tagMoments has the times of the commits that wrote each tag.
type tagMoments map[int64][]time.Time

func (m tagMoments) add(tag int64, at time.Time) {
	if !at.IsZero() && !slices.ContainsFunc(m[tag], at.Equal) {
		m[tag] = append(m[tag], at)
	}
}

// of returns the time at which a tag was written, which is zero if no history shows it.
func (m tagMoments) of(tag int64) time.Time {
	if len(m[tag]) == 0 {
		return time.Time{}
	}
	return m[tag][0]
}

func (t *trial) findTags() tagMoments {
	moments := tagMoments{}
	for _, k := range t.keyed {
		for i, c := range k.history {
			kept := c.op == messages.Update && c.old.A == c.row.A // by a write that left the column out
			if c.row.A >= tagStep && c.op != messages.Delete && !kept {
				moments.add(c.row.A, k.times[i])
			}
		}
	}
	for _, x := range t.transactions {
		if x.receipt != nil {
			moments.add(x.tag, x.receipt.Time)
		}
	}
	return moments
}

func (t *trial) checkTransactions() {
	moments := t.findTags()
	for _, x := range t.transactions {
		t.checkTransaction(x, moments[x.tag])
	}
	for _, timer := range t.timers {
		t.checkTimer(timer, moments)
	}
}

func (t *trial) checkTransaction(x *transaction, stored []time.Time) {
	if x.open {
		if _, wrong := x.runAt(x.began, x.steps[:x.taken]); wrong != "" {
			t.violate(coherent, "%s reads the moment %v, but %s", x, x.began, wrong)
		}
	}
	switch {
	case len(stored) > 1:
		t.violate(atomic, "%s is stored at the moments %v", x, stored)
	case len(stored) == 1 && x.unrefused == 0:
		t.violate(honest, "%s is stored, though it was refused or rolled back", x)
	case len(stored) == 1:
		t.checkStored(x, stored[0])
	case x.receipt != nil && slices.ContainsFunc(x.steps, (*step).writes) && !x.mayBeHidden():
		t.violate(durable, "%s was acknowledged, and is not stored", x)
	}
}

// mayBeHidden reports whether a drop may have taken the transaction's tag before anyone read it.
func (x *transaction) mayBeHidden() bool {
	return slices.ContainsFunc(x.steps, func(s *step) bool { return s.writes() && s.k.dropped })
}

// checkStored requires a transaction to have read and written just what it would have alone at its commit.
func (t *trial) checkStored(x *transaction, at time.Time) {
	before := at.Add(-time.Microsecond)
	after, wrong := x.runAt(before, x.steps)
	if wrong != "" {
		t.violate(serializable, "%s is stored at %v, and by then %s", x, at, wrong)
	}
	if x.open {
		t.Trace.Count("path: open transaction stored")
	}
	for _, s := range x.steps {
		if after[s.k] == nil {
			continue
		}
		from := s.k.lastAt(before)
		got, want := s.k.history[from:s.k.lastAt(at)], after[s.k].history[from:]
		same := func(a, b change) bool { return a.op == b.op && a.row == b.row && a.old == b.old }
		switch {
		case len(got) == 0 && len(want) > 0, len(got) > 0 && got[0].commit != from+uint64(len(got)):
			t.violate(atomic, "%s makes the changes %v to %s, and not one commit of %v", x, got, s.k, want)
		case !slices.EqualFunc(got, want, same):
			t.violate(serializable, "%s makes the changes %v to %s, and alone would make %v", x, got, s.k, want)
		}
	}
}

// lastAt returns the last known number at a moment.
func (k *keyed) lastAt(moment time.Time) uint64 {
	return uint64(sort.Search(len(k.times), func(i int) bool { return k.times[i].After(moment) }))
}

// asOf returns a copy with the history up to a moment, or nil if a drop may have hidden that or the next commit.
func (k *keyed) asOf(moment time.Time) *keyed {
	if k.dropped && k.lastAt(moment.Add(time.Microsecond)) == k.known() {
		return nil
	}
	return &keyed{described: k.described, trims: k.trims, history: slices.Clip(k.history[:k.lastAt(moment)])}
}

// runAt is the specification of a transaction: its steps, one at a time, from a moment, with no other writer. It
// returns the relations as they leave them, and how the first step that does not fit differs.
func (x *transaction) runAt(moment time.Time, steps []*step) (after map[*keyed]*keyed, wrong string) {
	after = map[*keyed]*keyed{}
	for i, s := range steps {
		if s.read == nil && !s.writes() {
			continue
		}
		if after[s.k] == nil {
			after[s.k] = s.k.asOf(moment)
		}
		k := after[s.k]
		if k == nil {
			continue
		}
		conditionsAt := s.k.lastAt(moment)
		if x.open {
			conditionsAt = k.known()
		}
		if wrong := s.runOn(k, conditionsAt); wrong != "" {
			return nil, fmt.Sprintf("step %d, on %s, %s", i+1, k, wrong)
		}
	}
	return after, ""
}

// runOn adds a write's changes to a copy's history. It returns how the step differs from what the client was told.
func (s *step) runOn(k *keyed, conditionsAt uint64) (wrong string) {
	switch read := s.read; {
	case read == nil:
		changes, allowed := k.changesBy(s.rows, s.terms, k.known())
		allowed = allowed && k.meets(s.terms, conditionsAt)
		if allowed == s.refused {
			return fmt.Sprintf("which writes %v with %+v, should have had allowed %t", s.rows, s.terms, allowed)
		}
		if allowed {
			k.history = append(k.history, changes...)
		}
	case read.lastOf != nil:
		if want := k.lastOf(*read.lastOf, k.known()); read.gotLast != want {
			return fmt.Sprintf("has %d for the last number of %q, and not %d", read.gotLast, *read.lastOf, want)
		}
	default:
		if want, ok := k.gives(read.apply, k.known(), read.got); !ok {
			return fmt.Sprintf("has %v for %v %v, and not %v", read.got, read.Selection, read.match, want)
		}
	}
	return ""
}
