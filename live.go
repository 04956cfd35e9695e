package leat

import (
	"context"
	"iter"

	"github.com/leatdb/leat/messages"
)

// Live follows a STREAM SELECT: its schema, its result at one moment as inserts,
// [CaughtUp], and then each change to that result. Folding the changes up to any cursor
// gives the plain SELECT at that point. After [Reset], forget the result: it comes afresh.
//
// To resume, put [After] among the parameters. Otherwise it behaves as [DB.Subscribe] does.
func (db *DB) Live(ctx context.Context, sql string, params ...any) iter.Seq2[messages.Commit, error] {
	request := &messages.Live{SQL: sql}
	var options []ScanOption
	for _, param := range params {
		if option, ok := param.(ScanOption); ok {
			options = append(options, option)
		} else {
			request.Params = append(request.Params, param)
		}
	}
	reading, refusal := readingOf(options)
	if refusal != nil {
		return refusedSteps(refusal)
	}
	request.After = reading.From.After
	if len(options) > 1 || len(options) == 1 && request.After == "" {
		return refusedSteps(ErrInvalid.Errorf("the only option of a live query is After: the rest goes in its SQL"))
	}
	return db.steps(ctx, request)
}

// Watch is [DB.Live] with the rows as values of T, and no step for the schema.
func Watch[T any](ctx context.Context, db *DB, sql string, params ...any) iter.Seq2[Commit[T], error] {
	return decodeSteps[T](db.Live(ctx, sql, params...))
}
