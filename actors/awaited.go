package actors

import (
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// readsNow reports whether a request reads rows as of the moment that it is sent.
func readsNow(request messages.Request) bool {
	switch r := request.(type) {
	case *messages.Scan:
		return r.Snapshot == 0
	case *messages.Get:
		return r.Snapshot == 0
	case *messages.ReadLastSeq:
		return r.Snapshot == 0
	case *messages.Query:
		return r.Snapshot == 0
	case *messages.OpenSnapshot:
		return true
	}
	return false
}

// wanted picks the views and transforms that a read waits for.
type wanted func(state *journal.State, maintainer *journal.Relation) bool

// awaited returns those of a request that reads now, and a copy of it, as its sender may use its own again.
func (s *Store) awaited(request messages.Request) (wanted, messages.Request) {
	switch r := request.(type) {
	case *messages.Scan:
		kept := *r
		kept.Columns, kept.Keys, kept.Filters = slices.Clone(r.Columns), slices.Clone(r.Keys), slices.Clone(r.Filters)
		return writing(r.Relation.Name), &kept
	case *messages.Get:
		kept := *r
		kept.Match = maps.Clone(r.Match)
		return writing(r.Relation.Name), &kept
	case *messages.ReadLastSeq:
		return writing(r.Relation.Name), new(*r)
	case *messages.Query:
		kept := *r
		kept.Params = slices.Clone(r.Params)
		return s.named(r.SQL), &kept
	}
	return func(*journal.State, *journal.Relation) bool { return true }, &messages.OpenSnapshot{ID: request.RequestID()}
}

func writing(name string) wanted {
	return func(state *journal.State, maintainer *journal.Relation) bool {
		return messages.FoldName(state.Relation(maintainer.Output()).Name) == messages.FoldName(name)
	}
}

// named picks the maintainers whose output a statement may read. One too many only costs a wait.
func (s *Store) named(sql string) wanted {
	if s.Reads == nil {
		return func(*journal.State, *journal.Relation) bool { return false }
	}
	reads := sync.OnceValue(func() func(string) bool { return s.Reads(sql) })
	if len(s.journal.State().Maintained()) > 0 {
		reads() // now, and not under the crew's lock
	}
	return func(state *journal.State, maintainer *journal.Relation) bool {
		return reads()(state.Relation(maintainer.Output()).Name)
	}
}

// afterCover pins a call's view at a cut, and then has proceed go on with it, perhaps on another goroutine.
func (s *Store) afterCover(c *call, wanted wanted, proceed func() error) error {
	if err := s.track(c); err != nil {
		return err
	}
	var begun sync.WaitGroup
	var waiting *cut
	advance := func() {
		begun.Wait()
		cause := c.ended()
		state, pins := waiting.close(cause != nil)
		if pins == nil {
			return
		}
		defer unpinAll(pins)
		c.state = state
		if cause != nil {
			c.fail(cause)
			return
		}
		s.untrack(c)
		c.goOn(proceed)
	}
	begun.Add(1)
	waiting, refs := s.crew.begin(wanted, advance)
	begun.Done()
	c.onWake(advance)
	defer advance()
	wakeAll(refs)
	return nil
}
