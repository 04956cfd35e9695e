//go:build cgo

package readers

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/readers/internal/planner"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// createFromQuery returns the statement that makes a view or a transform over its sources as they are now.
func (e *engine) createFromQuery(ctx context.Context, s plan.Statement, r *journal.Relation) (string, error) {
	if r.Derived.SQL == "" {
		return "", errNoStatement(r, "a program gave it a function")
	}
	text := "CREATE " + named(r.Kind, r.Name)
	gives := r.Derived.Columns
	var outputs []string
	switch own := sqlcolumns.Own(r); {
	case r.Kind == messages.View:
		gives = own
		if r.KeepsTrimmed() {
			text += " WITH (keep_trimmed = true)"
		}
	case r.Kind == messages.Transform:
		target := s.State.Relation(r.Derived.Target)
		text += " INTO " + messages.QuoteName(target.Name)
		current, err := currentNames(target, r, gives)
		if err != nil {
			return "", err
		}
		if !slices.Equal(current, gives) {
			gives, outputs = current, current
		}
	case !slices.Equal(own, gives):
		text += " " + nameList(own...)
	}
	query, err := e.currentQuery(ctx, s, r, outputs, gives)
	if errors.Is(err, rewrite.ErrNoSpelling) {
		return "", errNoStatement(r, err.Error()+", and was written as "+statement.Embeddable(r.Derived.SQL))
	}
	return text + " AS " + query, err
}

// currentNames returns what a transform's target now calls the columns that the transform gives.
func currentNames(target, transform *journal.Relation, gives []string) ([]string, error) {
	current := slices.Clone(gives)
	for _, c := range target.ColumnsAt(transform.TargetBound()) {
		i := slices.IndexFunc(gives, func(name string) bool { return codec.SameName(name, c.Name) })
		switch {
		case i >= 0 && c.Dropped():
			return nil, target.ErrLost(c.Name)
		case i >= 0 && c.Current != c.Name:
			current[i] = c.Current
		}
	}
	return current, nil
}

// currentQuery returns a stored query as it was written or, if that would now mean something else, in other names.
// It must then still give the columns that it did, which it cannot if it has lost one that it needs.
func (e *engine) currentQuery(
	ctx context.Context, s plan.Statement, r *journal.Relation, outputs, gives []string,
) (string, error) {
	session, err := e.newSession(s)
	if err != nil {
		return "", err
	}
	defer session.Close()
	renamed, err := planner.Renamed(ctx, session, s.State, r, outputs)
	if err != nil || renamed == "" {
		return statement.Embeddable(r.Derived.SQL), err
	}
	columns, err := session.columnsOfView(ctx, views(s), renamed)
	if err != nil && !errors.Is(err, messages.ErrInvalid) {
		return "", err
	}
	if !slices.EqualFunc(columns, gives, func(c messages.Column, name string) bool { return c.Name == name }) {
		return "", rewrite.ErrNoSpelling
	}
	return renamed, nil
}
