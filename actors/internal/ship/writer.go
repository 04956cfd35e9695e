package ship

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/iceberg"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// writer ships to one archive, from the store's opening or its claim until the store closes or lets the archive go.
// In a cluster it lasts for one leader's tenure at most.
type writer struct {
	*Shipper
	tenure *Lead
	id     uint64 // as in the setting
	linkID uint64 // as in its links, which is the same unless it is a cluster's
	url    string
	files  *extent.FileStore
	spool  *archive.Spool
	fenced atomic.Bool
	// publishing is set while the upkeep's loop is at the Iceberg tables.
	publishing atomic.Bool
	stopped    chan struct{} // closed when the loops must end

	// awaitsReaders is set if only a long read makes another collection due.
	awaitsReaders atomic.Bool

	// Only the log's loop uses these.
	confirmed timeline.Moment // when the bucket last said what its latest link is, or 0 after a failure
	// Only the upkeep's loop uses these.
	stopTimer func() bool
	tables    iceberg.Tables
	tablesDue timeline.Moment // when one that is out of date is due for a snapshot, or 0

	mu     sync.Mutex
	chain  archive.Chain // with no bucket until that has been opened
	place  archive.Place
	latest *journal.State
	// jump, if set, is the state that the next link must have whole. The spool goes on from it.
	jump *journal.State
	// jumpClock is the clock of its last entry or, if an earlier opening stored that, when the jump became due.
	jumpClock timeline.Moment
	// shipped is the state after the link shippedAt. It is nil if a jump is due, or if the store opened with a backlog.
	shipped   *journal.State
	shippedAt archive.Link
	// The files stay that were listed from either of these on: the log's loop needs the first, the upkeep's the second.
	logFrom, upkeepFrom uint64
	waitingSince        timeline.Moment     // of the oldest entry that is not shipped, about
	amend               func(*archive.Link) // what the upkeep wants the next link to say
	log, upkeep         loop
	ended               error // why it ships no more: it is fenced off, or stopped
}

// noListing is later than any.
const noListing = math.MaxUint64

// startWriter starts the loops. claimed is set if the state is the first with this writer.
func (s *Shipper) startWriter(state *journal.State, lead *Lead, claimed bool) *writer {
	setting := state.Archive()
	w := &writer{
		Shipper: s, tenure: lead, id: setting.Writer, linkID: setting.Writer, url: setting.URL, files: state.Files(),
		stopped: make(chan struct{}), latest: state, upkeepFrom: noListing,
		log: newLoop("log"), upkeep: newLoop("upkeep"),
	}
	w.chain, _ = s.chainAt(w.url) // the log's loop tries again, and reports the error
	var isCopy bool
	if n := s.node; n != nil {
		w.linkID, w.place, w.spool = s.newWriterID(lead), n.place, n.spool
		w.logFrom, isCopy = min(n.keptFrom(), state.Listing()), !n.owner.Load()
	} else {
		w.place = archive.ReadPlace(s.Local, w.id)
		w.spool = archive.OpenSpool(s.Local, state.Entries(), s.env.Tuning.LinkBytes)
		owns, err := archive.Owns(s.Local, w.id)
		isCopy = err == nil && !owns
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	head := w.place.Head
	// The last opening, or the last leader, may have ended in the middle of a write.
	if !claimed && (head.Position != state.Position() || s.node != nil) {
		w.place.Doubted = w.now()
	}
	switch {
	case isCopy:
		w.fenceLocked(copied)
	case w.place.Fenced:
		w.fenceLocked(takenOver)
	case claimed, s.node == nil && hasErasedSince(state, head):
		w.restartLocked(state)
	case s.node == nil && head.Position == state.Position() && w.chain.Bucket != nil:
		w.noteShippedLocked(state)
		w.trimSpool(state)
	default:
		w.waitingSince = max(head.Time, head.Clock)
		w.keepFilesLocked()
		w.log.nudge()
	}
	if w.ended == nil {
		s.running.Add(2)
		s.Go(func(ctx context.Context) { w.repeat(ctx, &w.log, w.shipLog, s.env.Tuning.ShipEvery) })
		s.Go(func(ctx context.Context) { w.repeat(ctx, &w.upkeep, w.keepUp, 0) })
	}
	return w
}

// hasErasedSince reports whether the backlog that an opening finds may have erased rows, or keep files that have.
func hasErasedSince(state *journal.State, head archive.Link) bool {
	if head.Number > 0 && state.Erased() > head.Erased {
		return true
	}
	for _, generation := range state.Generations() {
		if r := state.Relation(generation); r.Wiped < r.Purged {
			return true
		}
	}
	return false
}

// stored takes in the next state.
func (w *writer) stored(next *journal.State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	erased := next.Erased() > w.latest.Erased()
	w.latest = next
	if w.waitingSince == 0 {
		w.waitingSince = next.Clock()
	}
	if erased { // this is before the sealer sees the state, and so before its wipe
		w.restartLocked(next)
		_ = w.spool.Sync() // an erasure waits for the log's loop to do so too
	}
	w.log.nudge()
}

// restartLocked gives up the backlog, with the files that were kept for it, and makes a jump due.
func (w *writer) restartLocked(to *journal.State) {
	w.trimSpool(to)
	if w.ended != nil {
		return
	}
	w.jump, w.jumpClock, w.shipped = to, cmp.Or(to.Clock(), w.now()), nil
	w.logFrom, w.upkeepFrom = to.Listing(), noListing
	if w.waitingSince == 0 {
		w.waitingSince = w.now()
	}
	w.keepFilesLocked()
	w.interruptLocked()
	w.log.nudge()
}

func (w *writer) trimSpool(through *journal.State) {
	_ = w.spool.Trim(through.Entries()) // the log's loop tries again, and reports the error
}

func (w *writer) keepFilesLocked() {
	if w.ended == nil {
		w.files.KeepFrom(min(w.logFrom, w.upkeepFrom))
	}
}

// noteShippedLocked takes in that the last link has a state.
func (w *writer) noteShippedLocked(state *journal.State) {
	w.shipped, w.shippedAt, w.logFrom = state, w.place.Head, state.Listing()
	w.waitingSince = 0
	if w.latest != state {
		w.waitingSince = state.Clock()
	}
	if w.OnShipped != nil {
		w.OnShipped(w.shippedLocked())
	}
	w.mayEvictLocked(state)
	w.keepFilesLocked()
	w.upkeep.nudge()
}

func (w *writer) shippedLocked() Shipped {
	return Shipped{State: w.shipped, Link: w.shippedAt, Chain: w.chain, Setting: w.latest.Archive()}
}

// note changes the place, and stores it.
func (w *writer) note(change func(*archive.Place)) {
	w.mu.Lock()
	before := w.place
	change(&w.place)
	place, ended := w.place, w.ended
	w.mu.Unlock()
	if place != before && ended == nil {
		_ = place.Write(w.Local) // without it, the next opening asks the bucket
	}
}

// noteDoubt takes in that a write may land although it has failed.
func (w *writer) noteDoubt() { w.note(func(p *archive.Place) { p.Doubted = w.now() }) }

func (w *writer) head() archive.Link {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.place.Head
}

const (
	copied     = "this directory is a copy of the store that owns it, or has been moved to another disk"
	takenOver  = "another store has written to it"
	putBack    = "it has commits that this store lacks, which may have been put back to an earlier time"
	cureFenced = "give this store an archive of its own with `leat archive URL`, or none with `leat archive --off`; " +
		"or, if it is to replace the other, run `leat archive --take-over`"
)

// fenceLocked ends shipping for good, since the archive is not this store's.
func (w *writer) fenceLocked(why string) {
	if w.ended != nil {
		return
	}
	cause := "the store is fenced off from " + w.url + ", since " + why
	w.fenced.Store(true)
	w.letGoLocked(messages.ErrConflict.Errorf("%s: %s", cause, cureFenced), w.latest)
	w.env.Report(fencedTrouble, cause, cureFenced)
}

// retire ends shipping because a state has another setting.
func (w *writer) retire(state *journal.State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.letGoLocked(messages.ErrUnavailable.Errorf("the store no longer ships to %s", w.url), state)
	w.env.Resolve(fencedTrouble)
}

func (w *writer) letGoLocked(cause error, state *journal.State) {
	w.endLocked(cause)
	w.jump, w.shipped = nil, nil
	w.stopEvicting(w)
	w.trimSpool(state)
	_ = w.spool.Sync() // the next opening removes whatever comes back
	if w.OnShipped != nil {
		w.OnShipped(w.shippedLocked())
	}
	w.files.KeepFrom(noListing)
	w.env.Resolve(w.log.trouble)
	w.env.Resolve(w.upkeep.trouble)
}

// stop ends shipping, and keeps the backlog for the next opening or leader.
func (w *writer) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endLocked(messages.ErrClosed.Errorf("the store is closed"))
}

func (w *writer) endLocked(cause error) {
	if w.ended != nil {
		return
	}
	w.ended = cause
	close(w.stopped)
	w.interruptLocked()
}

func (w *writer) interruptLocked() {
	w.log.interrupt()
	w.upkeep.interrupt()
	w.Interrupt()
}
