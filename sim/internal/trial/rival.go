package trial

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// rival is a copy of the store on another machine, made by a restore or by copying its directory. It may take the
// archive over, and the store may take it back. Each stands still while the other runs, as a paused process does.
type rival struct {
	*machine.Machine
	client  *actor.PID
	sent    uint64
	claimed bool // it has been asked to take over
	writers []uint64
	ended   bool
}

const mostRivals = 3

// runRival has the rival do one thing and take some steps, or makes one.
func (t *trial) runRival() {
	a := t.archiving
	if len(a.rivals) == 0 || a.rivals[len(a.rivals)-1].ended {
		if len(a.rivals) < mostRivals && a.head.Base != (archive.Base{}) {
			t.addRival()
		}
		return
	}
	r := a.rivals[len(a.rivals)-1]
	if r.Down() {
		r.boot()
	}
	r.Clock.Pass(pick(t, 0, 100*time.Millisecond, time.Second))
	r.Clock.SetBy(t.Clock)
	relation := messages.Target{Name: "rival"}
	switch t.Rand.IntN(10) {
	case 0, 1:
		a.contested, r.claimed = true, true
		r.send(&messages.SetArchive{ID: r.nextID(), Archive: messages.Archive{URL: machine.BucketURL}, TakeOver: true})
	case 2, 3:
		if t.isRivals(a.head) {
			t.Trace.Count("path: archive taken back")
			t.setArchive(messages.SetArchive{TakeOver: true})
		}
	case 4:
		r.send(&messages.Seal{ID: r.nextID(), Relation: relation})
	case 5:
		t.sometimes(t.endRival)()
	default:
		r.send(&messages.Append{ID: r.nextID(), Relation: relation, Rows: messages.Structs([]row{{}})})
	}
	for n := pick(t, 3, 30, 300); n > 0 && r.Step(); {
		n--
	}
	if err := r.Failure(); err != nil {
		t.Fail(fmt.Errorf("in a rival: %w", err))
	}
}

func (t *trial) addRival() {
	a := t.archiving
	r := &rival{Machine: t.Beside()}
	if t.oneIn(3) {
		t.Trace.Count("fault: copied directory")
		r.CopyDisk(t.Machine)
	} else if err := r.Fill(t.someRestoration().Fill); err != nil {
		if !errors.Is(err, messages.ErrTrimmed) && len(a.taken) == 0 {
			t.violate(archived, "a restore fails: %v", err)
		}
		return
	}
	r.Files, r.Odds = 1, t.bucketOdds()
	r.Odds[machine.CrashAnywhere] = 0.001
	r.Archive.OnChange = func(c machine.Change) {
		if !r.claimed {
			t.violate(archived, "a copy of the store that has not taken over changes %s", c.Key)
		}
		r.noteWriter(a, c)
		t.checkChange(c)
	}
	a.rivals = append(a.rivals, r)
	r.boot()
}

// someRestoration copies as little as it can.
func (t *trial) someRestoration() journal.Restoration {
	return journal.Restoration{Chain: t.archiving.chain, At: pick(t, journal.Latest, t.someMoment())}
}

// noteWriter learns the rival's id from a link that it has made.
func (r *rival) noteWriter(a *archiving, c machine.Change) {
	if head, err := a.chain.Latest(background); err == nil && !c.Deleted && head.Writer != a.head.Writer {
		r.writers = append(r.writers, head.Writer)
	}
}

// isRivals reports whether a rival has made a link.
func (t *trial) isRivals(link archive.Link) bool {
	made := func(r *rival) bool { return slices.Contains(r.writers, link.Writer) }
	return slices.ContainsFunc(t.archiving.rivals, made)
}

// latestClock returns the latest time of day that any machine has been told.
func (t *trial) latestClock() time.Time {
	latest := t.Clock.Highest
	for _, r := range t.archiving.rivals {
		if r.Clock.Highest.After(latest) {
			latest = r.Clock.Highest
		}
	}
	return latest
}

func (r *rival) boot() {
	r.Boot(messages.Limits{})
	r.client = r.Spawn(actor.PropsFromFunc(func(actor.Context) {}))
	r.send(&messages.Create{ID: r.nextID(), Definition: messages.Definition{Name: "rival", Columns: columns}})
}

func (r *rival) nextID() uint64 {
	r.sent++
	return r.sent
}

// send takes no notice of the answer.
func (r *rival) send(request messages.Request) {
	if r.Failure() == nil {
		r.System.Root.RequestWithCustomSender(r.Store.PID(), request, r.client)
	}
}

// endRival switches the rival off, if there is one, and has what it sent arrive.
func (t *trial) endRival() {
	if t.archiving == nil {
		return
	}
	for _, r := range t.archiving.rivals {
		if !r.ended {
			r.ended = true
			r.Crash()
			r.Clock.Pass(time.Minute)
		}
	}
}
