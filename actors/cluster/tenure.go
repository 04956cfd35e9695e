package cluster

import (
	"log/slog"
	"slices"
	"sync/atomic"

	"go.etcd.io/raft/v3"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// tenure is one store on the node's journal, with its server. A leader's lasts for one term at most, since its streams
// number commits on top of entries that only that term is sure to commit.
type tenure struct {
	node   *Node
	leads  bool
	store  *actors.Store
	server *link.Server
	quiet  atomic.Bool

	// Only the consensus uses these.
	over     bool // its end has begun
	ended    bool // and no panic has cut that short
	proposal *proposal
}

// tenures is the consensus's part in them.
type tenures struct {
	tenure     *tenure // until its store has closed
	restsUntil int     // after a leader's tenure has failed
	dials      []dial
	relaying   bool // some connection leads to the leader
}

// dial is a relayed connection that waits for a leader.
type dial struct {
	conn  *link.Conn
	since int
}

// reconcile has the node run the tenure that suits its role.
func (c *consensus) reconcile() {
	t := c.tenure
	switch {
	case !c.running() || c.record.Joining || c.awaitsQuiet():
		c.endTenure(errElection)
	case t == nil:
		c.beginTenure(c.mayLead())
	case t.leads && (!c.leads() || c.handingOver()), !t.leads && c.mayLead():
		c.endTenure(errElection)
	}
	c.stepSnapshot()
}

func (c *consensus) handingOver() bool { return c.raft.BasicStatus().LeadTransferee != raft.None }

// mayLead reports whether the node is the leader, and every entry that is in its log has been applied.
func (c *consensus) mayLead() bool {
	if !c.leads() || c.appliedTerm != c.term || c.now < c.restsUntil {
		return false
	}
	_, last := c.lastEntry()
	storing := len(c.appends) > 0 || c.writing != nil && len(c.writing.appends) > 0
	return last == c.record.Applied && !storing && !c.raft.HasReady() && !c.handingOver()
}

func (c *consensus) beginTenure(leads bool) {
	t := &tenure{node: c.Node, leads: leads}
	config, options := c.config.Store(), c.config.Server
	spread := func(o op.Op, done func()) { t.spread(o, func(error) { done() }) } // the proposal tries again
	config.Member = &actors.Member{
		Log: t, Spread: spread, Cluster: c.Node, Totals: &c.totals, Closed: t.closed,
		Damaged: c.noteDamage, AwaitWipes: t.awaitWipes, Views: t, Kept: &c.kept,
		Shipper: c.shipper, Lead: c.leadOf(t),
	}
	config.Logger = slog.New(quietHandler{config.Logger.Handler(), &t.quiet})
	options.Confirm = t.confirm
	if !leads {
		config.Leader, options.DialLeader = t, t.dialLeader
	}
	c.tenure = t
	t.store = actors.Start(c.replica.Journal, config)
	t.server = link.NewServer(t.store, options)
	c.serving.Store(t)
	c.publish()
}

// endTenure breaks every connection before it answers anything, so that no client hears of the store's end. They
// learn from the next leader's tickets what became of their writes. Each step may be repeated after a panic.
func (c *consensus) endTenure(cause error) {
	t := c.tenure
	if t == nil || t.ended {
		return
	}
	t.over = true
	c.serving.Store(nil)
	c.shipper.Yield(c.closing)
	if t.server == nil { // starting it has panicked
		c.tenure = nil
		return
	}
	t.server.Abort(cause)
	t.quiet.Store(true)
	c.giveUpCuts(func(*peerCut) bool { return true })
	if p := t.proposal; p != nil {
		t.proposal = nil
		p.abandon()
	}
	c.failReads(cause)
	c.failSpreads(cause)
	c.dropHousekeeping(cause)
	c.dials = nil
	t.store.Shutdown()
	t.ended = true
	c.publish()
}

func (t *tenure) closed() {
	t.node.tell(func(c *consensus) {
		c.tenure = nil
		c.noteTenureClosed()
	})
}

// stopTenure ends one that cannot go on. The next starts from what was applied, as a lone store does when reopened.
func (c *consensus) stopTenure(t *tenure, cause error) {
	if c.tenure == t && !t.over {
		c.config.Logger.Warn("leat: the node starts its store again", "cause", cause)
		c.env.Reach("tenure stopped")
		c.restsUntil = c.now + c.tuning.Gossip
		c.endTenure(errElection)
	}
}

// Stop implements [actors.SharedLog].
func (t *tenure) Stop(cause error) { t.node.tell(func(c *consensus) { c.stopTenure(t, cause) }) }

// spread calls done once a majority has the files of an operation that is yet to be proposed.
func (t *tenure) spread(o op.Op, done func(error)) {
	t.node.tell(func(c *consensus) {
		if t.over {
			done(errElection)
		} else {
			c.spread(c.filesFor(o), done)
		}
	})
}

// dropLeader ends all that the tenure had through the last leader, which may be this node.
func (c *consensus) dropLeader() {
	t := c.serving.Load()
	switch {
	case t == nil:
	case t.leads:
		c.endTenure(errElection)
	case c.relaying:
		t.server.BreakRelays(errElection)
	}
	c.relaying = false
	c.tickDials()
}

func (t *tenure) dialLeader(conn *link.Conn) {
	t.node.tell(func(c *consensus) {
		if t.over {
			conn.Break(errElection)
			return
		}
		if c.digests.disputed { // a client that was welcomed would come straight back
			conn.Break(errDisputed)
			return
		}
		c.dials = append(c.dials, dial{conn, c.now})
		c.tickDials()
	})
}

// tickDials connects those that wait, or tells them that there is no leader.
func (c *consensus) tickDials() {
	known := c.leader != raft.None && c.leader != c.record.Id && c.halted == nil
	c.dials = slices.DeleteFunc(c.dials, func(d dial) bool {
		switch {
		case known:
			c.relaying = true
			c.exchange.Dial(c.addressOf(c.leader), d.conn)
		case c.now-d.since > 2*c.tuning.Election, c.leaderless > 3*c.tuning.Election:
			d.conn.Break(errNoLeader)
		default:
			return false
		}
		return true
	})
}

// These make a tenure an [actors.Leader]. Its server sees to it that reads are Fresh.

func (*tenure) Await(_ timeline.Moment, done func(error)) { done(nil) }
func (*tenure) Follow() (stop func())                     { return func() {} }
func (*tenure) Status() *messages.ArchiveStatus           { return nil }
