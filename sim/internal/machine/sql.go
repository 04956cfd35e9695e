package machine

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/messages"
)

// processSQL is one process's SQL. Its statements wait through the scheduler. It knows which results and plans
// are open, because DuckDB's memory would outlast a simulated crash.
type processSQL struct {
	plan.SQL
	tasks tasks
	open  []*opened
}

// opened is a result or a plan.
type opened struct {
	owner *processSQL
	close func()
}

// planningSQL is a processSQL that is a [plan.Planner] too.
type planningSQL struct {
	*processSQL
	planner plan.Planner
}

// startSQL returns SQL for the current process, or nil if the machine has none.
func (m *Machine) startSQL() plan.SQL {
	if m.NewSQL == nil {
		return nil
	}
	s := &processSQL{SQL: m.NewSQL(), tasks: tasks{m, m.process}}
	m.AfterCrash(func() {
		for len(s.open) > 0 {
			s.open[0].Close()
		}
		if err := s.Close(); err != nil {
			m.Fail(err)
		}
	})
	if planner, ok := s.SQL.(plan.Planner); ok {
		return planningSQL{s, planner}
	}
	return s
}

func (s *processSQL) track(closeIt func()) *opened {
	o := &opened{owner: s, close: closeIt}
	s.open = append(s.open, o)
	return o
}

func (o *opened) Close() {
	if i := slices.Index(o.owner.open, o); i >= 0 {
		o.owner.open = slices.Delete(o.owner.open, i, i+1)
		o.close()
	}
}

func (s *processSQL) Run(ctx context.Context, statement plan.Statement) (plan.Result, error) {
	result, err := s.SQL.Run(task.With(ctx, s.tasks), statement)
	if err == nil && result.Rows != nil {
		result.Rows = trackedRows{result.Rows, s.track(result.Rows.Close)}
	}
	return result, err
}

func (s planningSQL) Plan(ctx context.Context, statement plan.Statement) (plan.Plan, error) {
	planned, err := s.planner.Plan(task.With(ctx, s.tasks), statement)
	if err != nil {
		return nil, err
	}
	if stateful, ok := planned.(plan.Stateful); ok {
		return trackedStateful{stateful, s.track(planned.Close)}, nil
	}
	return trackedPlan{planned, s.track(planned.Close)}, nil
}

func (s planningSQL) PrepareCheck(ctx context.Context, text string, columns *messages.Schema) (plan.Check, error) {
	checker, ok := s.SQL.(plan.Checker)
	if !ok {
		return nil, plan.ErrNoSQL
	}
	return checker.PrepareCheck(task.With(ctx, s.tasks), text, columns)
}

func (s planningSQL) Bind(ctx context.Context, statement plan.Statement) (plan.Shape, error) {
	binder, ok := s.planner.(plan.Binder)
	if !ok {
		return plan.Shape{}, plan.ErrNoSQL
	}
	return binder.Bind(task.With(ctx, s.tasks), statement)
}

type trackedRows struct {
	plan.Source
	opened *opened
}

func (t trackedRows) Close() { t.opened.Close() }

type trackedPlan struct {
	plan.Plan
	opened *opened
}

func (t trackedPlan) Close() { t.opened.Close() }

type trackedStateful struct {
	plan.Stateful
	opened *opened
}

func (t trackedStateful) Close() { t.opened.Close() }
