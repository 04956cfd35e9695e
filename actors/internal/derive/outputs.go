package derive

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// output gathers what a pass makes.
type output interface {
	// take is given changes or, in a pass that is afresh, the whole result.
	take(step *messages.Commit) error
	// submit sends it to the disk with the progress. Unless it fails, it has done called with the outcome.
	submit(progress catalog.Progress, done func(error)) error
	// discard removes the files of one that was not submitted.
	discard()
}

// viewOutput goes straight to the committer, with its groups' states: a view has no other writer.
type viewOutput struct {
	all          *Maintainers
	own, groups  *journal.Relation
	rows, states *table.Editor // of those two
	storedGroups *table.Rows
	stateful     plan.Stateful // or nil
	touched      []plan.GroupKey

	afresh  bool
	erasing bool              // it is afresh because rows have been erased from a source
	result  []*messages.Batch // if it is afresh

	files []*compact.Bulk
	edits []table.Edit
}

func (all *Maintainers) newViewOutput(
	own, groups *journal.Relation, afresh bool, stateful plan.Stateful,
) (*viewOutput, error) {
	o := &viewOutput{all: all, own: own, groups: groups, afresh: afresh, stateful: stateful}
	current, err := o.own.Table().RowsAt(o.own.Head())
	if err != nil {
		return nil, err
	}
	if o.storedGroups, err = o.groups.Table().RowsAt(o.groups.Head()); err != nil {
		return nil, err
	}
	o.rows, o.states = table.NewEditor(o.own.Entry, current), table.NewEditor(o.groups.Entry, o.storedGroups)
	return o, nil
}

func (o *viewOutput) take(step *messages.Commit) error {
	if o.afresh {
		if step.Rows.Len() > 0 {
			o.result = append(o.result, step.Rows)
		}
		return nil
	}
	o.noteTouched()
	return o.rows.Change(step)
}

func (o *viewOutput) noteTouched() {
	if o.stateful != nil {
		o.touched = append(o.touched, o.stateful.Touched()...)
	}
}

func (o *viewOutput) submit(progress catalog.Progress, done func(error)) error {
	if o.erasing {
		return o.submitErasing(progress, done)
	}
	rows, groups, err := o.finish()
	if err != nil {
		return err
	}
	commits := slices.DeleteFunc([]*op.Append{rows, groups}, func(c *op.Append) bool { return c == nil })
	advance := &op.Advance{Generation: o.own.Generation(), Progress: progress, Commits: commits}
	o.send(advance, func(_ journal.Result, err error) { done(err) })
	return nil
}

// finish returns the commits to the view and to its groups. Each is nil if that does not change.
func (o *viewOutput) finish() (rows, groups *op.Append, err error) {
	if err := cmp.Or(o.all.config.Room.CheckRoom(), o.all.env.Journal.CheckDerivedSpace()); err != nil {
		return nil, nil, err
	}
	if o.afresh {
		if err := o.replaceAll(); err != nil {
			return nil, nil, err
		}
	}
	o.saveGroups()
	if rows, err = o.commitOf(o.own, o.rows); err != nil {
		return nil, nil, err
	}
	groups, err = o.commitOf(o.groups, o.states)
	return rows, groups, err
}

// send submits the operation that has the commits.
func (o *viewOutput) send(change op.Op, done func(journal.Result, error)) {
	settle := o.giveUpFiles()
	answer := func(result journal.Result, err error) {
		settle(err)
		done(result, err)
	}
	if !o.all.config.Committer.Submit(change, answer, o.edits...) {
		answer(journal.Result{}, run.ErrClosed())
	}
}

// giveUpFiles leaves them to an operation, and returns what must be told that one's outcome.
func (o *viewOutput) giveUpFiles() (settle func(error)) {
	files := o.files
	o.files = nil
	return func(err error) {
		if err != nil && !errors.Is(err, messages.ErrOutcomeUnknown) {
			discardAll(files)
		}
	}
}

// replaceAll turns the whole result into changes, with every group touched, old and new.
func (o *viewOutput) replaceAll() error {
	o.all.env.Reach("view built afresh")
	if err := o.rows.Become(o.result); err != nil {
		return err
	}
	stored, _ := o.storedGroups.Groups()
	for _, key := range stored {
		o.touched = append(o.touched, plan.GroupKey(key))
	}
	o.noteTouched()
	return nil
}

func (o *viewOutput) saveGroups() {
	slices.Sort(o.touched)
	for _, key := range slices.Compact(o.touched) {
		var state []byte
		if o.stateful != nil {
			state = o.stateful.State(key)
		}
		o.states.SetGroup(string(key), state)
	}
}

// commitOf returns the commit of an editor's changes, or nil if it has none.
func (o *viewOutput) commitOf(r *journal.Relation, editor *table.Editor) (*op.Append, error) {
	changes := editor.Take()
	if changes.Len() == 0 {
		return nil, nil
	}
	o.edits = append(o.edits, editor.Finish())
	return o.appendOf(r, changes)
}

// appendOf returns the commit of some changes, which are in files if they are many.
func (o *viewOutput) appendOf(r *journal.Relation, changes *messages.Batch) (*op.Append, error) {
	env := o.all.env
	added := &op.Append{Generation: r.Generation(), First: r.Head() + 1, Rows: op.BatchRows(r.Version(), changes)}
	if int64(len(changes.Bytes())) > env.BulkAbove() {
		files := compact.NewBulk(r.Extents(), env.Tuning.Sizes, false)
		o.files = append(o.files, files)
		if err := files.Add(changes, r.Extents()); err != nil {
			return nil, err
		}
		if err := files.Finish(); err != nil {
			return nil, err
		}
		added.Rows = files.Rows(env.Limits.Commit)
	}
	return added, nil
}

func (o *viewOutput) discard() { discardAll(o.files) }

func discardAll(files []*compact.Bulk) {
	for _, bulk := range files {
		bulk.Discard()
	}
}

// transformOutput goes through its target's stream, which has other writers.
type transformOutput struct {
	all     *Maintainers
	own     *journal.Relation
	staged  *commit.Output                      // nil once it is the stream's to answer for
	written func(*messages.Batch) messages.Rows // nil for a function's rows
}

func (all *Maintainers) newTransformOutput(
	own *journal.Relation, now *journal.State, shape plan.Shape,
) (*transformOutput, error) {
	bound := own.TargetBound()
	if f := all.functions.of(own.Generation()); f != nil && own.Derived.SQL == "" {
		bound = f.targetBound
	}
	staged, err := all.config.Streams.NewOutput(own, now.Relation(own.Derived.Target).NamedAt(bound))
	return &transformOutput{all: all, own: own, staged: staged, written: shape.Written}, err
}

func (o *transformOutput) take(step *messages.Commit) (err error) {
	batch := step.Rows
	if batch.Len() == 0 {
		return nil
	}
	if o.own.Derived.SQL != "" {
		if batch, err = table.Choose(batch, o.own.Derived.Columns); err != nil {
			return err
		}
	}
	var written messages.Rows = batch
	if o.written != nil {
		written = o.written(batch)
	}
	full, err := o.staged.Add(written)
	if full {
		return o.staged.Flush()
	}
	return err
}

func (o *transformOutput) submit(progress catalog.Progress, done func(error)) error {
	staged := o.staged
	if err := staged.Finish(); err != nil {
		return err
	}
	sending := o.all.beginSending(o.own.Generation())
	if sending == nil {
		return catalog.ErrDropped(o.own.Name)
	}
	o.staged = nil
	staged.Send(progress, func(err error) {
		defer done(err)
		o.all.endSending(sending, err)
	})
	return nil
}

func (o *transformOutput) discard() {
	if o.staged != nil {
		o.staged.Discard()
	}
}
