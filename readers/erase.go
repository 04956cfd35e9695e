//go:build cgo

package readers

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

// erase runs an ERASE. The store looks for the rows, since no query could see them all, and has DuckDB test them.
func (e *engine) erase(ctx context.Context, s plan.Statement, erase statement.Erase) (messages.Receipt, error) {
	if s.Erase == nil {
		return messages.Receipt{}, errSnapshotWrite
	}
	return s.Erase(ctx, plan.Erasure{
		Relation:  messages.Target{Name: erase.Relation},
		Condition: &eraseCondition{engine: e, statement: s, erase: erase},
		Cascade:   erase.Cascade,
		Only:      erase.Only,
	})
}

// DropErased implements [plan.Copier]. DuckDB removes a spill file only once nothing in it is in use, so while there
// is one, every copy goes that no query holds.
func (e *engine) DropErased(state *journal.State) (gone func() bool) {
	db := e.running()
	if db == nil {
		return func() bool { return true }
	}
	db.copies.EvictOutdated(state)
	spilled := e.spillFiles()
	isOld := func(file fs.FileInfo) bool {
		return slices.ContainsFunc(spilled, func(old fs.FileInfo) bool { return os.SameFile(file, old) })
	}
	return func() bool {
		if len(spilled) == 0 {
			return true
		}
		db.copies.EvictUnused()
		return !slices.ContainsFunc(e.spillFiles(), isOld)
	}
}

// spillFiles returns those that have any data. DuckDB keeps an empty one for as long as it runs.
func (e *engine) spillFiles() (files []fs.FileInfo) {
	entries, _ := os.ReadDir(e.options.SpillDir) // there may be no such folder
	for _, entry := range entries {
		if file, err := entry.Info(); err == nil && file.Size() > 0 {
			files = append(files, file)
		}
	}
	return files
}

// eraseCondition is the [plan.Condition] of an ERASE.
type eraseCondition struct {
	engine    *engine
	statement plan.Statement
	erase     statement.Erase
}

func (c *eraseCondition) Names(column string) bool { return c.erase.Names(column) }

func (c *eraseCondition) Bind(ctx context.Context, state *journal.State, r *journal.Relation) (plan.Test, error) {
	s := c.statement
	s.State = state
	s.Text = fmt.Sprintf("SELECT %s FROM %s AS %s WHERE (%s)",
		messages.SeqColumn, messages.QuoteName(r.Name), messages.QuoteName(c.erase.Relation), c.erase.Where)
	selector, err := c.selector(ctx, s, r)
	confirm := func(ctx context.Context, rows *messages.Batch) ([]uint64, error) {
		seqs, err := c.matching(ctx, s, &given{clause: "ERASE", relation: r, rows: rows})
		return seqs, c.withoutValues(err)
	}
	return plan.Test{Selector: selector, Confirm: confirm}, c.withoutValues(err)
}

// selector checks the query, and returns what its simple terms select.
func (c *eraseCondition) selector(ctx context.Context, s plan.Statement, r *journal.Relation) (*read.Selector, error) {
	session, err := c.engine.newSession(s)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	var selector *read.Selector
	resolve := func(ctx context.Context, reference rewrite.Reference) (rewrite.Source, error) {
		if selector != nil {
			return rewrite.Source{}, messages.ErrInvalid.Errorf("ERASE cannot have a subquery that reads a relation")
		}
		demand, err := session.demandOf(ctx, r, sqlcolumns.All(r), reference)
		if err != nil {
			return rewrite.Source{}, err
		}
		selector = demand.selector
		return sqlcolumns.WithoutRows(s.State, r, reference)
	}
	session.query, err = views(s).New(ctx, session, resolve, s.Text, statement.Range{End: len(s.Text)}, s.Params)
	if err == nil {
		_, err = session.columns(ctx, s.Params)
	}
	return selector, err
}

func (c *eraseCondition) matching(ctx context.Context, s plan.Statement, rows *given) ([]uint64, error) {
	session, err := c.engine.prepareOver(ctx, s, rows)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	text, err := session.query.SQL(ctx)
	if err != nil {
		return nil, err
	}
	matched, err := session.All(ctx, text, s.Params)
	seqs := make([]uint64, matched.Len())
	for i := range seqs {
		seqs[i] = binary.LittleEndian.Uint64(matched.Cell(i, 0))
	}
	return seqs, err
}

// valueless matches the errors that are known to quote no value.
var valueless = regexp.MustCompile(
	`^(the statement has|no value was given for the parameter|ERASE cannot have|WHERE clause cannot contain) `)

// withoutValues returns an error of the condition, or one that says less if it might quote a value. Errors get logged.
func (c *eraseCondition) withoutValues(err error) error {
	coded, ok := errors.AsType[*messages.Error](rewrite.Restate(err))
	if !ok || coded.Code != messages.ErrInvalid {
		return err
	}
	if valueless.MatchString(coded.Message) {
		return coded
	}
	unknown := unknownColumn.FindStringSubmatch(coded.Message)
	if unknown == nil {
		return messages.ErrInvalid.Errorf("it is not valid, or fails on a row. The reason might quote a value, " +
			"so it is not given: a SELECT with the same condition says more")
	}
	named, _ := c.statement.State.Lookup(messages.Target{Name: c.erase.Relation})
	if named != nil && named.Schema().Index(unknown[2]) >= 0 { // any other name may be a value without its quotes
		return messages.ErrInvalid.Errorf("there is no column %q", unknown[2])
	}
	return messages.ErrInvalid.Errorf("there is no column with one of the names in it: text needs single quotes")
}
