//go:build cgo

package readers

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// write runs an INSERT, an UPDATE or a DELETE.
func (e *engine) write(
	ctx context.Context, s plan.Statement, parsed statement.Statement, tail statement.Tail,
) (result plan.Result, err error) {
	if s.Write == nil {
		return result, errSnapshotWrite
	}
	if tail.Start == 0 {
		result.Receipt, err = e.change(ctx, s, parsed, nil)
		return result, err
	}

	// The clauses of the tail are queries of their own, each with its share of the parameters.
	update := cmp.Or(tail.Conflict, new(statement.Conflict)).Update
	values := cmp.Or(tail.Returning, new(statement.Returning)).Range
	parts, err := statement.Parts(s.Text, s.Params, statement.Range{End: tail.Start}, update, values)
	if err != nil {
		return result, err
	}
	whole := s
	s.Text, s.Params = parts[0].Text, parts[0].Params
	if parsed, err = statement.Parse(s.Text); err != nil {
		return result, err
	}
	var on *onConflict
	if tail.Conflict != nil {
		on = &onConflict{columns: tail.Conflict.Columns, update: parts[1]}
	}
	if tail.Returning == nil {
		result.Receipt, err = e.change(ctx, s, parsed, on)
		return result, err
	}

	r, err := e.newReturning(ctx, whole, parsed, tail.Returning, parts[2])
	if err != nil {
		return result, err
	}
	if result.Receipt, err = e.change(ctx, r.tryFirst(s), parsed, on); err != nil {
		return result, err
	}
	result.Rows, err = r.rows(ctx, result.Receipt)
	return result, err
}

// change runs a write that has no tail.
func (e *engine) change(
	ctx context.Context, s plan.Statement, parsed statement.Statement, on *onConflict,
) (messages.Receipt, error) {
	if insert, ok := parsed.(statement.Insert); ok {
		return e.insert(ctx, s, insert, on)
	}
	revise := parsed.(statement.Revise)
	if revise.Truncates {
		return e.truncate(ctx, s, revise)
	}
	return e.revise(ctx, s, revise)
}

// truncate deletes all of a table's rows, or trims all of a stream's.
func (e *engine) truncate(ctx context.Context, s plan.Statement, all statement.Revise) (messages.Receipt, error) {
	relation, err := insertTarget(s.State, messages.Target{Name: all.Table})
	switch {
	case err != nil:
	case relation.Kind == messages.Table:
		return e.revise(ctx, s, all)
	case relation.Kind != messages.Stream:
		err = messages.ErrInvalid.Errorf("only a table or a stream takes TRUNCATE, and %q is %s",
			relation.Name, withArticle(relation.Kind))
	case s.Within != nil:
		err = messages.ErrUnsupported.Errorf("a transaction cannot TRUNCATE a stream: run that outside it")
	default:
		target := messages.Target{Name: relation.Name, Generation: relation.Generation()}
		_, err = ask(ctx, s, &messages.Alter{Relation: target, Change: messages.Trim{Before: relation.Head() + 1}})
	}
	return messages.Receipt{}, err
}
