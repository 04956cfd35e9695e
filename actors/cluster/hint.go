package cluster

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
)

// A node whose records are damaged has lost its log, its votes and its members. So it keeps a hint outside them, from
// which it can join again as a new member. A hint may be out of date, since all that it is used for is to ask.

// Hint is what a node wants kept outside its records.
type Hint struct {
	// Data is for [Replacement]. It is empty if no other member could give the node a copy.
	Data []byte
	// HasCopy is set once it has stored its cluster's state, so that any damaged records which were kept can go.
	HasCopy bool
}

// hinted is the parts of the record that a hint is made from.
type hinted struct {
	roster         *peerpb.Roster
	joining, ended bool
}

// keepHint has the storer pass on the hint, if that has changed.
func (c *consensus) keepHint() {
	r := c.record
	now := hinted{r.Roster, r.Joining || c.installing, r.Ended != ""}
	if c.config.KeepHint == nil || r.Roster == nil || now == c.hinted {
		return
	}
	c.hinted = now
	hint := Hint{HasCopy: !now.joining}
	votes := func(m *peerpb.Member) bool { return !m.Learner }
	if !now.ended && slices.ContainsFunc(c.others(), votes) {
		kept := &peerpb.Record{Cluster: r.Cluster, Address: r.Address, Roster: r.Roster}
		hint.Data, _ = proto.Marshal(kept) // it has no field that can fail
	}
	c.storer.Send(hint)
}

// Replacement returns the transaction that makes an empty disk the node at an address again, as one that joins under a
// new id. It keeps whatever files the disk has, since the leader's state will list most. The result is nil unless hint
// is the Data of a node at that address.
func Replacement(hint []byte, address string, first op.Entry, random func() uint64) func(disk.Tx) error {
	old, err := decodeRecord(hint)
	if err != nil || old.Address != address || old.Roster == nil {
		return nil
	}
	record, _ := proto.Marshal(&peerpb.Record{ // as above
		Cluster: old.Cluster, Id: newID(random), Address: address, Roster: old.Roster, Joining: true,
	})
	return journal.FormatNode(first, record)
}
