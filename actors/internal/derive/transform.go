package derive

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// CreateTransform makes a transform, or gives one that exists its function. It answers with [messages.Described].
func (all *Maintainers) CreateTransform(c *run.Call, request *messages.CreateTransform) {
	r := *request
	r.Columns = slices.Clone(r.Columns)
	if r.Definition != nil {
		r.Definition = new(*r.Definition)
	}
	if r.Func != nil {
		end := all.functions.Expect(r.Name)
		c.BeforeAnswer(func(answer func()) {
			defer answer()
			end()
		})
	}
	c.Retry(journal.ErrOutdated, func(attempt *run.Call) error {
		t := &newTransform{all: all, call: attempt, request: r, inGo: r.Func != nil || c.Origin.KeepsFunction}
		return t.begin()
	})
}

// newTransform is one attempt to define a transform.
type newTransform struct {
	all     *Maintainers
	call    *run.Call
	request messages.CreateTransform
	inGo    bool // the request has a function, or its sender keeps one
	derive  op.Derive
	old     *journal.Relation // the transform that it replaces, if any
	gives   []string          // the columns that its target must have
}

func (t *newTransform) begin() error {
	r := &t.request
	if err := commit.CheckName(r.Name); err != nil { // before its target is made
		return err
	}
	t.derive.Definition = messages.Definition{Name: r.Name, Kind: messages.Transform}
	switch {
	case (r.SQL != "") == t.inGo:
		return messages.ErrInvalid.Errorf("a transform has either SQL or a function")
	case r.IfAbsent && r.OrReplace:
		return errBothWays
	case t.inGo && r.OrReplace:
		return messages.ErrInvalid.Errorf("a transform's function is replaced by declaring it again, with IfAbsent")
	case t.inGo:
		return t.ofFunction()
	}
	state := t.all.env.Journal.State()
	existing, _ := state.Lookup(messages.Target{Name: r.Name})
	if r.IfAbsent && existing != nil && existing.Kind == messages.Transform { // its query may be outdated by now
		t.call.Finish(&messages.Described{ID: t.call.ID, Relation: t.all.Describe(state, existing)})
		return nil
	}
	return t.all.withPlan(t.call, r.SQL, t.all.planQuery, t.ofQuery)
}

func (t *newTransform) ofFunction() error {
	r := &t.request
	source, err := t.all.env.Journal.State().Find(r.Source)
	if err != nil {
		return err
	}
	if _, err := read.Project(source.Entry, r.Columns); err != nil {
		return err
	}
	t.derive.Derivation = catalog.Derivation{Sources: []uint64{source.Generation()}, Columns: r.Columns}
	t.derive.Checked = versionsOf(source)
	if r.Definition != nil {
		t.gives = namesOf(r.Definition.Columns)
	}
	return t.findTarget()
}

func (t *newTransform) ofQuery(shape planned) error {
	r := &t.request
	if feed := shape.Feed; feed == nil || !feed.Resumes || shape.sources[0].HasRows() && !feed.History {
		return messages.ErrInvalid.Errorf(
			"a transform's query filters and projects one stream: for anything else, make a materialized view")
	}
	t.gives = namesOf(shape.Schema.Columns())
	t.derive = *shape.derive(t.derive.Definition)
	t.derive.Derivation.Columns = t.gives
	if r.Definition == nil {
		target, _ := t.all.env.Journal.State().Lookup(messages.Target{Name: r.Into})
		if target == nil && shape.Unstorable != nil {
			return shape.Unstorable
		}
		r.Definition = &messages.Definition{Columns: shape.Schema.Columns()}
	}
	return t.findTarget()
}

func namesOf(columns []messages.Column) []string {
	var names []string
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

// findTarget goes on with the relation to write to, which it first makes if it is absent.
func (t *newTransform) findTarget() error {
	r := &t.request
	state := t.all.env.Journal.State()
	existing, _ := state.Lookup(messages.Target{Name: r.Name})
	target, err := t.all.config.Streams.Writable(messages.Target{Name: r.Into})
	absent := errors.Is(err, messages.ErrNotFound)
	switch {
	case existing != nil && r.OrReplace && existing.Kind == messages.Transform:
		if err != nil && !absent {
			return err
		}
		if absent || target.Generation() != existing.Derived.Target {
			return state.ErrOtherEnds(existing)
		}
		t.old = existing
	case existing != nil && (!r.IfAbsent || absent):
		return commit.ErrExists(existing)
	case absent && r.Definition != nil:
		return t.createTarget()
	case err != nil:
		return err
	}
	return t.define(target)
}

func (t *newTransform) createTarget() error {
	r := &t.request
	if messages.FoldName(r.Name) == messages.FoldName(r.Into) {
		return messages.ErrInvalid.Errorf("a transform and its target cannot both be named %q", r.Name)
	}
	create := &messages.Create{Definition: *r.Definition, IfAbsent: true}
	create.Definition.Name, r.Definition = r.Into, nil
	t.call.Then(
		func(inner *run.Call) error { return t.all.config.Streams.Create(inner, create) },
		func(messages.Reply) error { return t.findTarget() },
	)
	return nil
}

func (t *newTransform) define(target *journal.Relation) error {
	r := &t.request
	if err := target.ErrOwned(""); err != nil {
		return err
	}
	for _, name := range t.gives {
		switch {
		case target.Schema().Index(name) >= 0:
		case t.inGo:
			return messages.ErrInvalid.Errorf("the function gives the column %q, which %q lacks", name, target.Name)
		default:
			return messages.ErrInvalid.Errorf(
				"the query gives the column %q, which %q lacks: name its columns with AS", name, target.Name)
		}
	}
	t.derive.Derivation.Target, t.derive.Derivation.TargetBound = target.Generation(), target.Settled()
	t.derive.Checked = append(t.derive.Checked, versionsOf(target)...)
	switch {
	case t.old != nil:
		return t.all.replaceTransform(t.call, t.old, &t.derive)
	case !t.inGo:
		t.all.create(t.call, &t.derive, r.IfAbsent, r.OrReplace)
		return nil
	}
	derive := func(c *run.Call) error {
		c.Origin = t.call.Origin // for its ticket
		return t.all.config.Streams.Derive(c, &t.derive, r.IfAbsent)
	}
	t.call.Then(derive, func(reply messages.Reply) error { return t.attach(reply.(*messages.Described).Relation) })
	return nil
}

// attach gives the transform its function, if it is the one that was asked for.
func (t *newTransform) attach(described messages.Relation) error {
	r, asked, state := &t.request, &t.derive.Derivation, t.all.env.Journal.State()
	if err := checkAsked(state.Relation(described.Generation), r.Name, asked); err != nil {
		return err
	}
	if r.Func != nil {
		checked := t.derive.Checked[0]
		bound := state.Relation(checked.Generation).Versions()[checked.Version].Since.Time
		f := &function{apply: r.Func, columns: asked.Columns, bound: bound, targetBound: asked.TargetBound}
		t.all.functions.keep(state, described.Generation, f)
	}
	t.call.Finish(&messages.Described{ID: t.call.ID, Relation: described})
	return nil
}
