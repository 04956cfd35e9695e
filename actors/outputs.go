package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// viewOutput goes straight to the committer, with its groups' states: a view has no other writer.
type viewOutput struct {
	store        *Store
	own, groups  *journal.Relation
	rows, states *journal.Editor
	stored       *journal.State // of the groups
	plan         Stateful       // or nil
	afresh       bool
	result       []*messages.Batch
	touched      []GroupKey
	bulks        []*journal.Bulk
}

func newViewOutput(s *Store, p *pass, now *journal.View, plan Plan) (*viewOutput, error) {
	o := &viewOutput{store: s, own: p.own, groups: now.Relation(p.own.Derived.Target), afresh: p.afresh}
	o.plan, _ = plan.(Stateful)
	rows, err := o.own.StateAt(o.own.Head())
	if err != nil {
		return nil, err
	}
	if o.stored, err = o.groups.StateAt(o.groups.Head()); err != nil {
		return nil, err
	}
	o.rows, o.states = o.own.Edit(rows), o.groups.Edit(o.stored)
	return o, nil
}

func (o *viewOutput) take(step *messages.Commit) error {
	if o.afresh {
		if step.Rows.Len() > 0 {
			o.result = append(o.result, step.Rows)
		}
		return nil
	}
	if o.plan != nil {
		o.touched = append(o.touched, o.plan.Touched()...)
	}
	return o.rows.Change(step)
}

func (o *viewOutput) submit(progress journal.Progress, done func(error)) error {
	if err := o.store.checkRoom(); err != nil {
		return err
	}
	if o.afresh {
		o.store.reached("view built afresh")
		if err := o.rows.Become(o.result); err != nil {
			return err
		}
		keys, _ := o.stored.Groups()
		for _, key := range keys {
			o.touched = append(o.touched, GroupKey(key))
		}
		if o.plan != nil {
			o.touched = append(o.touched, o.plan.Touched()...)
		}
	}
	slices.Sort(o.touched)
	for _, key := range slices.Compact(o.touched) {
		var state []byte
		if o.plan != nil {
			state = o.plan.State(key)
		}
		o.states.SetGroup(string(key), state)
	}
	op := &journal.Advance{Generation: o.own.Generation(), Progress: progress}
	if err := errors.Join(o.add(op, o.own, o.rows), o.add(op, o.groups, o.states)); err != nil {
		return err
	}
	bulks := o.bulks
	o.bulks = nil // they are the committer's to answer for now
	settle := func(_ journal.Result, err error) {
		for i := 0; err != nil && !errors.Is(err, messages.ErrOutcomeUnknown) && i < len(bulks); i++ {
			bulks[i].Discard()
		}
		done(err)
	}
	if !o.store.submit(op, settle) {
		settle(journal.Result{}, errClosed())
	}
	return nil
}

func (o *viewOutput) add(op *journal.Advance, r *journal.Relation, editor *journal.Editor) error {
	commit := &journal.Append{Generation: r.Generation(), First: r.Head() + 1, Rows: editor.Take()}
	if commit.Rows.Len() == 0 {
		return nil
	}
	if int64(len(commit.Rows.Bytes())) > o.store.bulkAbove() {
		bulk := r.NewBulk(o.store.Tuning.Sizes, false)
		o.bulks = append(o.bulks, bulk)
		if err := bulk.Add(commit.Rows, r); err != nil {
			return err
		}
		if err := bulk.Finish(); err != nil {
			return err
		}
		bulk.Fill(commit, o.store.Limits.Commit)
	}
	editor.Fill(commit)
	op.Commits = append(op.Commits, commit)
	return nil
}

func (o *viewOutput) discard() {
	for _, bulk := range o.bulks {
		bulk.Discard()
	}
}

// transformOutput goes through its target's stream, as the next write of a producer that
// stands for the transform. So one that is sent again after a failure is stored once.
type transformOutput struct {
	*staging
	own     *journal.Relation
	counter uint64
	written func(*messages.Batch) messages.Rows // nil for a function's rows
}

// reservedProducer starts the name of each transform's producer.
const reservedProducer = "\x00"

func producerOf(transform *journal.Relation) string {
	return fmt.Sprint(reservedProducer, transform.Generation())
}

func newTransformOutput(s *Store, own *journal.Relation, now *journal.View, shape Shape) (*transformOutput, error) {
	target := now.Relation(own.Derived.Target)
	var terms messages.Terms
	if target.Kind == messages.Table {
		terms.Action = messages.UpsertRows
	}
	w, err := newWrite(&call{store: s, internal: true}, target, terms)
	if err != nil {
		return nil, err
	}
	counter := target.Mark(producerOf(own)).Counter() + 1
	return &transformOutput{staging: s.newStaging(target, w), own: own, counter: counter, written: shape.Written}, nil
}

func (o *transformOutput) take(step *messages.Commit) (err error) {
	rows := step.Rows
	if rows.Len() == 0 {
		return nil
	}
	if o.own.Derived.SQL != "" {
		if rows, err = journal.Choose(rows, o.own.Derived.Columns); err != nil {
			return err
		}
	}
	var written messages.Rows = rows
	if o.written != nil {
		written = o.written(rows)
	}
	full, err := o.add(written)
	if full {
		return o.flush()
	}
	return err
}

func (o *transformOutput) submit(progress journal.Progress, done func(error)) error {
	if err := o.finish(); err != nil {
		return err
	}
	w := o.write
	w.commit.Claim = journal.Claim{Producer: producerOf(o.own), Counter: o.counter}
	w.commit.Advance = &journal.Advance{Generation: o.own.Generation(), Progress: progress}
	crew := &w.call.store.crew
	sending := crew.beginSending(o.own.Generation())
	if sending == nil {
		return journal.Dropped(o.own.Name)
	}
	w.call.sink = sinkFunc(func(reply messages.Reply) {
		err := Failure(context.Background(), reply)
		defer done(err)
		crew.endSending(sending, err)
	})
	generation := o.relation.Generation()
	o.staging = nil // the write is the stream's to answer for now
	enqueued := false
	w.call.store.run(w.call, func() error {
		enqueued = true
		if err := w.call.store.enqueue(generation, w); err != nil {
			w.fail(messages.ErrDropped.Wrap(err))
		}
		return nil
	})
	if !enqueued {
		w.discard(false)
	}
	return nil
}

func (o *transformOutput) discard() {
	if o.staging != nil {
		o.staging.discard()
	}
}
