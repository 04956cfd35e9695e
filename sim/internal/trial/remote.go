package trial

import (
	"slices"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// remoteExchange is how things stood when a node's request left for the network.
type remoteExchange struct {
	client  *client
	request messages.Request
	counted bool // it should be answered soon, so it counts among those that its node is waiting for

	cuts, outages             int             // of its node
	totalFaults, faultsAtBoot int             // the machine's TotalFaults then, and at the boot before
	moment                    timeline.Moment // the store's, when the node last began to connect

	begun       bool // it has had a reply
	unrefusable bool // it is a write that the store had no reason to refuse
}

func (t *trial) newRemoteExchange(c *client, request messages.Request) *remoteExchange {
	n := c.node
	r := &remoteExchange{
		client: c, request: request,
		cuts: n.Cuts(), outages: n.Outages,
		totalFaults: t.TotalFaults, faultsAtBoot: t.faultsAtBoot,
		moment: n.Dialed,
	}
	switch request.(type) {
	case *messages.Subscribe, *messages.Live, *messages.OpenSnapshot, *messages.Begin, *messages.Scan, *messages.Work:
	default:
		r.counted = true
		n.waiting++
		n.mostWaiting = max(n.mostWaiting, n.waiting)
	}
	c.lastSent = request.RequestID()
	return r
}

// hear notes a reply. For the last, it reports whether the store is known to be done with the request.
func (r *remoteExchange) hear(reply messages.Reply, last bool) (certain bool) {
	n := r.client.node
	r.begun = true
	if last && r.counted {
		n.waiting--
	}
	failed, refused := reply.(*messages.Failed)
	if last && !refused && r.counted && n.Cuts() > r.cuts {
		r.client.trial.Trace.Count("path: remote request outlasts a connection")
	}
	return r.counted && (!refused || failed.Err.Code != messages.ErrOutcomeUnknown)
}

// faultHasStruck reports whether a fault has struck a process that may have served the request being answered.
func (t *trial) faultHasStruck() bool {
	if r := t.answering.remote; r != nil {
		return t.TotalFaults > r.faultsAtBoot
	}
	return t.ProcessFaults > 0
}

// remoteFailureReason returns what lets a node's request fail with a code, or "". A broken
// connection, a crash or a restart is not enough by itself.
func (t *trial) remoteFailureReason(r *remoteExchange, code messages.Code) string {
	n, id := r.client.node, r.request.RequestID()
	cut := n.Cuts() > r.cuts
	unknown := code == messages.ErrOutcomeUnknown
	switch {
	case code == messages.ErrCorrupt && id <= t.lastDamaged:
		return "an earlier process met damage"
	case n.leaving && (code == messages.ErrClosed || unknown && cut):
		return "its client closed"
	case code == messages.ErrClosed && t.snapshotLost(r):
		return "its snapshot was lost"
	case code != messages.ErrUnavailable && !unknown:
		return ""
	case t.WritesMayFail || id <= t.lastWritesMayFail || t.TotalFaults > r.totalFaults:
		return "storage or an actor failed"
	case n.Outages > r.outages && (!r.begun || !isSubscription(r.request)):
		return "patience ran out"
	case unknown && cut:
		return t.reasonForDoubt(r)
	case !unknown && (cut || t.closing || id <= t.lastClosing):
		return t.reasonNotToResend(r)
	}
	return ""
}

func isSubscription(request messages.Request) bool {
	switch request.(type) {
	case *messages.Subscribe, *messages.Live, *messages.Work:
		return true
	}
	return false
}

// snapshotLost reports whether a scan was in a snapshot whose own request has failed: its owner hears that first.
func (t *trial) snapshotLost(r *remoteExchange) bool {
	scan, ok := r.request.(*messages.Scan)
	owned := func(s *snapshot) bool { return s.owner == r.client }
	return ok && scan.Snapshot != 0 && !slices.ContainsFunc(t.snapshots, owned)
}

// reasonForDoubt returns why a broken connection may leave a request's outcome unknown.
func (t *trial) reasonForDoubt(r *remoteExchange) string {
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

// noteExpiry records how far tickets have expired. It must also be called while a store closes, since a
// closed store cannot be asked.
func (t *trial) noteExpiry() {
	_, expired := t.Journal.State().Tickets(0)
	t.expired = max(t.expired, expired)
}

// reasonNotToResend returns why a request that changed nothing may not be sent again on the next connection.
func (t *trial) reasonNotToResend(r *remoteExchange) string {
	switch request := r.request.(type) {
	case *messages.Scan, *messages.Get, *messages.OpenSnapshot, *messages.Begin:
		if r.begun {
			return "a read was cut in the middle"
		}
		return ""
	case *messages.Transact:
		if request.Transaction != 0 {
			return "its transaction was lost"
		}
		return ""
	case *messages.Ingest:
		if t.limits.Commit > 0 {
			return "a large ingest was cut in the middle"
		}
		return ""
	case *messages.Append:
		if r.unrefusable || request.Producer != "" {
			return ""
		}
	case *messages.Create, *messages.Drop, *messages.Alter,
		*messages.CreateView, *messages.CreateTransform, *messages.CreateIndex, *messages.CreateSubscription:
	default:
		return ""
	}
	if r.client.lastSent > r.request.RequestID() {
		return "its refusal was lost behind a later write"
	}
	return ""
}
