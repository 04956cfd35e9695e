package cluster

import (
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/messages/wire"
)

// cuts carries a follower's requests for cuts to its leader, and their outlines back: see [derive.Leader]. A request is
// repeated at each tick, which mends a loss either way, and shows the leader that it is still wanted.
type cuts struct {
	wantedCuts []*wantedCut // at a follower
	peerCuts   []*peerCut   // at a leader
	lastCut    uint64
}

type wantedCut struct {
	want  *peerpb.WantCut
	told  func(*derive.Outline)
	since int
}

type peerCut struct {
	derive.PeerCut
	peer, id uint64
	asked    int // when it last was
}

// AskForCut implements [derive.Leader].
func (t *tenure) AskForCut(maintainers []uint64, told func(*derive.Outline)) (stop func()) {
	w := &wantedCut{told: told}
	t.node.tell(func(c *consensus) {
		c.lastCut++
		w.want, w.since = &peerpb.WantCut{Id: c.boot + c.lastCut, Maintainers: maintainers}, c.now
		c.wantedCuts = append(c.wantedCuts, w)
		c.askForCut(w)
	})
	return func() { t.node.tell(func(c *consensus) { c.wantedCuts = without(c.wantedCuts, w) }) }
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}

func (c *consensus) askForCut(w *wantedCut) {
	if c.leader != raft.None && !c.leads() {
		c.sendTo(c.leader, &peerpb.Envelope{Body: &peerpb.Envelope_WantCut{WantCut: w.want}})
	}
}

func (c *consensus) tickCuts() {
	for _, w := range c.wantedCuts {
		if c.now > w.since+1 {
			c.askForCut(w)
		}
	}
	c.giveUpCuts(func(p *peerCut) bool { return c.now-p.asked > c.tuning.Election })
}

func (c *consensus) giveUpCuts(unwanted func(*peerCut) bool) {
	c.peerCuts = slices.DeleteFunc(c.peerCuts, func(p *peerCut) bool {
		if !unwanted(p) {
			return false
		}
		p.GiveUp()
		return true
	})
}

// maintainers returns those of the tenure that is serving, if that has a role, and else nil.
func (c *consensus) maintainers(leading bool) *derive.Maintainers {
	if t := c.serving.Load(); t != nil && t.leads == leading {
		return t.store.Maintainers()
	}
	return nil
}

func (c *consensus) receiveWantCut(from uint64, want *peerpb.WantCut) {
	if i := slices.IndexFunc(c.peerCuts, func(p *peerCut) bool { return p.peer == from && p.id == want.Id }); i >= 0 {
		c.peerCuts[i].asked = c.now
		c.sendCut(c.peerCuts[i], c.peerCuts[i].Outline())
		return
	}
	maintainers := c.maintainers(true)
	if maintainers == nil {
		return
	}
	p := &peerCut{peer: from, id: want.Id, asked: c.now}
	c.peerCuts = append(c.peerCuts, p)
	p.PeerCut = maintainers.CutForPeer(want.Maintainers, func() { c.tell(func(c *consensus) { c.sendCutIfDone(p) }) })
	c.sendCutIfDone(p)
}

func (c *consensus) sendCutIfDone(p *peerCut) {
	if !slices.Contains(c.peerCuts, p) {
		return
	}
	if outline := p.Outline(); outline.Done {
		c.sendCut(p, outline)
	}
}

func (c *consensus) sendCut(p *peerCut, o *derive.Outline) {
	cut := &peerpb.Cut{Id: p.id, State: o.State, Done: o.Done, Now: o.Now, Stalls: c.stalls()}
	for _, output := range o.Outputs {
		encoded := &peerpb.Cut_Output{Generation: output.Generation, State: output.State}
		if output.Unreadable != nil {
			encoded.Unreadable = wire.EncodeError(output.Unreadable)
		}
		cut.Outputs = append(cut.Outputs, encoded)
	}
	c.sendTo(p.peer, &peerpb.Envelope{Body: &peerpb.Envelope_Cut{Cut: cut}})
	if o.Done {
		c.peerCuts = without(c.peerCuts, p)
		p.GiveUp()
	}
}

func (c *consensus) receiveCut(cut *peerpb.Cut) {
	i := slices.IndexFunc(c.wantedCuts, func(w *wantedCut) bool { return w.want.Id == cut.Id })
	if i < 0 {
		return
	}
	w := c.wantedCuts[i]
	if cut.Done {
		c.wantedCuts = without(c.wantedCuts, w)
	}
	o := &derive.Outline{State: cut.State, Done: cut.Done, Now: cut.Now}
	for _, output := range cut.Outputs {
		decoded := derive.OutlinedOutput{Generation: output.Generation, State: output.State}
		if output.Unreadable != nil {
			decoded.Unreadable = output.Unreadable.Decode()
		}
		o.Outputs = append(o.Outputs, decoded)
	}
	c.receiveStalls(cut.Stalls)
	w.told(o)
}

// stalls returns those of a leader's store, and nil if the node has none.
func (c *consensus) stalls() *peerpb.Stalls {
	maintainers := c.maintainers(true)
	if maintainers == nil {
		return nil
	}
	stalls := maintainers.Stalls()
	encoded := &peerpb.Stalls{Entries: stalls.Entries}
	for _, s := range stalls.All {
		encoded.All = append(encoded.All, &peerpb.Stalls_Stall{
			Maintainer: s.Maintainer, Reason: []byte(s.Reason), Cause: []byte(s.Cause), Cure: []byte(s.Cure),
		})
	}
	return encoded
}

func (c *consensus) receiveStalls(encoded *peerpb.Stalls) {
	maintainers := c.maintainers(false)
	if maintainers == nil || encoded == nil {
		return
	}
	stalls := derive.Stalls{Entries: encoded.Entries}
	for _, s := range encoded.All {
		stalls.All = append(stalls.All, derive.Stall{
			Maintainer: s.Maintainer, Reason: string(s.Reason), Cause: string(s.Cause), Cure: string(s.Cure),
		})
	}
	maintainers.TellStalls(stalls)
}
