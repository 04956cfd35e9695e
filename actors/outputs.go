package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// viewOutput goes straight to the committer, with its groups' states: a view has no other writer.
type viewOutput struct {
	store        *Store
	own, groups  *journal.Relation
	rows, states *table.Editor
	stored       *table.Rows // of the groups
	plan         Stateful    // or nil
	afresh       bool
	result       []*messages.Batch
	touched      []GroupKey
	bulks        []*compact.Bulk
	edits        []table.Edit
}

func newViewOutput(s *Store, p *pass, now *journal.State, plan Plan) (*viewOutput, error) {
	o := &viewOutput{store: s, own: p.own, groups: now.Relation(p.own.Derived.Target), afresh: p.afresh}
	o.plan, _ = plan.(Stateful)
	rows, err := o.own.Table().RowsAt(o.own.Head())
	if err != nil {
		return nil, err
	}
	if o.stored, err = o.groups.Table().RowsAt(o.groups.Head()); err != nil {
		return nil, err
	}
	o.rows, o.states = table.NewEditor(o.own.Entry, rows), table.NewEditor(o.groups.Entry, o.stored)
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

func (o *viewOutput) submit(progress catalog.Progress, done func(error)) error {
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
	op := &op.Advance{Generation: o.own.Generation(), Progress: progress}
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
	if !o.store.submit(op, settle, o.edits...) {
		settle(journal.Result{}, errClosed())
	}
	return nil
}

func (o *viewOutput) add(advance *op.Advance, r *journal.Relation, editor *table.Editor) error {
	changes := editor.Take()
	if changes.Len() == 0 {
		return nil
	}
	commit := &op.Append{Generation: r.Generation(), First: r.Head() + 1, Rows: op.BatchRows(r.Version(), changes)}
	if int64(len(changes.Bytes())) > o.store.bulkAbove() {
		bulk := compact.NewBulk(r.Extents(), o.store.Tuning.Sizes, false)
		o.bulks = append(o.bulks, bulk)
		if err := bulk.Add(changes, r.Extents()); err != nil {
			return err
		}
		if err := bulk.Finish(); err != nil {
			return err
		}
		commit.Rows = bulk.Rows(o.store.Limits.Commit)
	}
	o.edits = append(o.edits, editor.Finish())
	advance.Commits = append(advance.Commits, commit)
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

func newTransformOutput(s *Store, own *journal.Relation, now *journal.State, shape Shape) (*transformOutput, error) {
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
		if rows, err = table.Choose(rows, o.own.Derived.Columns); err != nil {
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

func (o *transformOutput) submit(progress catalog.Progress, done func(error)) error {
	if err := o.finish(); err != nil {
		return err
	}
	w := o.write
	w.commit.Claim = op.Claim{Producer: producerOf(o.own), Counter: o.counter}
	w.commit.Advance = &op.Advance{Generation: o.own.Generation(), Progress: progress}
	crew := &w.call.store.crew
	sending := crew.beginSending(o.own.Generation())
	if sending == nil {
		return catalog.ErrDropped(o.own.Name)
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
