package leat

import (
	"context"

	"github.com/leatdb/leat/readers/statement"
)

// Session runs SQL statements one after another, for one goroutine at a time. Each is a commit of its own, except
// between BEGIN and COMMIT or ROLLBACK. Close it, which rolls back a transaction that is still open.
type Session struct {
	db *DB
	tx *Tx // nil outside a transaction
}

// Session returns one that has no transaction yet.
func (db *DB) Session() *Session { return &Session{db: db} }

// InTransaction reports whether it has run a BEGIN that has not been ended.
func (s *Session) InTransaction() bool { return s.tx != nil }

// Query runs one statement, as [DB.Query] does. A COMMIT ends the transaction even if it fails.
func (s *Session) Query(ctx context.Context, sql string, params ...any) (*Rows, error) {
	control := statement.ControlOf(sql)
	switch {
	case control == "" && s.tx == nil:
		return s.db.Query(ctx, sql, params...)
	case control == "":
		return s.tx.Query(ctx, sql, params...)
	}
	if err := control.Check(s.tx != nil, len(params)); err != nil {
		return nil, err
	}
	done, err := new(Rows), ctx.Err()
	switch {
	case control == statement.Rollback:
		s.Close()
		return done, nil
	case control == statement.Commit:
		defer s.Close()
		done.receipt, err = s.tx.Commit(ctx)
	case err == nil:
		s.tx, err = s.db.Begin(context.WithoutCancel(ctx)) // it outlasts this statement
	}
	if err != nil {
		return nil, err
	}
	return done, nil
}

// Close rolls back the open transaction, if there is one.
func (s *Session) Close() {
	if s.tx != nil {
		s.tx.Rollback()
		s.tx = nil
	}
}

// Exec runs SQL statements in order, stops at the first that fails, and returns the receipt of the last. Each is its
// own commit, except between BEGIN and COMMIT. A transaction that is left open is rolled back, and is an error.
// Parameters need a single statement.
func (db *DB) Exec(ctx context.Context, sql string, params ...any) (Receipt, error) {
	session := db.Session()
	defer session.Close()
	receipt, err := execScript(ctx, session, sql, params)
	if err == nil && session.InTransaction() {
		return Receipt{}, statement.ErrLeftOpen
	}
	return receipt, err
}

func execScript(ctx context.Context, on Querier, sql string, params []any) (Receipt, error) {
	statements, err := statement.Ranges(sql)
	if err != nil {
		return Receipt{}, err
	}
	if len(params) > 0 && len(statements) != 1 {
		return Receipt{}, ErrInvalid.Errorf("parameters need exactly one statement, and there are %d", len(statements))
	}
	var receipt Receipt
	for _, span := range statements {
		if receipt, err = exec(ctx, on, sql[span.Start:span.End], params); err != nil {
			_, err = statement.Relocate(err, sql, span.Start)
			return Receipt{}, err
		}
	}
	return receipt, nil
}

func exec(ctx context.Context, on Querier, sql string, params []any) (Receipt, error) {
	rows, err := on.Query(ctx, sql, params...)
	if err != nil {
		return Receipt{}, err
	}
	for _, err := range rows.Batches() {
		if err != nil {
			return Receipt{}, err
		}
	}
	return rows.Receipt(), nil
}
