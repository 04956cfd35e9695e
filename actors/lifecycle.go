package actors

import (
	"context"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

func (s *Store) alter(c *call, r *messages.Alter) error {
	relation, err := s.alterable(r.Relation)
	if err != nil {
		return err
	}
	change := r.Change
	if to, ok := change.(messages.MigrateTo); ok { // checked now, which also copies it
		to.Definition.Name, to.Drop = relation.Name, slices.Clone(to.Drop)
		if to.Definition, err = to.Definition.Checked(); err != nil {
			return err
		}
		change = to
	}
	_, resuming := change.(messages.Resume)
	if resuming && slices.Contains(s.journal.State().Maintained(), relation.Generation()) {
		return s.resume(c, relation)
	}
	return s.untilCurrent(c, func(inner *call) error { return s.alterAfterTransforms(inner, relation, change) })
}

func (s *Store) alterAfterTransforms(c *call, relation *journal.Relation, change messages.Alteration) error {
	state := s.journal.State()
	w := &write{call: c, name: relation.Name}
	w.plan = func(stored *journal.Relation) error {
		op, err := stored.Alteration(change)
		w.result.Relation = stored
		if op != nil {
			w.op, op.Awaited = op, state.LastGeneration()
		}
		return err
	}
	w.answer = func() messages.Reply {
		return &messages.Described{ID: c.id, Relation: s.journal.State().Describe(w.result.Relation)}
	}
	follows := func(_ *journal.State, m *journal.Relation) bool {
		return slices.Contains(m.Derived.Sources, relation.Generation())
	}
	if !slices.ContainsFunc(state.Dependents(relation.Generation()), func(m *journal.Relation) bool { return m.Derived.Target != 0 }) {
		return s.enqueue(relation.Generation(), w)
	}
	// Running maintainers first take in what a trim or a migration would take from them.
	return s.afterCover(c, follows, func() error {
		now := c.state.Relation(relation.Generation())
		if trim, ok := change.(messages.Trim); ok && now != nil && trim.Before > now.Head()+1 {
			_, err := now.Alteration(trim)
			return err
		}
		return s.enqueue(relation.Generation(), w)
	})
}

func (s *Store) backup(c *call, r *messages.Backup) error {
	switch {
	case s.Build == nil:
		return messages.ErrUnsupported.Errorf("this store makes no backups")
	case r.Dir == "":
		return messages.ErrInvalid.Errorf("the backup's directory is empty")
	}
	state, err := s.view(c, 0)
	if err != nil {
		return err
	}
	dir := r.Dir
	return s.read(c, func(ctx context.Context) (Result, error) {
		return Result{reply: &messages.BackedUp{ID: c.id, Moment: state.Moment().Time()}}, s.Build(ctx, dir, state.Copy)
	})
}
