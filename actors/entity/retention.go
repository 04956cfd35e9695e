package entity

import (
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// This file keeps an idle entity from holding its stream's retention back for good. The store says which events are
// overdue, and the keeper has their entities take snapshots.

// retentionPause is how long the keeper waits between two looks at the stream.
const retentionPause = time.Minute

func saving[S, C any](key string) *job[S, C] {
	return &job[S, C]{Do: Do[C]{Key: key}, read: true, saves: true}
}

func (k *keeper[S, C, E]) watchRetention() {
	k.ask(&messages.Describe{ID: k.nextID(), Relation: k.events}, func(reply messages.Reply) {
		described, ok := reply.(*messages.Described)
		if !ok {
			k.watchRetentionLater(failure(reply))
			return
		}
		holds := described.Relation.Holds
		i := slices.IndexFunc(holds, func(h messages.Hold) bool { return h.Kind == messages.EntityHolder })
		if i < 0 || holds[i].Overdue == 0 {
			k.watchRetentionLater(nil)
			return
		}
		k.release(holds[i])
	})
}

func (k *keeper[S, C, E]) watchRetentionLater(failure error) {
	if !errors.Is(failure, messages.ErrClosed) && !errors.Is(failure, messages.ErrDropped) {
		k.after(retentionPause, k.watchRetention)
	}
}

// release has the entity that is in retention's way take a snapshot, and then all others with overdue events. Theirs
// would gain nothing if that one fails, or if it has a snapshot already: then another program is at the same work,
// or trims rely on the snapshots of another version.
func (k *keeper[S, C, E]) release(hold messages.Hold) {
	s := &saver[S, C, E]{keeper: k}
	k.submit(saving[S, C](hold.Name), func(first *Reply[S]) {
		if !first.saved {
			s.proceed(first.Err)
			return
		}
		overdue := keysOf(k.events)
		overdue.Through = hold.From + hold.Overdue - 1
		k.scan(overdue, s.addKeys, s.proceed)
	})
}

// saver has some entities take snapshots.
type saver[S, C, E any] struct {
	*keeper[S, C, E]
	keyQueue
	running int
	failure error // the first
}

// proceed is given the outcome of each step.
func (s *saver[S, C, E]) proceed(err error) {
	if s.failure == nil {
		s.failure = err
	}
	if err != nil && !hasCode(err, ofOneEntity...) {
		s.keys = nil
	}
	for ; len(s.keys) > 0 && s.running < maxFilling; s.keys = s.keys[1:] {
		s.running++
		s.submit(saving[S, C](s.keys[0]), func(reply *Reply[S]) {
			s.running--
			s.proceed(reply.Err)
		})
	}
	if s.running > 0 {
		return
	}
	if s.failure != nil {
		s.warn("retention waits for an entity whose snapshot was not stored", s.failure)
	}
	s.watchRetentionLater(s.failure)
}
