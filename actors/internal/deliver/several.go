package deliver

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// CheckStart returns why a subscription with no name could not start where it asks to, without starting it.
func (s *Subscriptions) CheckStart(r *messages.Subscribe) (err error) {
	if state := s.env.Journal.State(); len(r.Also) > 0 || r.From.Current {
		_, _, err = s.newMerger(state, r, new(call.Resumed))
	} else {
		_, _, err = state.Start(r.Relation, r.From, s.env.Clock.Now())
	}
	return err
}

// subscribeSeveral serves a subscription to several relations, or one that starts with current rows.
func (s *Subscriptions) subscribeSeveral(c *run.Call, r *messages.Subscribe) error {
	if r.Name != "" {
		return messages.ErrInvalid.Errorf("a named subscription keeps a place among the changes of one relation, " +
			"so it can neither follow several nor start with current rows: keep the cursor yourself")
	}
	m, anchor, err := s.newMerger(s.env.Journal.State(), r, cmp.Or(c.Origin.Resumed, new(call.Resumed)))
	if err != nil {
		return err
	}
	if err := c.Track(); err != nil {
		return err
	}
	m.call = c
	var gauges []*gauge
	for _, source := range m.sources {
		gauges = append(gauges, &source.gauge)
	}
	c.Gauge.Store(gauges)
	if anchored := c.Origin.Anchored; anchored != nil {
		anchored(anchor)
	}
	var behavior run.Behavior = m
	if m.from.Current {
		behavior = &opener{merger: m}
	}
	s.env.Spawn("subscriber", func(self *run.Ref, _ bool) run.Behavior {
		m.self, m.watcher = self, s.routers.NewWatcher(self)
		return behavior
	})
	return nil
}

// newMerger checks a request, and binds its names. It reads no storage.
func (s *Subscriptions) newMerger(
	state *journal.State, r *messages.Subscribe, resumed *call.Resumed,
) (m *merger, anchor call.Anchor, err error) {
	all, err := findResumed(state, r, resumed)
	if err != nil {
		return nil, anchor, err
	}
	m = &merger{
		Subscriptions: s, from: r.From, resumed: resumed,
		caughtUp: resumed.CaughtUp, stall: KnownStall(resumed.Stalled),
	}
	if resumed.After != "" || r.From == (messages.Start{}) {
		m.from = messages.Start{After: cmp.Or(resumed.After, resumed.Head, all.HeadCursor())}
	}
	if resumed.Seen == 0 {
		if m.after, err = all.Start(m.from, s.env.Clock.Now()); err != nil {
			return nil, anchor, err
		}
	}
	if m.from.Current && !slices.ContainsFunc(all.Relations, (*journal.Relation).HasRows) {
		return nil, anchor, messages.ErrInvalid.Errorf(
			"the stream %q has no current rows, as a table or a view has: start at its beginning", r.Relation.Name)
	}

	anchor.Bound = cmp.Or(resumed.Bound, max(all.Head(), journal.BindingOf(all.Relations...)))
	m.sources, err = bindEach(all, r, anchor.Bound)
	if err != nil && m.from.After != "" {
		// It gets what it would have got had it been running since the cursor: see lastFitting.
		if earlier, refusal := bindEach(all, r, m.after); refusal == nil {
			m.sources, anchor.Bound, err = earlier, m.after, nil
		}
	}
	if err != nil {
		return nil, anchor, err
	}
	anchor.Generations, anchor.Head = m.generations(), all.HeadCursor()
	anchor.Version = m.sources[0].bound.version.Number
	return m, anchor, nil
}

// findResumed returns a request's relations, which must be those that it followed on any earlier connection.
func findResumed(state *journal.State, r *messages.Subscribe, resumed *call.Resumed) (*journal.Several, error) {
	targets := append([]messages.Target{r.Relation}, r.Also...)
	if resumed.Head == "" {
		return state.FindSeveral(targets)
	}
	if _, _, err := state.Resume(r.Relation, resumed.Head); errors.Is(err, messages.ErrDiverged) {
		return nil, err
	}
	all, err := state.FindSeveral(targets)
	if errors.Is(err, messages.ErrNotFound) {
		return nil, messages.ErrDropped.Errorf("one of the relations that were being followed was dropped")
	}
	if err != nil {
		return nil, err
	}
	_, err = all.Resume(resumed.Head)
	return all, err
}

// bindEach finds the columns that a request names, as each relation had them at a moment.
func bindEach(all *journal.Several, r *messages.Subscribe, at timeline.Moment) ([]*source, error) {
	var sources []*source
	targets := append([]messages.Target{r.Relation}, r.Also...)
	for i, relation := range all.Relations {
		bound, err := bind(relation.AsOf(relation.VersionAt(at).Number), r)
		if err != nil {
			return nil, err
		}
		s := &source{target: relation.Target(), bound: bound}
		if len(all.Relations) > 1 {
			s.label = relation.Spelling(targets[i].Name) // the same after a renaming
		}
		s.gauge.generation = relation.Generation()
		sources = append(sources, s)
	}
	return sources, nil
}
