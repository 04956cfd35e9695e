package actors

import (
	"context"
	"sync/atomic"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/actors/internal/live"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// A follower is a store that applies entries which were decided elsewhere. It serves reads, subscriptions and live
// queries as any store does. It seals nothing, fires no timer and stores no view. [Store.admit] refuses every request
// that is not known to be a read, and its log refuses whatever might get past that.

// Leader is where a follower's entries come from. Its methods are for any goroutine, and do not block.
type Leader interface {
	// Await calls done, perhaps at once, when the follower is recent enough to be read, or with why it cannot be.
	// If wanted is not 0, it also allows a little while for the commit at that moment to come.
	Await(wanted timeline.Moment, done func(error))
	// Follow keeps entries coming until stop is called.
	Follow() (stop func())
	// Status says how far behind the follower is.
	Status() *messages.ArchiveStatus
}

// Apply gives a follower its next entries, unless check refuses the state after them. One goroutine at a time calls
// it. It may block, to remove files.
func (s *Store) Apply(entries []op.Entry, check func(*journal.State) error) error {
	if !s.env.Hold() {
		return run.ErrClosed()
	}
	defer s.env.Release()
	err := s.journal.Follow(entries, check, s.tellOf)
	s.maintainers.Followed()
	_ = s.journal.Files().Collect(nil) // they are only copies, and go with the follower at the latest
	return err
}

// tellOf passes on what an entry that was decided elsewhere has done.
func (s *Store) tellOf(applied journal.Applied) {
	news := listener{s}
	news.Published(applied.Touched)
	for _, gone := range applied.Dropped {
		news.Dropped(gone)
	}
	if applied.DerivedChanged {
		s.routers.StallsChanged()
	}
}

var cutOff = run.Trouble{Kind: messages.ProblemArchiveFailing}

// CutOff tells a follower why entries have stopped coming or, with nil, that they come again. Its subscribers and live
// queries get the markers stalled and resumed.
func (s *Store) CutOff(cause error) {
	reason := ""
	if cause == nil {
		s.env.Resolve(cutOff)
	} else {
		reason = deliver.StallReason(cause)
		s.env.Report(cutOff, reason, "remove the cause; it then goes on by itself")
	}
	s.maintainers.StallAll(reason)
}

// serveOnceRecent has a follower's call wait until the leader says that it would not read old data.
func (s *Store) serveOnceRecent(ctx context.Context, c *run.Call, request messages.Request) error {
	var wanted timeline.Moment
	switch r := request.(type) {
	case *messages.Subscribe:
		wanted = momentOf(r.From.After)
		s.followDuring(c)
	case *messages.Live:
		wanted = momentOf(live.SourceCursor(r.After))
		s.followDuring(c)
	case *messages.Scan:
		wanted = momentOf(r.From.After)
	}
	_, endsTransaction := request.(*messages.Transact)
	if hasBegun := call.TraitsOf(request).Snapshot != 0 || c.Origin.Resumed != nil; hasBegun || endsTransaction {
		return s.serveNow(ctx, c, request)
	}

	if err := c.Track(); err != nil {
		return err
	}
	kept := copyOfRead(request)
	var settled atomic.Bool
	failIfEnded := func() {
		if cause := c.Ended(); cause != nil && !settled.Swap(true) {
			c.Fail(cause)
		}
	}
	c.OnWake(failIfEnded)
	failIfEnded()
	s.Leader.Await(wanted, func(failure error) {
		if settled.Swap(true) {
			return
		}
		c.Untrack()
		c.Continue(func() error {
			if _, tellsOfFailures := kept.(*messages.ReadStatus); failure != nil && !tellsOfFailures {
				return failure
			}
			return s.serveNow(ctx, c, kept)
		})
	})
	return nil
}

// momentOf returns that of a cursor, or 0 if it is none.
func momentOf(cursor messages.Cursor) timeline.Moment {
	position, _ := timeline.ParseCursor(cursor) // whoever serves the request refuses a bad one
	return position.Time
}

// followDuring keeps entries coming until a call is finished.
func (s *Store) followDuring(c *run.Call) {
	stop, other := s.Leader.Follow(), c.OnFinish
	c.OnFinish = func(last messages.Reply) {
		stop()
		if other != nil {
			other(last)
		}
	}
}

func (s *Store) archiveStatus() *messages.ArchiveStatus {
	if s.Leader != nil && s.Member == nil && !s.journal.IsAlone() {
		return s.Leader.Status()
	}
	return s.shipper.Status()
}

// followersLog refuses every entry of the follower's own.
type followersLog struct{ journal.Log }

func (followersLog) Append(op.Entry, []journal.Edited) (journal.Applied, error) {
	return journal.Applied{}, call.ErrFollower
}

// passiveListener is that of a store which does no work unasked.
type passiveListener struct{ listener }

func (passiveListener) Committed(*journal.State, journal.Applied) {}

func (s passiveListener) Stopped() { s.routers.Refresh() }
