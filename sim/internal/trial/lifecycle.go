package trial

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// lifecycle is what is known of the alterations to one stream.
type lifecycle struct {
	trimmed   uint64        // no row up to here is held
	trimAsked uint64        // the most that any trim could drop
	retention time.Duration // the shortest that was ever asked for

	retires, revives int // sent
	reviving         int // sent, and not answered
	retired          bool

	// The column "extra" comes and goes. A write that has it stores its rows' tags there.
	migrations int    // sent
	drops      int    // those of them that drop it
	dropping   int    // those of them that are not answered
	dropsDone  int    // the last of them known to be done
	erased     uint64 // no row up to here has a value for it
	hasExtra   bool   // when last described
}

// trimBound returns the last row that may have been trimmed.
func (l *lifecycle) trimBound() uint64 {
	if l.retention > 0 {
		return math.MaxUint64
	}
	return l.trimAsked
}

var extraColumn = messages.Column{Name: "extra", Type: messages.Type{Kind: messages.KindBigInt}}

// alter sends the change that prepare gives, and calls its function once that can have no further effect.
func (t *trial) alter(g *generation, prepare func() (messages.Alteration, func(done bool))) {
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		change, answered := prepare()
		what, before := fmt.Sprintf("alter %s: %T%+v", g, change, change), t.knowledge()
		done := false
		return &messages.Alter{ID: id, Relation: g.target(), Change: change}, &call{what: what, over: func() { answered(done) }, reply: func(reply messages.Reply) bool {
			failed, refused := reply.(*messages.Failed)
			_, adding := change.(messages.AddColumn)
			_, dropping := change.(messages.DropColumn)
			switch {
			case !refused:
				t.checkDescribed(reply.(*messages.Described).Relation, before)
			case adding && failed.Err.Code == messages.ErrExists, dropping && failed.Err.Code == messages.ErrInvalid:
			default:
				t.excused(what, failed.Err, g)
			}
			done = !refused
			return true
		}}
	})
}

func (t *trial) trim() {
	g := t.stream()
	t.alter(g, func() (messages.Alteration, func(bool)) {
		before := g.head + 1 - t.r.Uint64N(g.head/machine.Pick[uint64](t.r, 1, 1, 10)+1)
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
		retention := machine.Pick(t.r, 0, 200*time.Millisecond, 5*time.Second)
		if retention > 0 && (g.retention == 0 || retention < g.retention) {
			g.retention = retention
		}
		return messages.Retain{For: retention}, func(bool) {}
	})
}

// checkTrimmed takes a description's word on what is held.
func (t *trial) checkTrimmed(g *generation, r messages.Relation) {
	last := r.First - 1
	at, timed := g.commits[last]
	switch f, known := g.rows[last]; {
	case known && f.commit != last:
		t.violate(atomic, "%s is trimmed up to %d, inside a commit", g, last)
	case last > g.trimAsked && (g.retention == 0 || timed && at.time.After(t.Clock.Highest.Add(-g.retention))):
		t.violate(durable, "%s is trimmed up to %d, which nobody asked for", g, last)
	}
	g.trimmed = max(g.trimmed, last)
}

// checkExpired runs when every timer has run.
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
		return messages.Retire{}, func(done bool) { g.retired = g.retired || done && !racing && revives == g.revives }
	})
}

func (t *trial) reviveAll() {
	for _, g := range t.generations {
		if g.retires > 0 && !g.dropped {
			t.alter(g, func() (messages.Alteration, func(bool)) {
				g.revives, g.reviving, g.retired = g.revives+1, g.reviving+1, false
				return messages.Revive{}, func(bool) { g.reviving-- }
			})
		}
	}
}

func (t *trial) migrate() {
	g := t.stream()
	t.alter(g, func() (messages.Alteration, func(bool)) {
		g.migrations++
		if g.hasExtra == (t.r.IntN(5) == 0) {
			return messages.AddColumn{Column: extraColumn}, func(bool) {}
		}
		g.drops, g.dropping = g.drops+1, g.dropping+1
		head, number := g.head, g.drops
		return messages.DropColumn{Name: extraColumn.Name}, func(done bool) {
			g.dropping--
			if done {
				g.erased, g.dropsDone = max(g.erased, head), max(g.dropsDone, number)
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

// hadExtra reports whether a row is known to have been written with the column that comes and goes.
func (t *trial) hadExtra(g *generation, seq uint64) bool {
	f, known := g.rows[seq]
	if !known {
		return false
	}
	w := t.writeOf(f.row)
	return w != nil && w.extra
}

// checkExtra checks a row's value of the column that comes and goes. erased is the last
// row that must have none. If the row is in the columns that it was written with, it must have its own.
func (t *trial) checkExtra(r *reading, seq uint64, stored row, value *int64, erased uint64, asWritten bool) {
	w := t.writeOf(stored)
	switch {
	case w == nil:
	case value != nil && (!w.extra || *value != stored.Tag || seq <= erased):
		t.violate(honest, "%s reads %d in the extra column of number %d", r.what, *value, seq)
	case value == nil && w.extra && (asWritten || w.dropsBefore == r.generation.drops):
		t.violate(durable, "%s has lost the extra column of number %d", r.what, seq)
	}
}

func (t *trial) seal() {
	request := new(messages.Seal)
	g := t.stream()
	if g != nil && t.r.IntN(3) > 0 {
		request.Relation = g.target()
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		request.ID = id
		return request, t.streamCall("seal "+request.Relation.Name, g, func(messages.Reply) {})
	})
}

func (t *trial) backup() {
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		dir, before, latest := fmt.Sprint("backup", id), t.knowledge(), t.latest
		return &messages.Backup{ID: id, Dir: dir}, t.streamCall("back up", nil, func(reply messages.Reply) {
			made := reply.(*messages.BackedUp)
			if t.Down() { // a node hears of it, and the disk cannot be read
				return
			}
			t.Trace.Count("path: backup restored")
			err := t.Restore(dir, func(state *journal.State) {
				for i, g := range t.generations[:len(before)] {
					t.checkRestored(state, g, before[i], made.Moment)
				}
			})
			if err != nil || made.Moment.Before(latest) {
				t.violate(durable, "a backup of %v, after a commit of %v, opens with: %v", made.Moment, latest, err)
			}
		})
	})
}

// checkRestored holds a stream in a backup to what a snapshot would be held to.
func (t *trial) checkRestored(state *journal.State, g *generation, then known, moment time.Time) {
	relation := state.Relation(g.Generation)
	if relation == nil {
		if !g.dropSent {
			t.violate(durable, "a backup lacks %s", g)
		}
		return
	}
	t.checkTrimmed(g, state.Describe(relation))
	r := t.newReading("restore", g, everything)
	r.from, r.moment, r.floor, r.whole = relation.First(), moment, then.head, true
	scan, err := read.NewScan(relation, read.ScanSpec{Columns: placedColumns})
	for err == nil && !scan.Done() {
		var page *messages.Batch
		if page, err = scan.Next(); err == nil {
			t.takePage(r, page)
		}
	}
	t.checkOwed(r, 0)
	if err != nil {
		t.violate(durable, "%s fails: %v", r.what, err)
	}
	for _, end := range g.ends[max(len(g.ends)-20, 0):] {
		at := g.commits[end]
		if _, _, err := state.Resume(g.target(), at.cursor); at.cursor != "" && (errors.Is(err, messages.ErrDiverged) != at.time.After(moment) || err != nil && !at.time.After(moment)) {
			t.violate(honest, "in a backup of %v, the cursor of %v gives: %v", moment, at.time, err)
		}
	}
}
