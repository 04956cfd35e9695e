package actors

import (
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// EraseRows erases the rows that find names in some relations, and answers once no file has them. It knows nothing of
// what is derived from them, so it is for the simulator and for tests of storage.
func (s *Store) EraseRows(
	relations []*journal.Relation, find func(*journal.State) (*op.Erase, error), sink call.Sink,
) {
	c := s.env.NewCall(0, call.Local, sink)
	c.Open(func() error {
		commit := func(inner *run.Call) error { return s.streams.Erase(inner, relations, find) }
		c.Then(commit, func(messages.Reply) error {
			c.Then(s.sealer.Purge, func(messages.Reply) error { return s.shipper.Erase(c) })
			return nil
		})
		return nil
	})
}
