package actors

import (
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/derive"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

func (s *Store) alter(c *run.Call, r *messages.Alter) error {
	relation, err := s.streams.Alterable(r.Relation)
	if err != nil {
		return err
	}
	change := r.Change
	switch to := change.(type) {
	case messages.MigrateTo: // checked now, which also copies it
		to.Definition.Name, to.Drop = relation.Name, slices.Clone(to.Drop)
		if to.Definition, err = to.Definition.Checked(); err != nil {
			return err
		}
		to.Rename = slices.Clone(to.Rename)
		change = to
	case messages.WidenColumn:
		if err := codec.Validate(to.Type); err != nil {
			return err
		}
		to.Type = codec.Clone(to.Type)
		change = to
	case messages.RenameTo:
		return s.streams.Rename(c, r.Relation, to)
	case messages.ResetTo:
		return s.reset(c, relation, to.Seq)
	case messages.RetryParked:
		return s.retryParked(c, relation)
	case messages.Resume:
		if slices.Contains(s.journal.State().Maintained(), relation.Generation()) {
			return s.maintainers.Resume(c, relation)
		}
	}
	c.Retry(journal.ErrOutdated, func(attempt *run.Call) error {
		return s.alterAfterDependents(attempt, relation, change)
	})
	return nil
}

// alterAfterDependents first has running maintainers take in what a trim or a migration would take from them.
func (s *Store) alterAfterDependents(c *run.Call, relation *journal.Relation, change messages.Alteration) error {
	state := s.journal.State()
	maintained := func(dependent *journal.Relation) bool { return dependent.Derived.Target != 0 }
	if !slices.ContainsFunc(state.Dependents(relation.Generation()), maintained) {
		return s.streams.Alter(c, relation, change, state.LastGeneration())
	}
	return s.maintainers.AfterCut(c, derive.Following(relation.Generation()), func() error {
		covered := c.State.Relation(relation.Generation())
		if trim, ok := change.(messages.Trim); ok && covered != nil && trim.Before > covered.Head()+1 {
			_, err := covered.Alteration(trim) // it would take rows that they have not covered
			return err
		}
		return s.streams.Alter(c, relation, change, state.LastGeneration())
	})
}

// retention is what the sealer needs in order to apply it.
type retention struct{ store *Store }

func (r retention) Trim(relation *journal.Relation, trim messages.Trim) {
	target := messages.Target{Name: relation.Name, Generation: relation.Generation()}
	c := r.store.env.NewInternalCall(call.OnLast(func(messages.Reply) {})) // if it fails, the next timer tries again
	c.Open(func() error { return r.store.alter(c, &messages.Alter{Relation: target, Change: trim}) })
}
