package trial

import (
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// snapshot is one that a client holds open.
type snapshot struct {
	owner  *client
	id     uint64
	number uint64
	moment time.Time
	bounds []uint64 // of each generation known then, the last row that may have been trimmed
	trial  *trial
}

// maybeTrimmed returns the last row of a stream that the snapshot may lack. A later trim must not affect it.
func (s *snapshot) maybeTrimmed(g *generation) uint64 {
	if i := slices.Index(s.trial.generations, g); i < len(s.bounds) {
		return s.bounds[i]
	}
	return 0
}

func (t *trial) trimBounds() []uint64 {
	bounds := make([]uint64, len(t.generations))
	for i, g := range t.generations {
		bounds[i] = g.trimBound()
	}
	return bounds
}

func (t *trial) openSnapshot() {
	if len(t.snapshots) > 2 {
		t.snapshots[0].owner.cancel(t.snapshots[0].id)
		t.snapshots = t.snapshots[1:]
	}
	c := t.newClient()
	c.ask(func(id uint64) (messages.Request, *exchange) {
		latest, bounds := t.latest, t.trimBounds()
		request := &messages.OpenSnapshot{ID: id}
		return request, &exchange{what: "open a snapshot", lasting: true, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.SnapshotOpened:
				if reply.Moment.Before(latest) {
					t.violate(fresh, "a snapshot is of %v, though a commit of %v was seen", reply.Moment, latest)
				}
				if c.node != nil { // a later trim may have overtaken it
					bounds = t.trimBounds()
				}
				t.snapshots = append(t.snapshots, &snapshot{c, id, reply.Snapshot, reply.Moment, bounds, t})
				return false
			case *messages.Failed:
				t.checkFailure("a snapshot", reply.Err, nil)
			}
			t.snapshots = slices.DeleteFunc(t.snapshots, func(s *snapshot) bool { return s.id == id })
			return true
		}}
	})
}

// readSnapshot reads every stream in one, each of which must end at its moment.
func (t *trial) readSnapshot() {
	if len(t.snapshots) == 0 {
		return
	}
	s := pick(t, t.snapshots...)
	for _, g := range t.generations[max(len(t.generations)-4, 0):] {
		if !g.Created.After(s.moment) {
			t.read(s.owner, g, s, t.selection(), wholeStream)
		}
	}
}
