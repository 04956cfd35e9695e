package work

import (
	"context"
	"fmt"
	"strings"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// This file moves a change to the parked stream, and back to a lane.

// park stores a lane's first change in the parked stream, in the transaction that marks it as done. It answers
// refusal, if that is set, afterwards.
func (d *dispatcher) park(l *lane, refusal *run.Call) error {
	b := d.backlog
	for retrying := l.Parked != 0; l.first() == nil; {
		if err := b.refill(l); err != nil {
			return err
		}
		if retrying || !l.behind() {
			break
		}
	}
	b.dropErased(l)
	if l.first() == nil || l.Attempts == 0 { // there is nothing left of it to park
		b.ready = append(b.ready, l)
		answer(refusal)
		return nil
	}
	d.env.Reach("change parked")
	row, err := parkedRow(l, b.parked.Schema(), d.env.Limits)
	if err != nil {
		return err
	}
	write := &messages.Append{Relation: messages.Target{Name: b.parked.Name}, Rows: row}
	// The worker's reason is left out, as it may quote the row.
	cause := fmt.Sprintf("the change %d of %q has used up its %d attempts",
		l.first().step.First, b.source.Name, l.Attempts)
	cure := CureParked(b.own.Name, b.parked.Name)
	c := d.env.NewInternalCall(call.OnLast(func(reply messages.Reply) {
		defer answer(refusal)
		err := call.Failure(context.Background(), reply)
		defer d.self.Send(parked{backlog: b, lane: l, err: err})
		if err == nil {
			d.env.LogProblem(run.Trouble{Kind: messages.ProblemParked, Generation: d.generation}, cause, cure)
		}
	}))
	c.Writer, c.NeverWaits = b.parked.Name, true
	c.Open(func() error {
		t := d.Streams.NewTransaction(c)
		if err := t.Add(write); err != nil {
			return err
		}
		if err := t.Admit(context.Background()); err != nil {
			return err
		}
		t.Unless(erasedSince(b.source, b.parked))
		t.Acknowledge(b.finishing(l))
		t.OnEnd(func(error) { d.leases.writing.Add(-1) })
		d.leases.writing.Add(1)
		t.Send()
		return nil
	})
	return nil
}

// CureParked says what to do about the changes that a subscription has parked in a stream.
func CureParked(subscription, stream string) string {
	return fmt.Sprintf("read the column error of %s, remove the cause, and run ALTER SUBSCRIPTION %s RETRY PARKED",
		messages.QuoteName(stream), messages.QuoteName(subscription))
}

// erasedSince returns the check that some relations have had no further erasure. One has the parked stream to itself,
// so it either finds a copy there, or is in the state by the time that the copy has its turn.
func erasedSince(relations ...*journal.Relation) func(*journal.State) error {
	return func(state *journal.State) error {
		for _, r := range relations {
			if now := state.Relation(r.Generation()); now != nil && now.Erased != r.Erased {
				return commit.ErrErasedFrom(r.Name)
			}
		}
		return nil
	}
}

func answer(c *run.Call) {
	if c != nil {
		c.Finish(&messages.Done{ID: c.ID})
	}
}

// parkedRow returns the row of the parked stream for a lane's first change.
func parkedRow(l *lane, schema *messages.Schema, limits messages.Limits) (row *messages.Batch, err error) {
	step := &l.first().step
	whole := catalog.ParkedChange{
		Seq: int64(step.First), Op: step.Op(0).String(), Row: step.Rows.AppendJSON(nil, 0),
		Attempts: int64(l.Attempts), Error: strings.ToValidUTF8(l.reason, "\uFFFD"),
	}
	if step.Old != nil {
		whole.Old = step.Old.AppendJSON(nil, 0)
	}
	withoutRows := whole
	withoutRows.Row, withoutRows.Old = nil, nil
	least := withoutRows
	least.Error = ""
	for _, candidate := range []catalog.ParkedChange{whole, withoutRows, least} { // the first that is within the limits
		if row, err = messages.Encode(schema, limits, messages.Structs([]catalog.ParkedChange{candidate})); err == nil {
			break
		}
	}
	return row, err
}

// takeRetry gives the next parked change that is to be retried to its lane, unless that is in the middle of another.
func (b *backlog) takeRetry() (err error) {
	through := b.own.Progress().Shared.RetryThrough
	for b.nextRetry == nil {
		b.retried = max(b.retried, min(b.parked.First()-1, through))
		if b.retried >= through || b.mustYield() {
			return nil
		}
		b.reads++
		if b.nextRetry, err = b.readParked(b.retried + 1); err != nil {
			return err
		}
		if b.nextRetry == nil {
			b.retried, b.changed = b.retried+1, true
		}
	}
	key := b.nextRetry.key()
	l := b.lanes[key]
	if l == nil && len(b.ready) == 0 && !b.full() {
		l = b.add(key, b.read+1)
	}
	if l == nil || l.Attempts > 0 || l.Parked != 0 {
		return nil
	}
	b.env.Reach("parked change retried")
	b.retried++
	b.opened++
	l.Parked, l.retry, b.nextRetry = b.retried, b.nextRetry, nil
	b.edit(l)
	return nil
}

// readParked returns the change that a row of the parked stream stands for, or nil if that cannot be had.
func (b *backlog) readParked(seq uint64) (*change, error) {
	row, err := readOne(b.parked, new(read.Selector), seq)
	if row == nil {
		return nil, err
	}
	decoded, err := messages.Decode[catalog.ParkedChange](row.step.Rows)
	if err != nil {
		return nil, err
	}
	if original, err := readOne(b.source, b.selector, uint64(decoded[0].Seq)); original != nil || err != nil {
		return original, err
	}
	rebuilt, err := rebuild(decoded[0], b.source.VersionOf(uint64(decoded[0].Seq)), b.env.Limits)
	if err != nil {
		b.env.Logger.Warn("leat: a parked change is gone from its relation, and cannot be retried from its copy",
			"stream", b.parked.Name, "row", seq, "error", run.WithoutValues(err))
		return nil, nil
	}
	rebuilt.step.Time = row.step.Time
	return rebuilt, nil
}

// rebuild returns a change that has been trimmed from its copy, with the columns of a version.
func rebuild(p catalog.ParkedChange, v *catalog.Version, limits messages.Limits) (_ *change, err error) {
	step := messages.Commit{Schema: v.Schema, First: uint64(p.Seq), Last: uint64(p.Seq)}
	if step.Rows, err = catalog.ParkedRow(p.Row, v, limits); err != nil {
		return nil, err
	}
	switch p.Op {
	case messages.Update.String():
		step.Ops = []messages.Op{messages.Update}
		step.Old, err = catalog.ParkedRow(p.Old, v, limits)
	case messages.Delete.String():
		step.Ops = []messages.Op{messages.Delete}
	}
	return &change{version: v, step: step}, err
}
