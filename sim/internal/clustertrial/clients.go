package clustertrial

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// workload is the clients, and all that they have sent and been told.
type workload struct {
	clients []*client // each has the address of every machine
	reader  *client   // it never writes, so it stays with a leader that is cut off for as long as that answers
	stale   *client
	opened  []*client
	sent    int
	pending []string // the requests that must be answered

	events, scraps *stream
	writes         []*write // by tag
	subscribers    []*subscriber

	damaged bool // a file has been, so a read may say so
	leapt   bool // a clock has jumped so far that tickets may have expired
	strict  bool // the cluster has recovered, so no request may fail
	closed  bool
}

type client struct {
	*link.Client
	name      string
	impatient bool // it gives up before the faults are over
	stale     bool
	waiting   int // requests
}

// request is one that has had no final reply.
type request struct {
	what  string
	flow  call.Flow
	reply func(messages.Reply)
	end   func(messages.Reply, *messages.Error)
}

func (r *request) Deliver(reply messages.Reply, last bool) {
	failed, isFailure := reply.(*messages.Failed)
	switch {
	case isFailure:
		r.end(nil, failed.Err)
	case last:
		r.end(reply, nil)
	default:
		r.reply(reply)
		r.flow.Handled(call.Weight(reply))
	}
}

func (t *trial) newClient(options link.ClientOptions, members ...*machine.Member) *client {
	c := &client{name: fmt.Sprint("client", len(t.opened)), impatient: options.Patience != 0, stale: options.Stale}
	c.Client = t.NewClient(c.name, options, members...)
	t.opened = append(t.opened, c)
	return c
}

// roamingClient returns one that tries all machines, in an order of its own.
func (t *trial) roamingClient(options link.ClientOptions) *client {
	members := slices.Clone(t.Members)
	t.Rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return t.newClient(options, members...)
}

func (t *trial) beginWork() {
	t.reader = t.newClient(link.ClientOptions{}, t.Members...)
	t.stale = t.roamingClient(link.ClientOptions{Stale: true})
	actions := append(t.mix([]choice{
		{t.append, 8}, {t.appendIf, 4}, {t.ingest, 1}, {t.scan, 4}, {t.describe, 4}, {t.subscribe, 1},
		{t.seal, 1}, {t.trim, 1}, {t.increment, 3}, {t.setTimer, 1}, {t.readDerived, 2},
		{t.storeOrErase, pick(t, 0, 2)}, {t.syncArchive, 1},
	}), t.append, t.append, t.scan)
	t.untilHealed(pick(t, tick, 2*tick, 4*tick), func() { pick(t, actions...)() })
	for range t.workers {
		t.work(pick(t, t.clients...))
	}
}

// busy is how many requests a client may be waiting for.
const busy = 4

// freeReader is freeClient for a read.
func (t *trial) freeReader() *client {
	if t.reader.waiting < busy && t.oneIn(3) {
		return t.reader
	}
	return t.freeClient()
}

// freeClient returns one that is not waiting for much, or nil. So those that are cut off hold up no others.
func (t *trial) freeClient() *client {
	free := slices.DeleteFunc(slices.Clone(t.clients), func(c *client) bool { return c.waiting >= busy })
	if len(free) == 0 {
		return nil
	}
	return pick(t, free...)
}

// open sends a request that may last. reply is given all of its replies but the last.
func (t *trial) open(
	c *client, what string, message messages.Request,
	reply func(messages.Reply), end func(messages.Reply, *messages.Error),
) *request {
	t.sent++
	r := &request{what: fmt.Sprintf("%s's %s (request %d)", c.name, what, t.sent), reply: reply}
	t.Trace.Logf("%s begins", r.what)
	r.end = func(last messages.Reply, err *messages.Error) {
		t.Trace.MixText(r.what)
		t.Trace.Logf("%s ends: %+v %v", r.what, last, err)
		if t.Failure() == nil && !t.closed {
			end(last, err)
		}
	}
	r.flow = c.Serve(call.Origin{Access: call.Owner}, message, r)
	return r
}

// send is open for a request that must be answered before the trial ends.
func (t *trial) send(
	c *client, what string, message messages.Request,
	reply func(messages.Reply), end func(messages.Reply, *messages.Error),
) {
	marker := fmt.Sprintf("%s's %s (request %d)", c.name, what, t.sent+1)
	t.pending = append(t.pending, marker)
	c.waiting++
	t.open(c, what, message, reply, func(last messages.Reply, err *messages.Error) {
		t.pending = slices.DeleteFunc(t.pending, func(other string) bool { return other == marker })
		c.waiting--
		end(last, err)
	})
}

// ask sends a request that has one reply. Beside the failures that faults explain, it may have some others.
func (t *trial) ask(c *client, what string, message messages.Request, ok func(messages.Reply), may ...messages.Code) {
	t.send(c, what, message, nil, func(reply messages.Reply, err *messages.Error) {
		if err != nil {
			t.checkFailure(c, what, err, may...)
		} else if ok != nil {
			ok(reply)
		}
	})
}

// readRows sends a scan, and calls done if it succeeds.
func readRows[T any](t *trial, c *client, scan *messages.Scan, done func([]T), may ...messages.Code) {
	var rows []T
	what := fmt.Sprintf("scan of %s from %d", scan.Relation.Name, scan.From.Seq)
	page := func(reply messages.Reply) { rows = append(rows, decode[T](t, reply.(*messages.Page).Rows)...) }
	t.send(c, what, scan, page, func(_ messages.Reply, err *messages.Error) {
		if err != nil {
			t.checkFailure(c, what, err, may...)
		} else {
			done(rows)
		}
	})
}

func decode[T any](t *trial, batch *messages.Batch) []T {
	rows, err := messages.Decode[T](batch)
	if err != nil {
		t.violate(honest, "rows cannot be read: %v", err)
	}
	return rows
}

// checkFailure requires a cause for an error. A patient client is never left in doubt: its tickets see to that.
func (t *trial) checkFailure(c *client, what string, err *messages.Error, may ...messages.Code) {
	t.Trace.Count("path: request fails as " + string(err.Code))
	switch {
	case slices.Contains(may, err.Code):
	case t.strict:
		t.violate(liveness, "%s's %s fails after the cluster has recovered: %v", c.name, what, err)
	case err.Code == messages.ErrUnavailable:
	case err.Code == messages.ErrOutcomeUnknown && (c.impatient || t.leapt || t.hasPanicked()):
	case (err.Code == messages.ErrCorrupt || err.Code == messages.ErrStalled) && t.damaged:
	default:
		t.violate(honest, "%s's %s fails for no reason: %v", c.name, what, err)
	}
}

func (t *trial) answered() bool { return len(t.pending) == 0 }

func (t *trial) describePending() string {
	var text strings.Builder
	for _, what := range t.pending {
		fmt.Fprintf(&text, "%s has no answer\n", what)
	}
	for _, s := range t.subscribers {
		fmt.Fprintf(&text, "%s is at %d of %d\n", s.what, s.at, s.stream.head)
	}
	return text.String() + t.describeUnerased()
}

// closeClients stops the sources of ingests, each of which holds a coroutine.
func (t *trial) closeClients() {
	for _, n := range t.nodes {
		n.Crash()
	}
	if t.Failure() != nil { // a panic may have left a lock held
		return
	}
	t.closed = true
	for _, c := range t.opened {
		c.Shutdown()
	}
	t.RunFor(time.Millisecond)
}
