package actors

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// then makes a request of the store's own on a call's behalf, and has next go on from its reply.
func (s *Store) then(c *call, begin func(inner *call) error, next func(messages.Reply) error) error {
	inner := &call{store: s, internal: true, sink: sinkFunc(func(reply messages.Reply) {
		if err := Failure(context.Background(), reply); err != nil {
			c.fail(err)
		} else {
			c.goOn(func() error { return next(reply) })
		}
	})}
	s.run(inner, func() error { return begin(inner) })
	return nil
}

func checkName(name string) error {
	_, err := messages.Definition{Name: name, Columns: []messages.Column{{Name: "a", Type: messages.Type{Kind: messages.KindBoolean}}}}.Checked()
	return err
}

// derive has the catalog make a derived relation, and answers with [messages.Described].
func (s *Store) derive(c *call, op *op.Derive, ifAbsent bool) error {
	if err := checkName(op.Definition.Name); err != nil {
		return err
	}
	s.catalog.send(&change{call: c, name: op.Definition.Name, derive: op, ifAbsent: ifAbsent})
	return nil
}

// planned finds the shape of a query, in a reader, and has next go on with it and its sources.
func (s *Store) planned(c *call, sql string, next func(Shape, []*journal.Relation) error) error {
	if s.Planner == nil {
		return messages.ErrUnsupported.Errorf("this store runs without SQL")
	}
	var shape Shape
	var sources []*journal.Relation
	return s.then(c, func(inner *call) error {
		state, err := s.view(inner, 0)
		if err != nil {
			return err
		}
		return s.read(inner, func(ctx context.Context) (Result, error) {
			plan, err := s.Planner.Plan(ctx, Statement{Text: sql, View: state})
			if err != nil {
				return Result{}, err
			}
			defer plan.Close()
			shape = plan.Shape()
			for _, generation := range shape.Sources {
				sources = append(sources, state.Relation(generation))
			}
			return Result{}, nil
		})
	}, func(messages.Reply) error { return next(shape, sources) })
}

func (s *Store) createView(c *call, request *messages.CreateView) error {
	r := *request
	return s.untilCurrent(c, func(inner *call) error { return s.planView(inner, r) })
}

func (s *Store) planView(c *call, r messages.CreateView) error {
	return s.planned(c, r.SQL, func(shape Shape, sources []*journal.Relation) error {
		if shape.Feed != nil && shape.Feed.History {
			return messages.ErrInvalid.Errorf("a view holds a query's current result, and not a history")
		}
		if shape.Unstorable != nil {
			return s.refuseUnlessKept(c, &r, shape.Unstorable)
		}
		key := shape.Key
		if shape.Feed != nil && shape.Feed.Resumes {
			selected := sources[0].Definition().RoutingKey()
			if len(selected) > 0 && !slices.ContainsFunc(selected, func(name string) bool { return shape.Schema.Index(name) < 0 }) {
				key = selected
			}
		}
		definition, err := catalog.ViewDefinition(r.Name, shape.Schema, key)
		if err != nil {
			return err
		}
		derivation := catalog.Derivation{Sources: shape.Sources, SQL: r.SQL, Bound: journal.BindingOf(sources...)}
		return s.derive(c, &op.Derive{Definition: definition, Checked: versionsOf(sources...), Derivation: derivation}, r.IfAbsent)
	})
}

// refuseUnlessKept refuses to make a view, but lets IF NOT EXISTS find one that is there already.
func (s *Store) refuseUnlessKept(c *call, r *messages.CreateView, refusal error) error {
	state := s.journal.State()
	existing, _ := state.Lookup(messages.Target{Name: r.Name})
	if !r.IfAbsent || existing == nil || existing.Kind != messages.View {
		return refusal
	}
	c.finish(&messages.Described{ID: c.id, Relation: state.Describe(existing)})
	return nil
}

func (s *Store) createIndex(c *call, r *messages.CreateIndex) error {
	source, err := s.writable(r.Relation)
	if err != nil {
		return err
	}
	return s.derive(c, &op.Derive{
		Definition: messages.Definition{Name: r.Name, Kind: messages.Index},
		Derivation: catalog.Derivation{Sources: []uint64{source.Generation()}, Columns: slices.Clone(r.Columns)},
	}, r.IfAbsent)
}

func (s *Store) createTransform(c *call, request *messages.CreateTransform) error {
	r := *request
	r.Columns = slices.Clone(r.Columns)
	if r.Definition != nil {
		r.Definition = new(*r.Definition)
	}
	if r.Func != nil {
		s.crew.declare(c, r.Name)
	}
	return s.untilCurrent(c, func(inner *call) error { return s.planTransform(inner, r) })
}

func (s *Store) planTransform(c *call, r messages.CreateTransform) error {
	op := &op.Derive{Definition: messages.Definition{Name: r.Name, Kind: messages.Transform}, Derivation: catalog.Derivation{SQL: r.SQL}}
	if err := checkName(r.Name); err != nil { // before its target is made
		return err
	}
	if (r.SQL == "") == (r.Func == nil) {
		return messages.ErrInvalid.Errorf("a transform has either SQL or a function")
	}
	if r.Func != nil {
		source, err := s.journal.State().Find(r.Source)
		if err != nil {
			return err
		}
		if _, err := read.Project(source.Entry, r.Columns); err != nil {
			return err
		}
		op.Derivation.Sources, op.Derivation.Columns = []uint64{source.Generation()}, r.Columns
		op.Checked = versionsOf(source)
		var gives []string
		for i := 0; r.Definition != nil && i < len(r.Definition.Columns); i++ {
			gives = append(gives, r.Definition.Columns[i].Name)
		}
		return s.withTarget(c, &r, op, gives)
	}
	return s.planned(c, r.SQL, func(shape Shape, sources []*journal.Relation) error {
		if feed := shape.Feed; feed == nil || !feed.Resumes || sources[0].HasRows() && !feed.History {
			return messages.ErrInvalid.Errorf("a transform's query filters and projects one stream: for anything else, make a materialized view")
		}
		op.Checked, op.Derivation.Bound = versionsOf(sources...), journal.BindingOf(sources...)
		for _, column := range shape.Schema.Columns() {
			op.Derivation.Columns = append(op.Derivation.Columns, column.Name)
		}
		op.Derivation.Sources = shape.Sources
		if r.Definition == nil {
			target, _ := s.journal.State().Lookup(messages.Target{Name: r.Into})
			if target == nil && shape.Unstorable != nil {
				return shape.Unstorable
			}
			r.Definition = &messages.Definition{Columns: catalog.Storable(shape.Schema)}
		}
		return s.withTarget(c, &r, op, op.Derivation.Columns)
	})
}

// withTarget makes a transform, and first its target if that is absent. The target must have some columns.
func (s *Store) withTarget(c *call, r *messages.CreateTransform, op *op.Derive, columns []string) error {
	state := s.journal.State()
	target, err := s.writable(messages.Target{Name: r.Into})
	if existing, _ := state.Lookup(messages.Target{Name: r.Name}); errors.Is(err, messages.ErrNotFound) && r.Definition != nil && existing == nil {
		if messages.FoldName(r.Name) == messages.FoldName(r.Into) {
			return messages.ErrInvalid.Errorf("a transform and its target cannot both be named %q", r.Name)
		}
		definition := *r.Definition
		definition.Name, r.Definition = r.Into, nil
		return s.then(c, func(inner *call) error {
			return s.create(inner, &messages.Create{Definition: definition, IfAbsent: true})
		},
			func(messages.Reply) error { return s.withTarget(c, r, op, columns) })
	} else if existing != nil && (!r.IfAbsent || errors.Is(err, messages.ErrNotFound)) {
		return errExists(existing)
	} else if err != nil {
		return err
	}
	for _, name := range columns {
		if lacks := target.Schema().Index(name) < 0; lacks && r.Func != nil {
			return messages.ErrInvalid.Errorf("the function gives the column %q, which %q lacks", name, target.Name)
		} else if lacks {
			return messages.ErrInvalid.Errorf("the query gives the column %q, which %q lacks: name its columns with AS", name, target.Name)
		}
	}
	op.Derivation.Target, op.Checked = target.Generation(), append(op.Checked, versionsOf(target)...)
	if r.Func == nil {
		return s.derive(c, op, r.IfAbsent)
	}
	return s.then(c, func(inner *call) error { return s.derive(inner, op, r.IfAbsent) }, func(reply messages.Reply) error {
		described := reply.(*messages.Described).Relation
		if own := s.journal.State().Relation(described.Generation); own == nil {
			return catalog.ErrDropped(r.Name)
		} else if d := own.Derived; d.SQL != "" || d.Target != op.Derivation.Target || !slices.Equal(d.Sources, op.Derivation.Sources) {
			return messages.ErrExists.Errorf("the transform %q exists with another source or target, or in SQL: drop it first", r.Name)
		}
		source := s.journal.State().Relation(op.Checked[0].Generation)
		if source == nil {
			return catalog.ErrDropped(r.Name)
		}
		defer c.finish(&messages.Described{ID: c.id, Relation: described})
		s.crew.attach(described.Generation, r.Func, op.Derivation.Columns, source.Versions()[op.Checked[0].Version].Since.Time)
		return nil
	})
}

func (w *crew) attach(
	generation uint64, function func(messages.Commit) (messages.Rows, error), columns []string, bound timeline.Moment,
) {
	w.mu.Lock()
	p := w.post(generation)
	p.function, p.columns, p.bound = function, columns, bound
	w.mu.Unlock()
	p.ref.send(attached{})
}

func (s *Store) resume(c *call, relation *journal.Relation) error {
	if err := s.outrun(relation, messages.ErrTrimmed); err != nil {
		return err
	}
	s.submitFor(c, &op.Stall{Generation: relation.Generation()}, func(result journal.Result) messages.Reply {
		return &messages.Described{ID: c.id, Relation: s.journal.State().Describe(result.Relation)}
	})
	return nil
}

func versionsOf(relations ...*journal.Relation) []op.VersionOf {
	var versions []op.VersionOf
	for _, r := range relations {
		versions = append(versions, op.VersionOf{Generation: r.Generation(), Version: r.Version().Number})
	}
	return versions
}
