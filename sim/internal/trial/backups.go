package trial

import (
	"errors"
	"fmt"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

func (t *trial) backup() {
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		dir := fmt.Sprint("backup", id)
		before, latest := t.knowledge(), t.latest
		return &messages.Backup{ID: id, Dir: dir}, t.streamExchange("back up", nil, func(reply messages.Reply) {
			made := reply.(*messages.BackedUp)
			if t.Down() { // the reply has reached a node after a crash, and the disk cannot be read now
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

// checkRestored checks a stream in a backup as a scan in a snapshot of that moment would be checked.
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
	r.from = relation.First()
	r.moment = moment
	r.floor = then.head
	r.whole = true
	spec := read.ScanSpec{Columns: placedColumns}
	err := scanPages(relation, spec, func(page *messages.Batch) { t.takePage(r, page) })
	t.checkOwed(r, 0)
	if err != nil {
		t.violate(durable, "%s fails: %v", r.what, err)
	}
	t.checkRestoredCursors(state, g, moment)
}

// scanPages reads a relation directly, with no request.
func scanPages(relation *journal.Relation, spec read.ScanSpec, take func(*messages.Batch)) error {
	scan, err := read.NewScan(relation, spec)
	if err != nil {
		return err
	}
	for !scan.Done() {
		page, err := scan.Next()
		if err != nil {
			return err
		}
		take(page)
	}
	return nil
}

// checkRestoredCursors requires a backup to resume the cursors up to its moment, and to call later ones diverged.
func (t *trial) checkRestoredCursors(state *journal.State, g *generation, moment time.Time) {
	for _, end := range g.ends[max(len(g.ends)-20, 0):] {
		at := g.commits[end]
		if at.cursor == "" {
			continue
		}
		_, _, err := state.Resume(g.target(), at.cursor)
		right := err == nil
		if at.time.After(moment) {
			right = errors.Is(err, messages.ErrDiverged)
		}
		if !right {
			t.violate(honest, "in a backup of %v, the cursor of %v gives: %v", moment, at.time, err)
		}
	}
}
