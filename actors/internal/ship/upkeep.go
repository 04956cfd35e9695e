package ship

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file has the rounds of the upkeep's loop, which does all that the log must not wait for.

const (
	// A base is due once replaying the links since the last costs baseRatio times as much as loading one.
	baseRatio = 4
	// One is also due a part of the window after a change, so that trimmed rows age out even if the store is idle.
	basesPerWindow = 7
	// Garbage is collected at most so often.
	collectionsPerWindow = 28
	// longestGrace is how much longer than the window a moment is kept, for a restore that has just begun.
	longestGrace = time.Hour
	// latestLanding is how long after its failure a write is taken to be able to land.
	latestLanding = time.Minute
)

func micros(d time.Duration) timeline.Moment { return timeline.Moment(d.Microseconds()) }

// kept returns how long what has been superseded stays in the archive.
func (s Shipped) kept() timeline.Moment {
	return micros(s.Setting.Window) + micros(min(s.Setting.Window, longestGrace))
}

func (w *writer) keepUp(ctx context.Context, asked bool) error {
	w.mu.Lock()
	s, place := w.shippedLocked(), w.place
	if s.State != nil {
		w.upkeepFrom = s.State.Listing()
	}
	w.mu.Unlock()
	if s.State == nil { // a jump is due
		return w.confirmThenRepeat(ctx)
	}
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.upkeepFrom = noListing
		w.keepFilesLocked()
	}()

	if w.hasCome(w.baseDue(s)) {
		if err := w.addBase(ctx, s); err != nil {
			return err
		}
	}
	if w.hasCome(expiryDue(w.head(), s)) {
		if err := w.expire(ctx, s); err != nil {
			return err
		}
	}
	head := w.head()
	collects := head.Boundary.Link > place.Collected || w.hasCome(w.repeatDue()) || w.hasCome(place.Expires)
	if asked || collects || s.Link.Number != place.Published {
		if err := w.publish(ctx, s, asked || collects); err != nil {
			return err
		}
	}
	if collects && head.Erased == s.Link.Erased { // or else this round has been interrupted
		if err := w.collect(ctx, s, head); err != nil {
			return err
		}
	}
	w.setTimer(ctx, s)
	return nil
}

// confirmThenRepeat waits for the log, and has the round begin again.
func (w *writer) confirmThenRepeat(ctx context.Context) error {
	w.mu.Lock()
	awaited := w.upkeep.asked > w.upkeep.answered
	w.mu.Unlock()
	if !awaited {
		return nil
	}
	if err := w.confirm(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.upkeep.interrupt()
	return nil
}

// confirm returns once all that the store has is shipped, and the bucket has shown that the last link is its own.
func (w *writer) confirm(ctx context.Context) error {
	return w.await(ctx, &w.log, true, w.usualPatience())
}

// say has a link say something, unless that has become pointless.
func (w *writer) say(ctx context.Context, amend func(*archive.Link)) error {
	set := func(amend func(*archive.Link)) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.amend = amend
	}
	set(amend)
	defer set(nil)
	return w.confirm(ctx)
}

// baseDue returns when the next base is, or 0 if nothing has changed since the last.
func (w *writer) baseDue(s Shipped) timeline.Moment {
	switch link := s.Link; {
	case link.Changed == 0 || link.Base != w.head().Base:
		return 0
	case link.Weight >= max(w.env.Tuning.BaseBytes, baseRatio*s.State.TailWeight()):
		return 1
	default:
		return link.Changed + micros(s.Setting.Window/basesPerWindow)
	}
}

func expiryDue(head archive.Link, s Shipped) timeline.Moment {
	if head.Superseded == 0 {
		return 0
	}
	return head.Superseded + s.kept()
}

// repeatDue returns when garbage must be collected again for the sake of an erasure or after a long read, or 0.
func (w *writer) repeatDue() timeline.Moment {
	if w.awaitsReaders.Load() && len(w.files.Pinned()) > 0 { // see [Shipper.Unpinned]
		return 0
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.place.Again
}

// Unpinned takes in that a read may have ended whose files the last collection spared.
func (s *Shipper) Unpinned() {
	if w := s.current.Load(); w != nil && w.awaitsReaders.Load() {
		w.upkeep.nudge()
	}
}

func (w *writer) hasCome(due timeline.Moment) bool { return due != 0 && due <= w.now() }

func (w *writer) setTimer(ctx context.Context, s Shipped) {
	if w.stopTimer != nil {
		w.stopTimer()
	}
	due := []timeline.Moment{w.baseDue(s), expiryDue(w.head(), s), w.repeatDue(), w.tablesDue, w.expiresDue()}
	if due = slices.DeleteFunc(due, func(m timeline.Moment) bool { return m == 0 }); len(due) > 0 {
		w.stopTimer = task.After(ctx, slices.Min(due).Time().Sub(w.env.Clock.Now()), w.upkeep.nudge)
	}
}

// addBase stores a shipped state whole, so that a restore need not replay the links before it.
func (w *writer) addBase(ctx context.Context, s Shipped) error {
	if err := w.confirm(ctx); err != nil { // which costs far less than a base that cannot be sent
		return err
	}
	id := w.newID()
	if err := s.State.PutBase(ctx, s.Chain, s.Link, id); err != nil {
		return err
	}
	w.env.Reach("base shipped")
	return w.say(ctx, func(l *archive.Link) { l.Shorten(s.Link, id) })
}

// expire moves the boundary to the last base that is older than the window and its grace.
func (w *writer) expire(ctx context.Context, s Shipped) error {
	head, cutoff := w.head(), w.now()-s.kept()
	boundary := head.Boundary
	old, found, err := s.Chain.Search(ctx, head, func(l archive.Link) bool { return l.Time <= cutoff })
	if err != nil {
		return err
	}
	if found && old.Base.Link > boundary.Link {
		_, err := s.Chain.ReadBase(ctx, old.Base) // since all that comes before it is about to go
		switch {
		case err == nil:
			boundary = old.Base
		case errors.Is(err, messages.ErrCorrupt), errors.Is(err, messages.ErrNotFound):
			w.env.Logger.Error("leat: the archive keeps its log until it has a later base that is whole", "cause", err)
		default:
			return err
		}
	}
	last, _, err := s.Chain.Search(ctx, head, func(l archive.Link) bool { return l.Base.Link <= boundary.Link })
	if err != nil {
		return err
	}
	next := cutoff + micros(s.Setting.Window/collectionsPerWindow)
	if last.Number < head.Number {
		first, err := s.Chain.Link(ctx, max(last.Number, head.Boundary.Link)+1)
		if err != nil {
			return err
		}
		next = max(next, first.Time)
	}
	return w.say(ctx, func(l *archive.Link) { l.Expire(boundary, next) })
}

// collect deletes all that no state needs from the boundary of a link on. See [archive.Garbage] for the order.
func (w *writer) collect(ctx context.Context, s Shipped, head archive.Link) error {
	began := w.now()
	garbage, err := s.Chain.Survey(ctx, head)
	if err != nil {
		return err
	}
	garbage.Spare(w.earlyNames()) // any others that were uploaded early are in the backlog by now, or were refused
	if err := w.confirm(ctx); err != nil {
		return err
	}
	now := w.head()
	now.Boundary = head.Boundary
	needed, err := s.Chain.Needed(ctx, now)
	if err != nil {
		return err
	}
	garbage.Spare(archive.NamesOf(needed))
	spared := w.spareForReaders(garbage)
	expires, err := w.expireSnapshots(ctx, s, garbage)
	if err != nil {
		return err
	}
	if err := s.Chain.Delete(ctx, garbage, w.confirm); err != nil {
		return err
	}
	w.env.Reach("garbage collected from the archive")
	w.note(func(p *archive.Place) {
		if landed := p.Doubted + micros(latestLanding); head.Erased > p.Erased && landed > began {
			p.Again = landed
		} else if p.Again <= began {
			p.Again = 0
		}
		w.awaitsReaders.Store(spared && p.Again == 0)
		if w.awaitsReaders.Load() {
			p.Again = w.now() + micros(max(s.Setting.Window/collectionsPerWindow, latestLanding))
		}
		p.Collected, p.Erased, p.Expires = head.Boundary.Link, head.Erased, expires
	})
	return w.uploadLacking(ctx, s.State.ArchiveFiles()) // which a former owner may have deleted as it lost the archive
}
