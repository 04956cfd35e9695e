package actors

import (
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// A change to the catalog is prepared against one view and applied to a later one. The journal
// applies changes one at a time, so that is where two which race are settled: it refuses the
// second, either for good or with [journal.ErrOutdated].

// untilCurrent has begin prepare a change on a call's behalf, and again for as long as it turns out to be outdated.
func (s *Store) untilCurrent(c *call, begin func(*call) error) error {
	inner := &call{store: s, id: c.id, origin: c.origin, writer: c.writer, internal: true}
	inner.sink = sinkFunc(func(reply messages.Reply) {
		if failed, ok := reply.(*messages.Failed); ok && errors.Is(failed.Err, journal.ErrOutdated) {
			s.reached("definition prepared again after a race")
			c.goOn(func() error { return s.untilCurrent(c, begin) })
			return
		}
		c.finish(reply)
	})
	passOn := func() {
		if cause := c.ended(); cause != nil {
			inner.end(cause)
		}
	}
	c.onWake(passOn)
	passOn()
	s.run(inner, func() error { return begin(inner) })
	return nil
}
