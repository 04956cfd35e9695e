package actors

import (
	"errors"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// A plan that follows a feed evaluates its expressions on more rows than the plain query does:
// on those that a later commit replaces, and on those of groups that HAVING leaves out. So its
// failure ends a live query, or stalls a view, only once the plain query has failed too.

// planFailure is an error of a plan with a feed, which the plain query may not have.
type planFailure struct {
	cause   error
	atStart bool // it was in the first result, so the same plan would fail again
}

// startOver returns the error with which to go on after a plan's own.
func (a *live) startOver(err error, atStart bool) error {
	if feed := a.shape.Feed; feed == nil || feed.History || !errors.Is(err, messages.ErrInvalid) {
		return err
	}
	a.failed = &planFailure{cause: err, atStart: atStart}
	return errReset
}

// newPlan plans the query. After a failure it first runs the plain query, so that a consumer is
// not told to forget its result only to get an error.
func (a *live) newPlan(state *journal.State) (Plan, error) {
	statement := Statement{Text: a.request.SQL, Bound: a.binding, Params: a.request.Params, View: state}
	if failed := a.failed; failed != nil {
		a.failed = nil
		err := a.runPlain(statement)
		// The first commit that failed says more than a later state, or than a result too large to run.
		if errors.Is(err, messages.ErrTooLarge) || errors.Is(err, messages.ErrInvalid) && !failed.atStart {
			err = failed.cause
		}
		if err != nil {
			return nil, runFailure{err}
		}
		statement.Recompute = failed.atStart
	}
	return a.store.Planner.Plan(a.ctx, statement)
}

// runFailure is an error in running a query, as opposed to one in planning it.
type runFailure struct{ error }

func (e runFailure) Unwrap() error { return e.error }

func (a *live) runPlain(statement Statement) error {
	statement.Recompute = true
	plan, err := a.store.Planner.Plan(a.ctx, statement)
	if err != nil {
		return err
	}
	defer plan.Close()
	_, _, err = plan.Next(a.ctx)
	return err
}

// startOver has a view whose plan has failed built afresh: first by that plan, and if that fails
// too by the plain query. It reports false if the failure is final.
func (m *maintainer) startOver(err error) bool {
	p := m.pass
	if p == nil || p.submitted || p.own.Kind != messages.View {
		return false
	}
	if m.follower.shape.Feed == nil || m.recompute || !errors.Is(err, messages.ErrInvalid) {
		return false
	}
	m.store.reached("view starts over after a failure")
	m.astray, m.recompute, m.pass = true, p.afresh, nil
	p.discard()
	m.unplan()
	return true
}
