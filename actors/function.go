package actors

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

var errUnattached = errors.New("this program cannot run it: " +
	"one that is a Go function must be declared each time the store is opened, and one in SQL needs cgo")

// functionError is a failure of a user's function, which stalls its transform whatever its code.
type functionError struct{ error }

func (e functionError) Unwrap() error { return e.error }

// functionPlan is the [Plan] of a transform that is a Go function.
type functionPlan struct {
	function func(messages.Commit) (messages.Rows, error)
	shape    Shape
	target   func() *journal.Relation
	existing *read.Scan // a table's rows at the start
}

func (s *Store) functionPlan(own, source *journal.Relation, start uint64) (Plan, error) {
	s.crew.mu.Lock()
	post := s.crew.posts[own.Generation()]
	function, columns, bound := post.function, post.columns, post.bound
	s.crew.mu.Unlock()
	if function == nil {
		return nil, errUnattached
	}
	for _, c := range source.ColumnsAt(bound) {
		takes := func(name string) bool { return messages.FoldName(name) == messages.FoldName(c.Name) }
		if c.Dropped() && slices.ContainsFunc(columns, takes) {
			return nil, source.ErrLost(c.Name)
		}
	}
	p := &functionPlan{function: function}
	p.target = func() *journal.Relation {
		state := s.journal.State()
		if state.Relation(own.Generation()) == nil { // so that a dropped transform's function is given nothing more
			return nil
		}
		return state.Relation(own.Derived.Target)
	}
	p.shape.Feed = &Feed{Columns: columns, History: true, Resumes: true}
	var err error
	p.existing, err = read.NewScan(source, read.ScanSpec{Columns: columns, Through: start})
	return p, err
}

func (p *functionPlan) Shape() Shape { return p.shape }

func (p *functionPlan) Next(ctx context.Context) (messages.Commit, bool, error) {
	rows, err := p.existing.Next()
	if rows.Len() == 0 {
		return messages.Commit{}, rows != nil, err
	}
	output, err := p.Apply(ctx, &messages.Commit{Schema: rows.Schema(), Rows: rows})
	return output, true, err
}

func (p *functionPlan) Apply(_ context.Context, source *messages.Commit) (output messages.Commit, err error) {
	target := p.target()
	if target == nil {
		return output, catalog.ErrDropped("")
	}
	err = contain(func() error {
		rows, err := p.function(*source)
		if err == nil && rows != nil {
			output.Rows, err = messages.Encode(target.Schema(), messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}, rows)
		}
		return err
	})
	if err != nil {
		err = functionError{err}
	}
	return output, err
}

var errExited = errors.New("the function ended its goroutine, as runtime.Goexit and a test's Fatal do")

// contain runs a user's code and waits for it. The code has a goroutine of its own because
// runtime.Goexit cannot be recovered from, and would stop the caller's mailbox for good.
func contain(code func() error) error {
	done := make(chan error, 1)
	go func() {
		err := errExited
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the function panicked: %v", cause)
			}
			done <- err
		}()
		err = code()
	}()
	return <-done
}

func (*functionPlan) Refresh(context.Context, *journal.State) (messages.Commit, error) {
	return messages.Commit{}, errors.ErrUnsupported
}

func (*functionPlan) Close() {}

// undeclared reports whether a derived relation is a transform that waits for its Go function.
func (w *crew) undeclared(r *journal.Relation) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.posts[r.Generation()]
	return r.Kind == messages.Transform && r.Derived.SQL == "" && (p == nil || p.function == nil)
}

// describe adds to a description which transforms wait for their functions.
func (w *crew) describe(state *journal.State, r *journal.Relation) messages.Relation {
	described := state.Describe(r)
	note := func(d *messages.Derived) {
		if d == nil || d.Stalled != "" {
			return
		}
		if own, _ := state.Lookup(messages.Target{Name: d.Name}); own != nil && w.undeclared(own) {
			d.Stalled = "its Go function has not been declared since the store was opened"
		}
	}
	note(described.Derived)
	for i := range described.Dependents {
		note(&described.Dependents[i])
	}
	return described
}
