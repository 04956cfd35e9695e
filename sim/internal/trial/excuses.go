package trial

import (
	"slices"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// remoteCall is how things stood when a request left for the network.
type remoteCall struct {
	client  *client
	request messages.Request
	brief   bool // it counts among those that its node is waiting for

	cuts, outages          int
	mishaps, mishapsAtBoot int
	moment                 timeline.Moment

	begun bool // it has had a reply
	sure  bool // it is a write that the store had no reason to refuse
}

func (t *trial) sendOff(c *client, request messages.Request) *remoteCall {
	n := c.node
	r := &remoteCall{client: c, request: request, cuts: n.Cuts(), outages: n.Outages, mishaps: t.Mishaps, mishapsAtBoot: t.mishapsAtBoot, moment: n.Dialed}
	switch request.(type) {
	case *messages.Subscribe, *messages.Live, *messages.OpenSnapshot, *messages.Scan:
	default:
		r.brief, n.waiting = true, n.waiting+1
		n.mostWaiting = max(n.mostWaiting, n.waiting)
	}
	c.lastSent = request.RequestID()
	return r
}

// hear notes a reply. For the last, it reports whether the store is known to be done with the request.
func (r *remoteCall) hear(reply messages.Reply, last bool) (certain bool) {
	n := r.client.node
	r.begun = true
	if last && r.brief {
		n.waiting--
	}
	failed, refused := reply.(*messages.Failed)
	if last && !refused && r.brief && n.Cuts() > r.cuts {
		r.client.trial.Trace.Count("path: remote request outlasts a connection")
	}
	return r.brief && (!refused || failed.Err.Code != messages.ErrOutcomeUnknown)
}

// troubled reports whether a fault has struck a process that may have served the request being answered.
func (t *trial) troubled() bool {
	if r := t.answering.remote; r != nil {
		return t.Mishaps > r.mishapsAtBoot
	}
	return t.Troubles > 0
}

// remoteExcuse returns what lets a node's request fail with a code, if anything does. A broken
// connection, a crash or a restart is not enough by itself.
func (t *trial) remoteExcuse(r *remoteCall, code messages.Code) string {
	n, id := r.client.node, r.request.RequestID()
	cut, unknown := n.Cuts() > r.cuts, code == messages.ErrOutcomeUnknown
	switch {
	case code == messages.ErrCorrupt && id <= t.lastDamaged:
		return "an earlier process met damage"
	case n.leaving && (code == messages.ErrClosed || unknown && cut):
		return "its client closed"
	case code == messages.ErrClosed && t.snapshotLost(r):
		return "its snapshot was lost"
	case code != messages.ErrUnavailable && !unknown:
		return ""
	case t.Crippled || id <= t.lastCrippled || t.Mishaps > r.mishaps:
		return "storage or an actor failed"
	case n.Outages > r.outages && (!r.begun || !follows(r.request)):
		return "patience ran out"
	case unknown && cut:
		return t.doubt(r)
	case !unknown && (cut || t.closing || id <= t.lastClosing):
		return t.interruption(r)
	}
	return ""
}

func follows(request messages.Request) bool {
	switch request.(type) {
	case *messages.Subscribe, *messages.Live:
		return true
	}
	return false
}

// snapshotLost reports whether a scan was in a snapshot whose own request has failed: its owner hears that first.
func (t *trial) snapshotLost(r *remoteCall) bool {
	scan, ok := r.request.(*messages.Scan)
	return ok && scan.Snapshot != 0 && !slices.ContainsFunc(t.snapshots, func(s *snapshot) bool { return s.owner == r.client })
}

// doubt returns why a broken connection may leave a request's outcome unknown.
func (t *trial) doubt(r *remoteCall) string {
	switch r.request.(type) {
	case *messages.Backup:
		return "a backup has no ticket"
	case *messages.Create, *messages.Alter, *messages.CreateView, *messages.CreateTransform, *messages.CreateIndex:
		if t.dropsSent > 0 {
			return "what it changed was dropped before it could be described"
		}
	}
	t.noteExpiry()
	if t.expired >= r.moment {
		return "tickets expired"
	}
	return ""
}

// noteExpiry must be called while a store closes, as a closed one no longer tells.
func (t *trial) noteExpiry() {
	_, expired := t.Journal.State().Tickets(0)
	t.expired = max(t.expired, expired)
}

// interruption returns why a request that changed nothing may not be sent again on the next connection.
func (t *trial) interruption(r *remoteCall) string {
	switch request := r.request.(type) {
	case *messages.Scan, *messages.Get, *messages.OpenSnapshot:
		if r.begun {
			return "a read was cut in the middle"
		}
		return ""
	case *messages.Ingest:
		if t.limits.Commit > 0 {
			return "a large ingest was cut in the middle"
		}
		return ""
	case *messages.Append:
		if r.sure || request.Producer != "" {
			return ""
		}
	case *messages.Create, *messages.Drop, *messages.Alter, *messages.CreateView, *messages.CreateTransform, *messages.CreateIndex:
	default:
		return ""
	}
	if r.client.lastSent > r.request.RequestID() {
		return "its refusal was lost behind a later write"
	}
	return ""
}
