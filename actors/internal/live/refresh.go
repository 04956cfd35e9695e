package live

import (
	"cmp"
	"errors"
	"time"

	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// refresh has a plan with no feed catch up with this moment.
func (q *query) refresh() error {
	state := q.now()
	if state == nil {
		return nil
	}
	defer state.Unpin()
	if err := cmp.Or(q.checkViews(state), checkExist(q.sources, state)); err != nil {
		return err
	}
	// The query has no result while one of its sources is behind the others, so it keeps the last.
	stalls := q.sourceStalls(state)
	if reason := cmp.Or(stalls...); reason != "" {
		q.send(q.stall.Update(reason, q.last)...)
		q.awaitChange(state, stalls, 0)
		return nil
	}
	if q.noResult {
		return deliver.ErrRestart
	}
	for i, source := range q.sources {
		q.sources[i] = state.Relation(source.Generation())
		// Planning again tells whether it needs a dropped column, and what types it has now.
		if since := source.Version().Since.Time; q.sources[i].DroppedSince(since) || q.sources[i].LoosenedSince(since) {
			return deliver.ErrRestart
		}
	}
	began := q.Env.Clock.Now()
	step, err := q.driver.Refresh(q.ctx, state)
	if err != nil {
		return err
	}
	q.prefix = prefixOf(q.driver.Shape, q.sources, q.views, q.binding)
	if step.Rows.Len() == 0 {
		step = messages.Commit{Marker: messages.Progress}
	}
	here := q.positionIn(state)
	step.Last, step.Time, step.Cursor = here.Last, here.Time, here.Cursor
	q.send(append([]messages.Commit{step}, q.stall.Update("", step)...)...)
	q.awaitChange(state, stalls, q.Env.Clock.Now().Sub(began))
	return nil
}

// awaitChange rests after some work, and asks to hear when a source is no longer as it is in a state.
func (q *query) awaitChange(state *journal.State, stalls []string, worked time.Duration) {
	q.rest(q.Env.Tuning.RestAfter(worked))
	q.watchSources(state, stalls)
	if q.watcher.Changed {
		q.self.Wake()
	}
}

func (q *query) watchSources(state *journal.State, stalls []string) {
	sources := make([]*journal.Relation, len(q.sources))
	for i, source := range q.sources {
		sources[i] = state.Relation(source.Generation()).Stored()
	}
	q.watcher.Watch(sources, stalls)
}

// sourceStalls returns, for each source, why it is behind at a cut's moment, or "".
func (q *query) sourceStalls(state *journal.State) []string {
	stalls := make([]string, len(q.sources))
	for i, source := range q.sources {
		stalls[i] = q.Views.StallOf(source.Generation())
		_, err := state.Find(source.Target())
		if stalls[i] == "" && errors.Is(err, messages.ErrStalled) { // it has resumed since
			stalls[i] = deliver.StallReason(err)
		}
	}
	return stalls
}
