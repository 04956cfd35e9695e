package trial

import (
	"fmt"
	"math"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// maxSubscriptions keeps a trial's cost from growing with the square of its length.
const maxSubscriptions = 10

// subscription is a reading that follows a stream. It has a client to itself, which may stall or die.
type subscription struct {
	*reading
	client    *client
	id        uint64
	head      uint64           // the stream's, as known when it was sent
	schema    *messages.Schema // the last announced
	fixed     bool             // it asked for fixed columns, "extra" among them
	drops     int              // how many drops of "extra" were sent before it was
	erased    uint64           // the last row whose "extra" was known to be dropped by then
	resuming  bool             // it starts at a cursor, which may be from before a drop of "extra"
	outlived  bool             // it has read values of "extra" from before a drop, so it must end at that drop
	open      uint64           // the end of the commit that it is getting in parts, or 0
	caughtUp  bool
	cancelled bool
}

func (t *trial) subscribe() {
	g := t.stream()
	if g == nil {
		return
	}
	if len(t.subscriptions) >= maxSubscriptions {
		t.unsubscribe()
	}
	c := t.newClient()
	c.ask(func(id uint64) (messages.Request, *exchange) {
		s := &subscription{reading: t.newReading("subscribe to", g, t.selection()), client: c, id: id, head: g.head}
		request := &messages.Subscribe{ID: id, Relation: g.target(), Selection: s.Selection}
		t.chooseStart(s, request)
		s.resuming = request.From.After != ""
		s.drops, s.erased = g.drops, g.erased
		s.fixed = (g.hasExtra || s.resuming && g.drops > 0) && t.oneIn(2)
		if s.fixed {
			request.Columns = append(slices.Clip(placedColumns[:len(columns)]), extraColumn.Name)
		}
		sentAfterDrop := g.dropped
		t.subscriptions = append(t.subscriptions, s)
		return request, &exchange{what: s.what, lasting: true, reply: func(reply messages.Reply) bool {
			return t.checkSubscriptionReply(s, reply, sentAfterDrop)
		}}
	})
}

// chooseStart has a subscription start just before values that have since been dropped, or now, or as a scan might.
func (t *trial) chooseStart(s *subscription, request *messages.Subscribe) {
	g := s.generation
	end, found := t.beforeErased(g)
	switch {
	case found && t.oneIn(2):
		request.From.After = g.commits[end].cursor
		s.from = end + 1
		s.what += fmt.Sprintf(" from %d", s.from)
	case t.oneIn(4):
		s.from = g.head + 1
		s.sentAt = t.sent
		s.node = s.client.node
		s.firstStep = math.MaxUint64
	default:
		request.From = t.start(s.reading)
		if request.From.After != "" {
			request.Relation.Generation = 0 // the cursor alone must keep it from a later generation
		}
	}
}

// checkSubscriptionReply reports whether the reply is the last.
func (t *trial) checkSubscriptionReply(s *subscription, reply messages.Reply, sentAfterDrop bool) bool {
	g := s.generation
	switch reply := reply.(type) {
	case *messages.Delivery:
		if sentAfterDrop {
			t.violate(terminal, "%s is served, though sent after the drop", s.what)
		}
		if s.client.node != nil && s.schema == nil { // later migrations may have overtaken it
			s.drops = g.drops
		}
		for i := range reply.Commits {
			t.follow(s, &reply.Commits[i])
		}
		return false
	case *messages.Failed:
		t.refused(s.reading, reply.Err, s.fixed)
		if s.resuming && reply.Err.Code == messages.ErrInvalid && t.hadExtra(g, s.from) {
			t.violate(seamless, "%s is refused, though the next row has all its columns: %v", s.what, reply.Err)
		}
	case *messages.Done:
		if !s.cancelled {
			t.violate(honest, "%s ends with no error", s.what)
		}
	}
	t.forget(s)
	return true
}

func (t *trial) forget(s *subscription) {
	t.subscriptions = slices.DeleteFunc(t.subscriptions, func(other *subscription) bool { return other == s })
}

// follow checks one step of a subscription.
func (t *trial) follow(s *subscription, step *messages.Commit) {
	announces := step.Marker == messages.SchemaMarker
	if announces && s.mayBeTold(step.Schema) {
		s.schema = step.Schema
		s.maybeTrimmed = min(s.maybeTrimmed, s.generation.trimBound())
		return
	}
	if s.schema == nil || announces || step.Rows != nil && !step.Rows.Schema().Equal(s.schema) {
		t.violate(ordered, "%s gets a schema or rows out of turn", s.what)
		return
	}
	before := s.reached
	if !s.mayComeNext(step) {
		t.violate(seamless, "%s goes from %d to %d, with the cursor %q", s.what, before, step.Last, step.Cursor)
	}
	if step.Marker == "" {
		t.takeStep(s, step)
	}
	t.learnCommit(s.generation, step.Last, step.Time, step.Cursor)
	if step.More {
		s.open = step.Last
		t.checkOwed(s.reading, before+1)
		return
	}
	s.open = 0
	s.reached = step.Last
	s.firstStep = min(s.firstStep, step.Last+1)
	s.maybeTrimmed = min(s.maybeTrimmed, step.Last)
	if step.Marker == messages.CaughtUp {
		if s.caughtUp || step.Last < s.head {
			t.violate(fresh, "%s is told caught_up twice, or at %d after number %d was seen", s.what, step.Last, s.head)
		}
		if s.outlived {
			t.violate(honest, "%s is told caught_up, after values of a dropped column", s.what)
		}
		s.caughtUp = true
	}
	t.checkOwed(s.reading, before+1)
}

// mayBeTold reports whether a schema may be announced: as the first, or as a change that a migration made.
func (s *subscription) mayBeTold(schema *messages.Schema) bool {
	return s.schema == nil || !s.fixed && s.generation.migrations > 0 && !s.schema.Equal(schema)
}

// mayComeNext reports whether a step carries on from the last.
func (s *subscription) mayComeNext(step *messages.Commit) bool {
	goesBack := step.Last < s.reached
	repeatsCommit := step.Last == s.reached && step.Marker == "" && s.open == 0
	leavesCommit := s.open != 0 && s.open != step.Last
	cursorIsRight := (step.Cursor == "") == step.More // only the last part of a commit has one
	return !goesBack && !repeatsCommit && !leavesCommit && cursorIsRight
}

func (t *trial) takeStep(s *subscription, step *messages.Commit) {
	var wide []wideRow
	if s.schema.Len() > len(columns) {
		wide = decode[wideRow](t, step.Rows)
	}
	for i, r := range decode[row](t, step.Rows) {
		t.take(s.reading, step.Seq(i), fact{r, step.Last}, step.Time)
		if w := t.writeOf(r); step.More && w != nil && (!w.ingest || t.limits.Commit == 0) {
			t.violate(atomic, "%s gets %s in parts", s.what, w)
		}
		switch w := t.writeOf(r); {
		case wide != nil && wide[i].Extra == nil && w != nil && w.extra && !s.fixed:
			t.violate(honest, "%s is given a cleared cell as the extra column of number %d", s.what, step.Seq(i))
		case wide == nil:
			t.checkExtra(s.reading, step.Seq(i), r, nil, 0, true)
		case s.fixed && s.resuming:
			if wide[i].Extra != nil && step.Seq(i) <= s.erased {
				t.Trace.Count("path: resumed before the drop of a column")
				s.outlived = true
			}
			t.checkExtra(s.reading, step.Seq(i), r, wide[i].Extra, 0, false)
		case s.fixed:
			t.checkExtra(s.reading, step.Seq(i), r, wide[i].Extra, s.erased, false)
		default:
			t.checkExtra(s.reading, step.Seq(i), r, wide[i].Extra, 0, true)
		}
	}
}

// stall stops a subscriber from reading, or lets a stalled one go on.
func (t *trial) stall() {
	if len(t.subscriptions) == 0 {
		return
	}
	if c := pick(t, t.subscriptions...).client; c.stalled {
		t.resume(c)
	} else {
		t.Trace.Count("fault: stalled subscriber")
		c.stall()
	}
}

// resume lets a stalled client go on, and checks that the store did not pile deliveries up meanwhile. The last
// two do not count: the store may overrun its window with one, and may announce a schema along with that.
func (t *trial) resume(c *client) {
	c.stalled = false
	var weights []int
	for _, message := range t.Stall(c.pid, false) {
		if reply, ok := actor.UnwrapEnvelopeMessage(message).(messages.Reply); ok && call.Weight(reply) > 0 {
			weights = append(weights, call.Weight(reply))
		}
	}
	total := 0
	for _, weight := range weights[:max(len(weights)-2, 0)] {
		total += weight
	}
	window := c.window
	if c.node != nil {
		window += c.node.window
	}
	if total > window {
		t.violate(isolated, "a stalled client was sent %d bytes, with a window of %d", total, window)
	}
}

func (t *trial) resumeAll() {
	for _, c := range t.clients {
		if c.stalled {
			t.resume(c)
		}
	}
}

func (t *trial) unsubscribe() {
	if len(t.subscriptions) == 0 {
		return
	}
	s := pick(t, t.subscriptions...)
	t.forget(s)
	if t.oneIn(2) {
		s.cancelled = true
		s.client.pending[s.id].lasting = false
		s.client.cancel(s.id)
		return
	}
	t.Trace.Count("fault: dying subscriber")
	s.client.dead = true
	t.System.Root.Stop(s.client.pid)
}

// checkCaughtUp requires each subscription that is being read to be at its stream's end, or to have ended if it
// should. It runs when all is quiet and every row is known.
func (t *trial) checkCaughtUp(g guarantee) {
	stalled := 0
	for _, c := range t.clients {
		if c.stalled && !c.dead {
			stalled++
		}
	}
	for _, s := range t.subscriptions {
		switch {
		case s.client.stalled:
		case s.generation.dropped:
			t.violate(terminal, "%s outlives its stream", s.what)
		case s.fixed && s.generation.dropsDone > s.drops:
			t.violate(honest, "%s outlives one of its columns", s.what)
		case !s.caughtUp || s.reached != s.generation.head:
			t.violate(g, "%s stays at %d of %d, with caught_up %t", s.what, s.reached, s.generation.head, s.caughtUp)
		}
	}
	kept := len(slices.DeleteFunc(t.StoreActors(), func(role string) bool { return role != "subscriber" }))
	if stalled == 0 && len(t.keyed)+len(t.changing) == 0 && t.people == nil && kept != len(t.subscriptions) {
		t.violate(g, "the store keeps %d subscribers for %d subscriptions", kept, len(t.subscriptions))
	}
}
