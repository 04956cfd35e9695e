package commit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// This file turns a scheduled write into a row of leat_timers, and that row back into the write. Package timers says
// when.

// checkSchedule returns why a write cannot be scheduled as its terms ask.
func checkSchedule(relation *journal.Relation, terms *messages.Terms) error {
	switch {
	case terms.At.IsZero() && terms.Timer != "":
		return messages.ErrInvalid.Errorf("the timer %.300q has no time at which it is due", terms.Timer)
	case terms.At.IsZero():
		return nil
	case relation.Generation() == catalog.TimersGeneration:
		return messages.ErrInvalid.Errorf("a write to %s cannot be scheduled", messages.Timers)
	case len(terms.Timer) > maxTimerName:
		return messages.ErrTooLarge.Errorf(
			"the timer's name has %d bytes, and the limit is %d", len(terms.Timer), maxTimerName)
	}
	return nil
}

const maxTimerName = 4096

// appendLater stores a scheduled write.
func (s *Streams) appendLater(ctx context.Context, c *run.Call, r *messages.Append) error {
	t := s.NewTransaction(c)
	if err := t.Add(r); err != nil {
		return err
	}
	return t.admitAndSend(ctx)
}

func (t *Transaction) admitAndSend(ctx context.Context) error {
	err := t.Admit(ctx)
	if err == nil {
		t.Send()
	}
	return err
}

// schedule returns the write to leat_timers that stands for a write to a relation.
func (s *Streams) schedule(
	state *journal.State, relation *journal.Relation, w *write, terms messages.Terms,
) (*write, error) {
	if err := w.checkOwner(relation); err != nil {
		return nil, err
	}
	given := w.asked // it gets its defaults when it fires
	timer := catalog.Timer{
		Name:     terms.Timer,
		Relation: relation.Name,
		Due:      terms.At.Add(time.Microsecond - 1), // which its column rounds down, so that it is never early
		Terms: catalog.TimerTerms{
			Version: relation.Version().Number, Absent: rows.AbsentBitmap(given),
			Action: terms.Action, SkipExisting: terms.SkipExisting, IfSeq: w.conditions.head, Owner: terms.Owner,
		},
		Generation:  int64(relation.Generation()),
		EncodedRows: given.Bytes(),
	}
	if timer.Name == "" {
		timer.Name = fmt.Sprintf("%016x-%d", s.committer.storage.Epoch, s.unnamedTimers.Add(1))
	}
	for _, condition := range w.conditions.keys {
		stored := catalog.TimerKey{Key: []byte(condition.key), Seq: condition.want}
		timer.Terms.IfKeys = append(timer.Terms.IfKeys, stored)
	}
	timers := state.Relation(catalog.TimersGeneration)
	upsert, err := s.newWrite(w.call, timers, messages.Terms{Action: messages.UpsertRows})
	if err != nil {
		return nil, err
	}
	row, err := messages.Encode(upsert.version.Schema, s.env.Limits, messages.Structs([]catalog.Timer{timer}))
	if err != nil {
		refusal := messages.ErrInvalid.Wrap(err)
		return nil, refusal.Code.Errorf("the write cannot be kept as a row of %s, in its column %q: %s",
			messages.Timers, cmp.Or(refusal.Column, "encoded_rows"), refusal.Message)
	}
	return upsert, upsert.setRows(row)
}

// emptied returns the write with its producer's counter alone.
func (w *write) emptied() *write {
	w.conditions, w.skip = conditions{}, nil
	if none := w.given().Slice(0, 0); w.edit != nil {
		w.edit.rows = none
	} else {
		w.rows = none
	}
	return w
}

// Due is a timer as it was read.
type Due struct {
	catalog.Timer
	Seq uint64 // of its row
}

// Fire commits a timer's write, and deletes the timer with it. If the timer has been replaced or cancelled, the
// error is [table.ErrStale].
func (s *Streams) Fire(c *run.Call, due Due) error {
	t := s.NewTransaction(c)
	t.op.NotBefore = timeline.MomentOf(due.Due) // the clock has shown it, even if it has gone back since
	relation := t.state.Relation(uint64(due.Generation))
	if relation == nil {
		return catalog.ErrDropped(due.Relation)
	}
	w, err := s.scheduled(c, relation, due.Timer)
	if err != nil {
		return err
	}
	timers := t.state.Relation(catalog.TimersGeneration)
	removal, err := due.revision(timers, nil)
	if err != nil {
		return err
	}
	t.part(relation.Generation(), w)
	t.part(catalog.TimersGeneration, revising(c, timers, &removal))
	t.bytes = len(due.EncodedRows)
	return t.admitAndSend(context.Background())
}

// scheduled returns the write that a timer stands for.
func (s *Streams) scheduled(c *run.Call, relation *journal.Relation, timer catalog.Timer) (*write, error) {
	terms := timer.Terms
	w, err := s.newWrite(c, relation, messages.Terms{
		Action: terms.Action, SkipExisting: terms.SkipExisting, IfSeq: terms.IfSeq, Owner: terms.Owner,
	})
	if err != nil {
		return nil, err
	}
	for _, condition := range terms.IfKeys {
		w.conditions.keys = append(w.conditions.keys, keyCondition{key: string(condition.Key), want: condition.Seq})
	}
	w.version = relation.AsOf(terms.Version).Version().Input(terms.Action)
	given, err := rows.NewPartialBatch(w.version.Schema, timer.EncodedRows, terms.Absent)
	if err != nil {
		return nil, err
	}
	return w, w.setRows(given)
}

// GiveUp stores with a timer why its write was refused, so that it is not tried again.
func (s *Streams) GiveUp(c *run.Call, due Due, refusal error) error {
	due.Error = new(strings.ToValidUTF8(refusal.Error(), "\uFFFD"))
	return s.Amend(c, due)
}

// Amend replaces a timer's row. If the timer has been replaced or cancelled, the error is [table.ErrStale].
func (s *Streams) Amend(c *run.Call, due Due) error {
	timers := s.env.Journal.State().Relation(catalog.TimersGeneration)
	revision, err := due.revision(timers, &due.Timer)
	if err != nil {
		return err
	}
	return s.enqueue(catalog.TimersGeneration, revising(c, timers, &revision))
}

// revision returns the one that replaces the timer's row or, with nil, deletes it.
func (due Due) revision(timers *journal.Relation, with *catalog.Timer) (table.Revision, error) {
	key := messages.NewBuilder(timers.Version().Input(messages.DeleteRows).Schema, unlimited)
	err := key.AppendCells([]byte(due.Name))
	revision := table.Revision{Keys: []*messages.Batch{key.Batch()}, Seqs: []uint64{due.Seq}}
	if err != nil || with == nil {
		return revision, err
	}
	row, err := messages.Encode(timers.Schema(), unlimited, messages.Structs([]catalog.Timer{*with}))
	revision.Rows = []*messages.Batch{row}
	return revision, err
}
