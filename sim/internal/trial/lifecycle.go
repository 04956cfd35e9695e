package trial

import (
	"fmt"
	"math"
	"time"

	"github.com/leatdb/leat/messages"
)

// lifecycle is what is known of the alterations to one stream.
type lifecycle struct {
	trimmed   uint64        // no row up to here is held
	trimAsked uint64        // the last row that any trim sent so far could remove
	retention time.Duration // the shortest that was ever asked for

	retires, revives int // how many of each were sent
	reviving         int // revivals that are sent, and not answered
	retired          bool

	// Migrations add and drop a column "extra". A write that has it stores its rows' tags there.
	migrations int    // how many were sent
	drops      int    // those of them that drop it
	dropping   int    // the drops that are not answered
	dropsDone  int    // the number of the last drop that is known to be done
	erased     uint64 // no row up to here has a value for it
	hasExtra   bool   // the last description had it
}

// trimBound returns the last row that may have been trimmed.
func (l *lifecycle) trimBound() uint64 {
	if l.retention > 0 {
		return math.MaxUint64
	}
	return l.trimAsked
}

// mayForget reports whether a key that was last written at a number may since have gone back to 0.
func (g *generation) mayForget(last uint64) bool {
	return len(g.Key) == 0 && g.trimBound() >= max(last, 1)
}

var extraColumn = messages.Column{Name: "extra", Type: messages.Type{Kind: messages.KindBigInt}}

// alter sends the change that prepare gives. Once that can have no further effect, it calls the function
// that prepare gave with it, and says whether the change is known to have been made.
func (t *trial) alter(g *generation, prepare func() (messages.Alteration, func(done bool))) {
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		change, finished := prepare()
		what := fmt.Sprintf("alter %s: %T%+v", g, change, change)
		before := t.knowledge()
		done := false
		answered := func(reply messages.Reply) {
			t.checkDescribed(reply.(*messages.Described).Relation, before)
			done = true
		}
		failed := func(err *messages.Error) {
			_, adding := change.(messages.AddColumn)
			_, dropping := change.(messages.DropColumn)
			alreadySo := adding && err.Code == messages.ErrExists || dropping && err.Code == messages.ErrInvalid
			if !alreadySo {
				t.checkFailure(what, err, g)
			}
		}
		e := oneReply(what, answered, failed)
		e.finished = func() { finished(done) }
		return &messages.Alter{ID: id, Relation: g.target(), Change: change}, e
	})
}

func (t *trial) trim() {
	g := t.stream()
	t.alter(g, func() (messages.Alteration, func(bool)) {
		before := g.head + 1 - t.Rand.Uint64N(g.head/pick[uint64](t, 1, 1, 10)+1)
		g.trimAsked = max(g.trimAsked, before-1)
		return messages.Trim{Before: before}, func(done bool) {
			if f, ok := g.rows[g.trimmed+1]; done && ok && f.commit < before {
				t.violate(terms, "trimming %s before %d leaves number %d", g, before, g.trimmed+1)
			}
		}
	})
}

func (t *trial) retain() {
	g := t.stream()
	t.alter(g, func() (messages.Alteration, func(bool)) {
		retention := pick(t, 0, 200*time.Millisecond, 5*time.Second)
		if retention > 0 && (g.retention == 0 || retention < g.retention) {
			g.retention = retention
		}
		return messages.Retain{For: retention}, func(bool) {}
	})
}

// checkTrimmed records where a description says that the stream starts. That must be at the start of a commit,
// and no later than a trim or the retention allows.
func (t *trial) checkTrimmed(g *generation, r messages.Relation) {
	last := r.First - 1
	f, known := g.rows[last]
	at, timed := g.commits[last]
	tooYoung := timed && at.time.After(t.Clock.Highest.Add(-g.retention))
	switch {
	case known && f.commit != last:
		t.violate(atomic, "%s is trimmed up to %d, inside a commit", g, last)
	case last > g.trimAsked && (g.retention == 0 || tooYoung):
		t.violate(durable, "%s is trimmed up to %d, which nobody asked for", g, last)
	}
	g.trimmed = max(g.trimmed, last)
}

// checkExpired requires retention to have trimmed every row, if every timer has run.
func (t *trial) checkExpired(r messages.Relation) {
	if t.idle && r.Retention > 0 && r.First <= r.Last && !t.Damaged {
		t.violate(liveness, "%s keeps numbers %d to %d past its retention", r.Name, r.First, r.Last)
	}
}

func (t *trial) retire() {
	g := t.stream()
	t.alter(g, func() (messages.Alteration, func(bool)) {
		g.retires++
		revives, racing := g.revives, g.reviving > 0
		return messages.Retire{}, func(done bool) {
			if done && !racing && revives == g.revives { // no revival can have come after it
				g.retired = true
			}
		}
	})
}

func (t *trial) reviveAll() {
	for _, g := range t.generations {
		if g.retires > 0 && !g.dropped {
			t.alter(g, func() (messages.Alteration, func(bool)) {
				g.revives++
				g.reviving++
				g.retired = false
				return messages.Revive{}, func(bool) { g.reviving-- }
			})
		}
	}
}

// migrate adds the column "extra" or drops it. One time in five it asks for what seems to be so already.
func (t *trial) migrate() {
	g := t.stream()
	t.alter(g, func() (messages.Alteration, func(bool)) {
		g.migrations++
		redundant := t.oneIn(5)
		if g.hasExtra == redundant {
			return messages.AddColumn{Column: extraColumn}, func(bool) {}
		}
		g.drops++
		g.dropping++
		head, number := g.head, g.drops
		return messages.DropColumn{Name: extraColumn.Name}, func(done bool) {
			g.dropping--
			if done {
				g.erased = max(g.erased, head)
				g.dropsDone = max(g.dropsDone, number)
			}
		}
	})
}

// beforeErased returns the end of a commit with a known cursor, whose next row had a value for a column since dropped.
func (t *trial) beforeErased(g *generation) (uint64, bool) {
	for _, end := range g.ends {
		if end >= g.trimmed && end < g.erased && g.commits[end].cursor != "" && t.hadExtra(g, end+1) {
			return end, true
		}
	}
	return 0, false
}

// hadExtra reports whether a row is known to have been written with the column "extra".
func (t *trial) hadExtra(g *generation, seq uint64) bool {
	f, known := g.rows[seq]
	if !known {
		return false
	}
	w := t.writeOf(f.row)
	return w != nil && w.extra
}

// checkExtra checks a row's value of the column "extra". erased is the last
// row that must have none. If the row is in the columns that it was written with, it must have its own,
// unless a drop may have cleared that.
func (t *trial) checkExtra(r *reading, seq uint64, stored row, value *int64, erased uint64, asWritten bool) {
	w := t.writeOf(stored)
	switch {
	case w == nil:
	case value != nil && (!w.extra || *value != stored.Tag || seq <= erased):
		t.violate(honest, "%s reads %d in the extra column of number %d", r.what, *value, seq)
	case value == nil && w.extra && (asWritten && r.generation.drops == 0 || w.dropsBefore == r.generation.drops):
		t.violate(durable, "%s has lost the extra column of number %d", r.what, seq)
	}
}

func (t *trial) seal() {
	request := new(messages.Seal)
	g := t.stream()
	if g != nil && !t.oneIn(3) {
		request.Relation = g.target()
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		request.ID = id
		return request, t.streamExchange("seal "+request.Relation.Name, g, ignoreReply)
	})
}
