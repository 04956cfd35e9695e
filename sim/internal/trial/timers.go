package trial

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// timerNames are few, so that timers are often replaced and cancelled.
var timerNames = []string{"first", "second", "third"}

// timer is a scheduled write.
type timer struct {
	setBy *transaction
	name  string    // empty if the store makes one up
	due   time.Time // no other timer's
	// write is what it commits when it fires, with a tag of its own.
	write *transaction
	left  *timerRow // its row at the end of the trial, if it has one
}

func (m *timer) String() string {
	return fmt.Sprintf("timer %d (%q, of %s)", m.write.tag, m.name, m.setBy)
}

// timerRow is what a trial reads of leat_timers.
type timerRow struct {
	Due   time.Time
	Error *string
}

// newTimerStep returns one that sets a timer to write to a relation, or that cancels one.
func (t *trial) newTimerStep(x *transaction, k *keyed) *step {
	if t.oneIn(4) {
		return &step{cancels: pick(t, timerNames...)}
	}
	name := ""
	if !t.oneIn(4) {
		name = pick(t, timerNames...)
	}
	return t.newTimer(x, k, name)
}

func (t *trial) newTimer(x *transaction, k *keyed, name string) *step {
	tag := t.newTag()
	write := t.newWriteStep(k, tag, true)
	if k.Kind == messages.Table && t.oneIn(3) {
		write.terms.Action = pick(t, messages.InsertRows, messages.UpdateRows) // which may be refused
	}
	wait := pick(t, -time.Second, 0, time.Millisecond, 3*time.Millisecond, 100*time.Millisecond, 2*time.Second)
	due := t.Clock.Now().Add(wait).Truncate(time.Millisecond)
	for slices.ContainsFunc(t.timers, func(other *timer) bool { return other.due.Equal(due) }) {
		due = due.Add(time.Microsecond)
	}
	m := &timer{setBy: x, name: name, due: due, write: &transaction{tag: tag, steps: []*step{write}}}
	t.timers = append(t.timers, m)
	set := &step{k: k, rows: write.rows, terms: write.terms, timer: m}
	set.terms.At, set.terms.Timer = due, name
	return set
}

// schedule sets a timer with a plain append. No history shows when that was, so no other timer has its name.
func (t *trial) schedule() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	x := &transaction{tag: t.newTag(), client: t.writer()}
	x.steps = []*step{t.newTimer(x, k, pick(t, "", x.String()))}
	t.transactions = append(t.transactions, x)
	t.sendCommit(x, 0)
}

// restoreClock undoes the clock's steps back in a trial that has timers. They may add up to days, or outrun the
// clock, and the store looks at it every few seconds while it has a timer or a timer's history.
func (t *trial) restoreClock() {
	if len(t.timers) > 0 {
		now := t.Clock.Now()
		t.Clock.Shift(t.Clock.Highest.Sub(now))
	}
}

// checkNotAhead fails if the store has a moment that no clock has shown. A timer that fired early would still have
// its due time, and only this tells it from one that waited.
func (t *trial) checkNotAhead() {
	const slack = 50 * time.Millisecond // each commit takes a microsecond, even while the clock is behind
	if len(t.timers) == 0 || t.Down() {
		return
	}
	if moment := t.Journal.State().Moment().Time(); moment.After(t.Clock.Highest.Add(slack)) {
		t.violate(timely, "the store is at %v, and the clock has never been past %v", moment, t.Clock.Highest)
	}
}

// leaveTimers sets some for the next process to fire, if the trial has timers.
func (t *trial) leaveTimers() {
	for range min(len(t.timers), 3) {
		t.schedule()
	}
	for t.Busy() {
		t.Step()
	}
}

// checkTimersAtBoot requires a new process to fire its timers within seconds, with no write to remind it of them.
// With a network, a node might be setting another just then.
func (t *trial) checkTimersAtBoot() {
	if len(t.timers) == 0 || t.Network != nil {
		return
	}
	const seconds, withStepsBack = 12, 6
	for second := range seconds {
		t.restoreClock()
		t.Clock.Pass(time.Second)
		for t.Busy() {
			t.Step()
			if second < withStepsBack && t.oneIn(4) { // perhaps between a timer's firing and its commit
				t.Clock.Shift(-time.Minute)
			}
		}
	}
	t.checkTimersLeft()
}

// checkTimersLeft runs when all is quiet, and every timer has been due. Whichever actors have panicked, only
// those whose writes were refused may be left.
func (t *trial) checkTimersLeft() {
	if len(t.timers) == 0 || t.Journal.Stopped() != nil {
		return
	}
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Scan{ID: id, Relation: messages.Target{Name: messages.Timers}}
		return request, &exchange{what: "read the timers", reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				for _, row := range decode[timerRow](t, reply.Rows) {
					t.learnTimerLeft(row)
				}
				return false
			case *messages.Failed:
				t.violate(liveness, "the timers cannot be read: %v", reply.Err)
			}
			return true
		}}
	})
	t.settle()
}

func (t *trial) learnTimerLeft(row timerRow) {
	i := slices.IndexFunc(t.timers, func(m *timer) bool { return m.due.Equal(row.Due) })
	if i < 0 || row.Error == nil {
		t.violate(timely, "a timer that was due at %v is still pending", row.Due)
		return
	}
	m := t.timers[i]
	m.left = &row
	write := m.write.steps[0]
	refusable := write.k.Kind == messages.Table && write.terms.Action != messages.UpsertRows
	if !refusable && !write.k.dropSent && !strings.HasPrefix(*row.Error, string(messages.ErrCorrupt)) {
		t.violate(timely, "%s is given up for no reason: %s", m, *row.Error)
	}
}

func (t *trial) checkTimer(m *timer, moments tagMoments) {
	fired, set := moments.of(m.write.tag), moments.of(m.setBy.tag)
	ended, mayHaveEnded := t.endOf(m, moments)
	stored := m.setBy.receipt != nil || !set.IsZero()
	switch {
	case fired.IsZero() && stored && m.left == nil && !mayHaveEnded && !m.write.mayBeHidden():
		t.violate(timely, "%s is lost: it has not fired, and nothing replaced or cancelled it", m)
	case fired.IsZero():
	case len(moments[m.write.tag]) > 1:
		t.violate(timely, "%s fires more than once: at %v", m, moments[m.write.tag])
	case fired.Before(m.due):
		t.violate(timely, "%s is due at %v, and fires at %v", m, m.due, fired)
	case m.left != nil, m.setBy.unrefused == 0:
		t.violate(timely, "%s fires, though it or its write was refused", m)
	case !ended.IsZero() && ended.Before(fired):
		t.violate(timely, "%s is replaced or cancelled at %v, and fires at %v", m, ended, fired)
	default:
		t.Trace.Count("path: timer fired")
		t.checkStored(m.write, fired)
	}
}

// endOf returns the first moment at which a timer is known to have been replaced or cancelled, if there is one, and
// whether that may have happened at all.
func (t *trial) endOf(m *timer, moments tagMoments) (first time.Time, possible bool) {
	set := moments.of(m.setBy.tag)
	takesName := func(s *step) bool { return m.name != "" && (s.cancels == m.name || s.terms.Timer == m.name) }
	for _, x := range t.transactions {
		if x == m.setBy || !slices.ContainsFunc(x.steps, takesName) {
			continue
		}
		switch at := moments.of(x.tag); {
		case at.IsZero():
			possible = possible || x.unrefused > 0 && x.mayBeHidden()
		case at.After(set):
			possible = true
			if !set.IsZero() && (first.IsZero() || at.Before(first)) {
				first = at
			}
		}
	}
	return first, possible
}
