package actors

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// change is a request to create or drop a relation.
type change struct {
	submission
	call *call
	name string

	create   *messages.Definition // checked
	ifAbsent bool
	initial  *write // if set, the first commit, to be made along with the relation
	derive   *op.Derive
	drop     *messages.Drop

	delegated bool // a stream has it, and will answer
}

func (ch *change) fail(err error) {
	if ch.initial != nil {
		ch.initial.fail(messages.ErrUnavailable.Wrap(err))
	} else {
		ch.call.fail(err)
	}
}

// passed tells the catalog that a stream has answered a change.
type passed struct{ change *change }

func (s *Store) create(c *call, r *messages.Create) error {
	definition, err := r.Definition.Checked()
	if err != nil {
		return err
	}
	s.catalog.send(&change{call: c, name: definition.Name, create: &definition, ifAbsent: r.IfAbsent})
	return nil
}

// definer is the actor that decides creates and drops: one at a time for each name, so
// that the published view is always enough to decide by. It never waits.
type definer struct {
	store     *Store
	self      *ref
	lanes     map[string][]*change // by folded name; the first of each is in progress
	submitted map[*submission]*change
	barrier   *submission // after a restart, nothing begins until this has followed the earlier life's ops
}

func newCatalog(s *Store, self *ref, restarted bool) *definer {
	c := &definer{store: s, self: self, lanes: map[string][]*change{}, submitted: map[*submission]*change{}}
	if restarted {
		c.barrier = &submission{owner: self}
	}
	return c
}

func (c *definer) start() {
	if c.barrier != nil {
		c.store.committer.send(c.barrier)
	}
}

func (c *definer) receive(message any) {
	switch m := message.(type) {
	case *change:
		lane := messages.FoldName(m.name)
		c.lanes[lane] = append(c.lanes[lane], m)
		if len(c.lanes[lane]) == 1 {
			c.run(lane)
		}
	case passed:
		c.next(m.change)
	case settled:
		for _, done := range m {
			c.settle(done)
		}
	}
}

func (c *definer) settle(done *submission) {
	if done == c.barrier {
		c.barrier = nil
		for _, lane := range slices.Sorted(maps.Keys(c.lanes)) {
			c.run(lane)
		}
	}
	ch := c.submitted[done]
	if ch == nil {
		return
	}
	delete(c.submitted, done)
	switch {
	case done.err != nil:
		ch.fail(done.err)
	case ch.initial != nil:
		ch.call.finish(&messages.Appended{ID: ch.call.id, Receipt: done.result.Outcome.Receipt(done.result.Relation.Cursors())})
	default:
		ch.call.finish(&messages.Described{ID: ch.call.id, Relation: c.store.journal.State().Describe(done.result.Relation)})
	}
	c.next(ch)
}

// next moves a lane on from a change that is finished.
func (c *definer) next(finished *change) {
	lane := messages.FoldName(finished.name)
	if queue := c.lanes[lane]; len(queue) > 0 && queue[0] == finished {
		c.lanes[lane] = queue[1:]
		c.run(lane)
	}
}

// run begins a lane's changes, up to one that has to be waited for.
func (c *definer) run(lane string) {
	for c.barrier == nil && len(c.lanes[lane]) > 0 {
		ch := c.lanes[lane][0]
		waits, err := c.begin(ch)
		if err != nil {
			ch.fail(err)
		} else if waits {
			return
		}
		c.lanes[lane] = c.lanes[lane][1:]
	}
	if len(c.lanes[lane]) == 0 {
		delete(c.lanes, lane)
	}
}

func (c *definer) begin(ch *change) (waits bool, err error) {
	if ch.drop != nil {
		return c.beginDrop(ch)
	}
	existing, _ := c.store.journal.State().Lookup(messages.Target{Name: ch.name})
	switch {
	case existing == nil && ch.derive != nil:
		c.submit(ch, ch.derive)
		return true, nil
	case existing == nil:
		return true, c.beginCreate(ch)
	case ch.initial != nil:
		c.store.reached("ingest lost a race to create")
		w := ch.initial
		if w.decided || existing.Writable() != nil || ch.create.SameKeys(existing.Definition()) != nil || !slices.EqualFunc(ch.create.Columns, existing.Schema().Columns(), sameColumn) || existing.Version().Number > 0 {
			return false, messages.ErrExists.Errorf("another %q was created during the ingest: nothing was written", existing.Name)
		}
		w.version = existing.Version().Input(w.action)
		if w.bulk != nil {
			w.bulk.Adopt(existing.Entry)
		}
		ch.delegated = true
		return false, c.store.enqueue(existing.Generation(), ch.initial)
	case !ch.ifAbsent || ch.derive != nil && ch.derive.Definition.Kind != existing.Kind:
		return false, errExists(existing)
	case ch.derive == nil:
		if err := cmp.Or(existing.Writable(), ch.create.SameKeys(existing.Definition())); err != nil {
			return false, err
		}
	}
	ch.call.finish(&messages.Described{ID: ch.call.id, Relation: c.store.journal.State().Describe(existing)})
	return false, nil
}

func errExists(existing *journal.Relation) error {
	return messages.ErrExists.Errorf("there is already a %s named %q", existing.Kind, existing.Name)
}

func sameColumn(a, b messages.Column) bool {
	return messages.FoldName(a.Name) == messages.FoldName(b.Name) && a.NotNull == b.NotNull && a.Type.Equal(b.Type)
}

func (c *definer) beginCreate(ch *change) error {
	op := &op.Create{Definition: *ch.create}
	if w := ch.initial; w != nil {
		if err := c.store.checkRoom(); err != nil {
			return err
		}
		blank, err := c.store.journal.State().Blank(*ch.create)
		if err != nil {
			return err
		}
		if !w.decided {
			newSequencer(0, 0, c.store.reached).offer(w, blank)
		}
		if w.refusal != nil {
			return w.refusal
		}
		w.commit.First = 1
		op.Initial, ch.bytes = &w.commit, w.bytes
	}
	c.submit(ch, op)
	return nil
}

func (c *definer) submit(ch *change, op op.Op) {
	ch.op, ch.owner, ch.ticket = op, c.self, ch.call.from().Ticket
	c.submitted[&ch.submission] = ch
	c.store.committer.send(&ch.submission)
}

// beginDrop sends a drop through the relation's stream, which orders it among the writes.
func (c *definer) beginDrop(ch *change) (waits bool, err error) {
	relation, err := c.store.alterable(ch.drop.Relation)
	if relation == nil && ch.drop.IfExists && c.store.journal.Stopped() == nil {
		ch.call.finish(&messages.Done{ID: ch.call.id})
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if kind := ch.drop.Kind; kind != "" && kind != relation.Kind && (kind != messages.Table || relation.Kind != messages.AttributeTable) {
		return false, messages.ErrInvalid.Errorf("%q is of the kind %s, not %s", relation.Name, relation.Kind, kind)
	}
	ch.delegated = true
	w := &write{call: ch.call, name: relation.Name, ifExists: ch.drop.IfExists, answered: func() { c.self.send(passed{ch}) }}
	w.plan = func(stored *journal.Relation) error {
		w.op = &op.Drop{Generation: stored.Generation(), Cascade: ch.drop.Cascade}
		return nil
	}
	w.answer = func() messages.Reply { return &messages.Done{ID: ch.call.id} }
	if err := c.store.enqueue(relation.Generation(), w); err != nil {
		w.fail(messages.ErrDropped.Wrap(err))
	}
	return true, nil
}

func (c *definer) abandon(message any) {
	var changes []*change
	for _, lane := range slices.Sorted(maps.Keys(c.lanes)) {
		changes = append(changes, c.lanes[lane]...)
	}
	if ch, ok := message.(*change); ok {
		changes = append(changes, ch)
	}
	for _, ch := range changes {
		if ch.op != nil || ch.delegated {
			ch.call.fail(messages.ErrOutcomeUnknown.Errorf("the catalog restarted, and the change to %q may or may not be made", ch.name))
		} else {
			ch.fail(messages.ErrUnavailable.Errorf("the catalog restarted: %q is unchanged, so send it again", ch.name))
		}
	}
}
