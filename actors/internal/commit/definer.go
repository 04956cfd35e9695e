package commit

import (
	"maps"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// naming is a request to give a name to a relation, or to take one away.
type naming struct {
	request
	change    nameChange
	delegated bool // a stream has it, and will answer
}

// nameChange is a *creation, a *derivation or a *removal.
type nameChange interface {
	// begin answers the request, or passes it on. It reports whether others for the same name must wait for it.
	begin(d *definer, n *naming) (waits bool, err error)
}

// initial returns the first commit of the relation that it creates, or nil.
func (n *naming) initial() *Staging {
	if c, ok := n.change.(*creation); ok {
		return c.initial
	}
	return nil
}

func (n *naming) fail(err error) {
	if initial := n.initial(); initial != nil {
		initial.fail(err)
	} else {
		n.call.Fail(err)
	}
}

// namingAnswered tells the definer that a stream has answered a request.
type namingAnswered struct{ naming *naming }

func (s *Streams) define(c *run.Call, name string, change nameChange) {
	s.definer.Send(&naming{request: request{call: c, name: name}, change: change})
}

// definer is the actor that decides creates, drops and renamings: one at a time for each name, so
// that the published state is always enough to decide by. It never waits.
type definer struct {
	*Streams
	self      *run.Ref
	queues    map[string][]*naming // by folded name; the first of each is in progress
	submitted map[*Submission]*naming
	barrier   *Submission // after a restart, nothing begins until this has followed the earlier life's ops
}

func (s *Streams) spawnDefiner() *run.Ref {
	return s.env.Spawn("catalog", func(self *run.Ref, restarted bool) run.Behavior {
		d := &definer{Streams: s, self: self, queues: map[string][]*naming{}, submitted: map[*Submission]*naming{}}
		if restarted {
			d.barrier = &Submission{Owner: self}
		}
		return d
	})
}

func (d *definer) Start() {
	if d.barrier != nil {
		d.committer.Send(d.barrier)
	}
}

func (d *definer) Receive(message any) {
	switch m := message.(type) {
	case *naming:
		name := messages.FoldName(m.name)
		d.queues[name] = append(d.queues[name], m)
		if len(d.queues[name]) == 1 {
			d.serve(name)
		}
	case namingAnswered:
		d.serveAfter(m.naming)
	case Settled:
		for _, done := range m {
			d.settle(done)
		}
	}
}

// serve begins a name's requests, up to one that has to be waited for.
func (d *definer) serve(name string) {
	for d.barrier == nil && len(d.queues[name]) > 0 {
		n := d.queues[name][0]
		waits, err := n.change.begin(d, n)
		if err != nil {
			n.fail(err)
		} else if waits {
			return
		}
		d.queues[name] = d.queues[name][1:]
	}
	if len(d.queues[name]) == 0 {
		delete(d.queues, name)
	}
}

// serveAfter moves a name's queue on from a request that is finished.
func (d *definer) serveAfter(finished *naming) {
	name := messages.FoldName(finished.name)
	if queue := d.queues[name]; len(queue) > 0 && queue[0] == finished {
		d.queues[name] = queue[1:]
		d.serve(name)
	}
}

// existing returns the relation that has a request's name, or nil.
func (d *definer) existing(n *naming) *journal.Relation {
	relation, _ := d.env.Journal.State().Lookup(messages.Target{Name: n.name})
	return relation
}

func (d *definer) submit(n *naming, o op.Op) {
	n.Op, n.Owner, n.ticket = o, d.self, n.call.Origin.Ticket
	d.submitted[&n.Submission] = n
	d.committer.Send(&n.Submission)
}

// delegate has a relation's stream make a request's change, and answer it.
func (d *definer) delegate(n *naming, relation *journal.Relation, change storedChange) {
	n.delegated = true
	e := newExclusive(n.call, relation.Name, change)
	if err := d.enqueue(relation.Generation(), e); err != nil {
		e.fail(err)
	}
}

// answerer returns what a stream calls once it has answered a request.
func (d *definer) answerer(n *naming) func() { return func() { d.self.Send(namingAnswered{n}) } }

func (d *definer) settle(done *Submission) {
	if done == d.barrier {
		d.barrier = nil
		for _, name := range slices.Sorted(maps.Keys(d.queues)) {
			d.serve(name)
		}
	}
	n := d.submitted[done]
	if n == nil {
		return
	}
	delete(d.submitted, done)
	switch {
	case done.Err != nil:
		n.fail(done.Err)
	case n.initial() != nil:
		n.call.Finish(&messages.Appended{ID: n.call.ID, Receipt: receiptOf(done.Result)})
	default:
		d.describe(n, done.Result.Relation)
	}
	d.serveAfter(n)
}

func (d *definer) describe(n *naming, relation *journal.Relation) {
	n.call.Finish(&messages.Described{ID: n.call.ID, Relation: d.env.Journal.State().Describe(relation)})
}

func (d *definer) Abandon(message any) {
	var held []*naming
	for _, name := range slices.Sorted(maps.Keys(d.queues)) {
		held = append(held, d.queues[name]...)
	}
	if n, ok := message.(*naming); ok {
		held = append(held, n)
	}
	for _, n := range held {
		if n.Op != nil || n.delegated {
			n.call.Fail(messages.ErrOutcomeUnknown.Errorf(
				"the catalog restarted, and the change to %q may or may not be made", n.name))
		} else {
			n.fail(messages.ErrUnavailable.Errorf("the catalog restarted: %q is unchanged, so send it again", n.name))
		}
	}
}
