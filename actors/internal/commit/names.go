package commit

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
)

// ErrExists returns the error of a name that is taken.
func ErrExists(existing *journal.Relation) error {
	return messages.ErrExists.Errorf("there is already a %s named %q", existing.Kind, existing.Name)
}

// CheckName returns why a relation could not have a name.
func CheckName(name string) error {
	column := messages.Column{Name: "a", Type: messages.Type{Kind: messages.KindBoolean}}
	_, err := messages.Definition{Name: name, Columns: []messages.Column{column}}.Checked()
	return err
}

// Create makes a stream or a table, and answers with [messages.Described].
func (s *Streams) Create(c *run.Call, r *messages.Create) error {
	definition, err := r.Definition.Checked()
	if err != nil {
		return err
	}
	change := &creation{definition: definition, ifAbsent: r.IfAbsent}
	return s.afterPreparing(c, definition, func() { s.define(c, definition.Name, change) })
}

type creation struct {
	definition messages.Definition // checked
	ifAbsent   bool
	initial    *Staging // if set, the first commit, to be made along with the relation
	onlyNew    bool     // that commit must not go to a relation that another request has made
}

func (c *creation) begin(d *definer, n *naming) (waits bool, err error) {
	existing := d.existing(n)
	switch {
	case existing == nil:
		return true, c.submit(d, n)
	case c.initial != nil && !c.onlyNew:
		d.env.Reach("ingest lost a race to create")
		return false, c.writeTo(existing, n)
	case !c.ifAbsent:
		return false, ErrExists(existing)
	}
	if err := cmp.Or(existing.Writable(), schema.SameKeys(c.definition, existing.Definition())); err != nil {
		return false, err
	}
	d.describe(n, existing)
	return false, nil
}

func (c *creation) submit(d *definer, n *naming) error {
	create := &op.Create{Definition: c.definition}
	if c.initial != nil {
		if err := cmp.Or(d.room.CheckRoom(), d.env.Journal.CheckSpace()); err != nil {
			return err
		}
		blank, err := d.env.Journal.State().Blank(c.definition)
		if err != nil {
			return err
		}
		w := c.initial.write
		if !c.initial.isDecided() {
			newSequencer(0, 0, d.env.Reach).offer(w, blank)
		}
		if w.verdict.refusal != nil {
			return w.verdict.refusal
		}
		w.commit.First = 1
		create.Initial, n.bytes = &w.commit, w.bytes
	}
	d.submit(n, create)
	return nil
}

// writeTo sends the first commit to a relation that another request has made meanwhile, if that is just the same.
func (c *creation) writeTo(existing *journal.Relation, n *naming) error {
	same := existing.Writable() == nil && existing.Version().Number == 0 &&
		schema.SameKeys(c.definition, existing.Definition()) == nil &&
		slices.EqualFunc(c.definition.Columns, existing.Schema().Columns(), sameColumn)
	if !same || c.initial.isDecided() {
		return messages.ErrExists.Errorf("another %q was created during the ingest: nothing was written", existing.Name)
	}
	w := c.initial.write
	w.version = existing.Version()
	if w.edit != nil {
		w.version = w.version.Input(w.edit.action)
	}
	if files := c.initial.files; files != nil {
		files.Adopt(existing.Entry)
	}
	n.delegated = true
	return c.initial.send(existing.Generation())
}

func sameColumn(a, b messages.Column) bool {
	return messages.FoldName(a.Name) == messages.FoldName(b.Name) && a.NotNull == b.NotNull && a.Type.Equal(b.Type) &&
		a.Default == b.Default
}

// Derive makes a view, a transform, an index or a named subscription, and answers with [messages.Described].
func (s *Streams) Derive(c *run.Call, derive *op.Derive, ifAbsent bool) error {
	if err := CheckName(derive.Definition.Name); err != nil {
		return err
	}
	s.define(c, derive.Definition.Name, &derivation{op: derive, ifAbsent: ifAbsent})
	return nil
}

type derivation struct {
	op       *op.Derive
	ifAbsent bool
}

func (c *derivation) begin(d *definer, n *naming) (waits bool, err error) {
	existing := d.existing(n)
	switch {
	case existing == nil && c.op.Derivation.Unique:
		return true, d.createUniqueIndex(n, c.op)
	case existing == nil:
		d.submit(n, c.op)
		return true, nil
	case !c.ifAbsent || c.op.Definition.Kind != existing.Kind:
		return false, ErrExists(existing)
	}
	d.describe(n, existing)
	return false, nil
}

// Drop removes a relation, in order among its writes.
func (s *Streams) Drop(c *run.Call, r *messages.Drop) {
	s.define(c, r.Relation.Name, &removal{drop: *r})
}

// removal begins in the definer, and is then an exclusive change of the relation's stream.
type removal struct {
	drop     messages.Drop
	answered func()
}

func (c *removal) begin(d *definer, n *naming) (waits bool, err error) {
	relation, err := d.Alterable(c.drop.Relation)
	if relation == nil && c.drop.IfExists && d.env.Journal.Stopped() == nil {
		n.call.Finish(&messages.Done{ID: n.call.ID})
		return false, nil
	}
	if err != nil {
		return false, err
	}
	kind := c.drop.Kind
	if kind != "" && kind != relation.Kind && (kind != messages.Table || relation.Kind != messages.AttributeTable) {
		return false, messages.ErrInvalid.Errorf("%q is of the kind %s, not %s", relation.Name, relation.Kind, kind)
	}
	c.answered = d.answerer(n)
	d.delegate(n, relation, c)
	return true, nil
}

func (c *removal) decide(stored *journal.Relation, s *Submission) error {
	if err := checkStillNamed(stored, c.drop.Relation.Name); err != nil && c.drop.Relation.Generation == 0 {
		return err
	}
	s.Op = &op.Drop{Generation: stored.Generation(), Cascade: c.drop.Cascade}
	return nil
}

func (*removal) discard(bool) {}

func (c *removal) answer(open *run.Call, _ *Submission, err error) {
	overtaken := errors.Is(err, messages.ErrDropped) || errors.Is(err, messages.ErrNotFound) // by a drop or a renaming
	if err == nil || c.drop.IfExists && overtaken {
		open.Finish(&messages.Done{ID: open.ID})
	} else {
		open.Fail(err)
	}
	c.answered()
}
