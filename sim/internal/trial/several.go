package trial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// mergedFollower follows several keyed relations under one cursor, or one from its current rows. It outlasts
// crashes. What it is given is checked at the end of the trial, when the histories are known.
type mergedFollower struct {
	itemSelection
	relations []*keyed
	current   bool    // it starts with the current rows, and not at the first change
	client    *client // while it is running
	id        uint64
	caughtUp  bool

	cursor messages.Cursor
	at     time.Time      // of the cursor
	began  time.Time      // of its current rows
	rows   map[*keyed]bag // those
	got    []mergedChange // up to the cursor
	ends   []mergedEnd
}

type mergedChange struct {
	relation *keyed
	seq      uint64
	at       time.Time
	change
}

// mergedEnd is a cursor: its moment, and how many changes came before it.
type mergedEnd struct {
	at    time.Time
	count int
}

const maxMergedFollowers = 4

func (f *mergedFollower) String() string {
	return fmt.Sprintf("the follower of %v %v, current %t", f.relations, f.Filters, f.current)
}

// followSeveral starts a new follower, resumes one, or stops one.
func (t *trial) followSeveral() {
	if f := t.newMergedFollower(); f != nil {
		t.merged = append(t.merged, f)
	}
	running := t.possibleMergedFollowers()
	if len(running) == 0 {
		return
	}
	switch f := pick(t, running...); {
	case !t.isRunning(f):
		t.runMerged(f)
	case t.oneIn(3):
		f.client.cancel(f.id)
	case f.client.stalled:
		t.resume(f.client)
	default:
		f.client.stall()
	}
}

func (t *trial) isRunning(f *mergedFollower) bool { return slices.Contains(t.clients, f.client) }

// possibleMergedFollowers returns those that no drop or trim has put an end to.
func (t *trial) possibleMergedFollowers() []*mergedFollower {
	return slices.DeleteFunc(slices.Clone(t.merged), func(f *mergedFollower) bool {
		return !t.isRunning(f) && (f.mayBeTrimmed() || slices.ContainsFunc(f.relations, (*keyed).isDropped))
	})
}

func (k *keyed) isDropped() bool { return k.dropped }

// mayBeTrimmed reports whether a trim has been sent for a change after the follower's cursor.
func (f *mergedFollower) mayBeTrimmed() bool {
	return slices.ContainsFunc(f.relations, func(k *keyed) bool {
		last := slices.Max(k.trims)
		return last > 0 && k.times[last-1].After(f.at)
	})
}

func (t *trial) newMergedFollower() *mergedFollower {
	if len(t.possibleMergedFollowers()) >= maxMergedFollowers {
		return nil
	}
	f := &mergedFollower{itemSelection: t.itemSelection(), current: t.oneIn(2)}
	for range pick(t, 1, 3, 5) {
		if k := t.keyedRelation(); k != nil && !slices.Contains(f.relations, k) {
			f.relations = append(f.relations, k)
		}
	}
	hasRows := func(k *keyed) bool { return k.Kind != messages.Stream }
	f.current = f.current && slices.ContainsFunc(f.relations, hasRows)
	if !f.current && len(f.relations) < 2 {
		return nil
	}
	if f.current && f.mayBeTrimmed() {
		t.runMerged(f) // its first cursor will be after the trim
	}
	return f
}

// runMerged subscribes after the follower's cursor, if it has one.
func (t *trial) runMerged(f *mergedFollower) {
	f.client, f.id, f.caughtUp = t.newClient(), 0, false
	f.client.ask(func(id uint64) (messages.Request, *exchange) {
		f.id = id
		what := fmt.Sprintf("#%d (%s, after %v)", id, f, f.at)
		request := &messages.Subscribe{ID: id, Relation: f.relations[0].target(), Selection: f.Selection}
		for _, k := range f.relations[1:] {
			request.Also = append(request.Also, k.target())
		}
		switch {
		case f.cursor != "":
			request.From.After = f.cursor
		case f.current:
			request.From.Current = true
		default:
			request.From.Seq = 1
		}
		r := &mergedReading{trial: t, follower: f, what: what, rows: map[*keyed]bag{}}
		for _, k := range f.relations {
			if n := len(k.times); n > 0 && k.times[n-1].After(r.floor) {
				r.floor = k.times[n-1]
			}
		}
		return request, &exchange{what: what, lasting: true, reply: eachStep(r.take, r.ended)}
	})
}

// mergedReading is one subscription of a follower, with what has come since the last cursor.
type mergedReading struct {
	*trial
	follower *mergedFollower
	what     string
	floor    time.Time // of a commit that was known before it began
	rows     map[*keyed]bag
	open     []mergedChange
}

func (r *mergedReading) take(step *messages.Commit) {
	f := r.follower
	switch step.Marker {
	case messages.Reset:
		if f.cursor != "" {
			r.violate(seamless, "%s is reset after it has had a cursor", r.what)
		}
		clear(r.rows)
	case messages.CaughtUp:
		if f.caughtUp || step.Time.Before(r.floor) {
			r.violate(fresh, "%s is told caught_up twice, or at %v after %v was seen", r.what, step.Time, r.floor)
		}
		f.caughtUp = true
	case "":
		r.takeChanges(step)
	}
	if step.Cursor == "" {
		return
	}
	if step.Time.Before(f.at) {
		r.violate(ordered, "%s goes from %v to %v", r.what, f.at, step.Time)
	}
	if f.current && f.cursor == "" {
		f.began, f.rows = step.Time, r.rows
	}
	f.cursor, f.at, f.got, r.open = step.Cursor, step.Time, append(f.got, r.open...), nil
	f.ends = append(f.ends, mergedEnd{step.Time, len(f.got)})
}

func (r *mergedReading) takeChanges(step *messages.Commit) {
	f := r.follower
	k := f.relations[max(0, slices.IndexFunc(f.relations, func(k *keyed) bool { return k.Name == step.Relation }))]
	if step.More != (step.Cursor == "") || (step.Last == 0) != (f.current && f.cursor == "") {
		r.violate(honest, "%s gets a step to %d, More %t, cursor %q", r.what, step.Last, step.More, step.Cursor)
	}
	for i, c := range changesOf(r.trial, step) {
		if step.Last != 0 {
			r.open = append(r.open, mergedChange{k, step.Seq(i), step.Time, c})
			continue
		}
		if r.rows[k] == nil {
			r.rows[k] = bag{}
		}
		r.rows[k].add(c.row, 1)
	}
}

func (r *mergedReading) ended(err *messages.Error) {
	f := r.follower
	f.client = nil
	dropSent := slices.ContainsFunc(f.relations, func(k *keyed) bool { return k.dropSent })
	switch {
	case err == nil:
	case err.Code == messages.ErrTrimmed && f.mayBeTrimmed():
	case err.Code == messages.ErrDropped && dropSent:
	default:
		r.checkFailure(r.what, err, nil)
	}
}
