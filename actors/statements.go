package actors

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// query has a reader run a SQL statement.
func (s *Store) query(c *run.Call, r *messages.Query) error {
	if s.SQL == nil {
		return plan.ErrNoSQL
	}
	state, err := s.reads.stateOf(c, r.Snapshot)
	if err != nil {
		return err
	}
	state = state.Narrowed(c.Origin.Scope)
	statement := plan.Statement{Text: r.SQL, Params: slices.Clone(r.Params), State: state}
	if t, within := c.Within.(*transaction); within {
		writer := &transactionWriter{store: s, statement: c, to: t}
		statement.Within, statement.Write, statement.Revise = t, writer.write, writer.revise
		statement.Create, statement.Written = writer.create, func() *journal.State { return state }
		statement.Defaults, statement.Erase = t.Defaults, writer.erase
	} else if r.Snapshot == 0 {
		writer := &statementWriter{store: s, statement: c, sql: r.SQL}
		statement.Write, statement.Revise = writer.write, writer.revise
		statement.Create, statement.Written = writer.create, writer.written
		statement.Defaults, statement.Erase = s.streams.Defaults(), writer.erase
	}
	return c.Read(func(ctx context.Context) (run.Output, error) {
		result, err := s.SQL.Run(ctx, statement)
		done := &messages.Done{ID: c.ID, Receipt: result.Receipt}
		return run.Output{Rows: result.Rows, Last: done, Wrote: result.Receipt.Last > 0}, err
	})
}

// statementWriter makes the changes of a statement, with its origin. Unlike [call.Ask] it waits for the true outcome
// even after ctx ends, so that closing the store answers a statement as it does an append.
type statementWriter struct {
	store     *Store
	statement *run.Call
	sql       string
}

// write is [plan.Statement.Write].
func (w *statementWriter) write(ctx context.Context, request messages.Request) (messages.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	replies := make(call.LastReply, 1)
	c := w.store.env.NewCall(0, w.statement.Origin, replies)
	w.store.serve(ctx, c, request)
	defer task.AfterFunc(ctx, c.Cancel)()
	reply := task.Wait(ctx, replies)
	return reply, call.Failure(ctx, reply)
}

// create is [plan.Statement.Create].
func (w *statementWriter) create(ctx context.Context, ingest *messages.Ingest) (messages.Reply, error) {
	if err := cmp.Or(ctx.Err(), w.statement.Origin.Allows(call.ReadWrite)); err != nil {
		return nil, err
	}
	replies := make(call.LastReply, 1)
	c := w.store.env.NewCall(0, w.statement.Origin, replies)
	c.Open(func() error { return w.store.streams.CreateWith(c, ingest) })
	defer task.AfterFunc(ctx, c.Cancel)()
	reply := task.Wait(ctx, replies)
	return reply, call.Failure(ctx, reply)
}

// erase is [plan.Statement.Erase].
func (w *statementWriter) erase(ctx context.Context, erasure plan.Erasure) (messages.Receipt, error) {
	if err := cmp.Or(ctx.Err(), w.statement.Origin.Allows(call.ReadWrite)); err != nil {
		return messages.Receipt{}, err
	}
	w.statement.State.Unpin() // or the erasure would wait for it
	w.statement.State = nil
	replies := make(call.LastReply, 1)
	c := w.store.env.NewCall(0, w.statement.Origin, replies)
	c.Open(func() error { return w.store.eraser.Erase(c, erasure) })
	defer task.AfterFunc(ctx, c.Cancel)()
	reply := task.Wait(ctx, replies)
	if err := call.Failure(ctx, reply); err != nil {
		return messages.Receipt{}, err
	}
	return reply.(*messages.Done).Receipt, nil
}

// written is [plan.Statement.Written].
func (w *statementWriter) written() *journal.State {
	w.statement.State.Unpin()
	w.statement.State = w.store.journal.Pin()
	return w.statement.State.Narrowed(w.statement.Origin.Scope)
}

// revise is [plan.Statement.Revise].
func (w *statementWriter) revise(
	ctx context.Context, of *journal.Relation, revision table.Revision,
) (messages.Receipt, *journal.State, error) {
	if err := cmp.Or(ctx.Err(), w.statement.Origin.AllowsRows()); err != nil {
		return messages.Receipt{}, nil, err
	}
	s, replies := w.store, make(call.LastReply, 1)
	c := s.env.NewCall(0, w.statement.Origin, replies)
	c.Open(func() error { return s.streams.Revise(c, of, revision) })
	reply := task.Wait(ctx, replies)
	if appended, ok := reply.(*messages.Appended); ok {
		return appended.Receipt, nil, nil
	}
	refusal := call.Failure(ctx, reply)
	if !errors.Is(refusal, table.ErrStale) {
		return messages.Receipt{}, nil, refusal
	}
	newer, err := s.maintainers.Await(ctx, s.maintainers.ReadBy(w.sql))
	if err != nil {
		return messages.Receipt{}, nil, err
	}
	w.statement.State.Unpin()
	w.statement.State = newer
	return messages.Receipt{}, newer.Narrowed(w.statement.Origin.Scope), refusal
}

// transactionWriter is statementWriter for a statement of an open transaction.
type transactionWriter struct {
	store     *Store
	statement *run.Call
	to        *transaction
}

// write is [plan.Statement.Write]. An INSERT's rows are all read before any is written, so it never reads its own.
func (w *transactionWriter) write(ctx context.Context, request messages.Request) (messages.Reply, error) {
	insert, ok := request.(*messages.Ingest)
	if !ok {
		return nil, errDefinesWithin
	}
	rows := &messages.Append{Relation: insert.Relation, Rows: allOf(insert.Source), Terms: insert.Terms}
	return w.ask(ctx, func(c *run.Call) error { return w.to.Append(c, rows) })
}

var errDefinesWithin = messages.ErrUnsupported.Errorf("a transaction cannot create, alter or drop: run that outside it")

// create is [plan.Statement.Create].
func (*transactionWriter) create(context.Context, *messages.Ingest) (messages.Reply, error) {
	return nil, errDefinesWithin
}

// erase is [plan.Statement.Erase].
func (*transactionWriter) erase(context.Context, plan.Erasure) (messages.Receipt, error) {
	return messages.Receipt{}, messages.ErrUnsupported.Errorf("a transaction cannot ERASE: run that outside it")
}

// allOf is the rows of a source.
type allOf iter.Seq2[messages.Rows, error]

func (source allOf) AppendTo(b *messages.Builder) error {
	for rows, err := range source {
		if err == nil {
			err = rows.AppendTo(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// revise is [plan.Statement.Revise].
func (w *transactionWriter) revise(
	ctx context.Context, of *journal.Relation, revision table.Revision,
) (messages.Receipt, *journal.State, error) {
	reply, err := w.ask(ctx, func(c *run.Call) error { return w.to.Revise(c, of, revision) })
	if err != nil {
		return messages.Receipt{}, nil, err
	}
	return reply.(*messages.Appended).Receipt, nil, nil
}

func (w *transactionWriter) ask(ctx context.Context, begin func(*run.Call) error) (messages.Reply, error) {
	if err := cmp.Or(ctx.Err(), w.statement.Origin.AllowsRows()); err != nil {
		return nil, err
	}
	replies := make(call.LastReply, 1)
	c := w.store.env.NewCall(0, w.statement.Origin, replies)
	c.Open(func() error { return begin(c) })
	reply := task.Wait(ctx, replies)
	return reply, call.Failure(ctx, reply)
}

// Revise starts a revision of a table as it was read, which is answered as an append is.
func (s *Store) Revise(of *journal.Relation, revision table.Revision, sink call.Sink) {
	c := s.env.NewCall(0, call.Local, sink)
	c.Open(func() error { return s.streams.Revise(c, of, revision) })
}
