package derive

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

var errCannotRun = errors.New("this program cannot run it: " +
	"one that is a Go function must be declared each time the store is opened, and one in SQL needs cgo")

// functionError is a failure of a user's function, which stalls its transform whatever its code.
type functionError struct{ error }

func (e functionError) Unwrap() error { return e.error }

// functionPlan is the [plan.Plan] of a transform that is a Go function.
type functionPlan struct {
	*function
	journal  run.Journal
	rowLimit int64
	own      *journal.Relation
	existing *read.Scan // a table's rows at the start
	// patience ends when the store is to close without waiting for the function.
	patience context.Context
}

// planFunction returns the plan of a transform whose first result, if it gives one, is as of a sequence number.
func (all *Maintainers) planFunction(own, source *journal.Relation, start uint64) (*plan.Driver, error) {
	f := all.functions.of(own.Generation())
	if f == nil {
		return nil, errCannotRun
	}
	for _, c := range source.ColumnsAt(f.bound) {
		takes := func(name string) bool { return messages.FoldName(name) == messages.FoldName(c.Name) }
		if c.Dropped() && slices.ContainsFunc(f.columns, takes) {
			return nil, source.ErrLost(c.Name)
		}
	}
	existing, err := read.NewScan(source.NamedAt(f.bound), read.ScanSpec{Columns: f.columns, Through: start})
	if err != nil {
		return nil, err
	}
	p := &functionPlan{
		function: f, journal: all.env.Journal, rowLimit: all.env.Limits.Row, own: own, existing: existing,
		patience: context.Background(),
	}
	if all.config.Functions != nil { // the node serves nobody until this store has closed
		p.patience = all.ctx
	}
	return plan.Drive(p, f.bound), nil
}

func (p *functionPlan) Shape() plan.Shape {
	return plan.Shape{Feed: &plan.Feed{Columns: p.columns, History: true, Resumes: true}}
}

func (p *functionPlan) Next(ctx context.Context) (messages.Commit, bool, error) {
	page, err := p.existing.Next()
	if page.Len() == 0 {
		return messages.Commit{}, page != nil, err
	}
	output, err := p.Apply(ctx, &messages.Commit{Schema: page.Schema(), Rows: page})
	return output, true, err
}

func (p *functionPlan) Apply(_ context.Context, source *messages.Commit) (output messages.Commit, err error) {
	state := p.journal.State()
	target := state.Relation(p.own.Derived.Target)
	if target == nil || state.Relation(p.own.Generation()) == nil { // a dropped transform is given nothing more
		return output, catalog.ErrDropped("")
	}
	output.Rows, err = p.contain(func() (*messages.Batch, error) {
		given, err := p.apply(*source)
		if err != nil || given == nil {
			return nil, err
		}
		return commit.EncodeOutput(target.NamedAt(p.targetBound), given, p.rowLimit)
	})
	return output, err
}

func (*functionPlan) Refresh(context.Context, *journal.State) (messages.Commit, error) {
	return messages.Commit{}, errors.ErrUnsupported
}

func (*functionPlan) Close() {}

var errExited = errors.New("the function ended its goroutine, as runtime.Goexit and a test's Fatal do")

// contain runs a user's code and waits for it. The code has a goroutine of its own because
// runtime.Goexit cannot be recovered from, and would stop the caller's mailbox for good.
func (p *functionPlan) contain(code func() (*messages.Batch, error)) (*messages.Batch, error) {
	if p.patience.Err() != nil {
		return nil, run.ErrClosed()
	}
	select {
	case p.turn <- struct{}{}:
	case <-p.patience.Done():
		return nil, run.ErrClosed()
	}
	var rows *messages.Batch
	done := make(chan error, 1)
	go func() {
		err := errExited
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the function panicked: %v", cause)
			}
			<-p.turn
			done <- err
		}()
		rows, err = code()
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, functionError{err}
		}
		return rows, nil
	case <-p.patience.Done():
		return nil, run.ErrClosed()
	}
}
