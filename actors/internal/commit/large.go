package commit

import (
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// large is a write whose rows are too many for the tail, and so go straight to segment files. A stream's are
// written before it is decided. A table's changes depend on its rows, so they are written while it is decided.
type large struct {
	env   *run.Env
	write *write
	files *compact.Bulk
	// broken is why a check refuses the rows of a write that has a producer. It is told only if the write is no repeat.
	broken error
}

func (l *large) decide(stored *journal.Relation, s *Submission) (err error) {
	w := l.write
	defer l.discard(true) // only the spool, even if a stream that has restarted no longer holds the write
	for i := range w.conditions.keys {
		condition := &w.conditions.keys[i]
		if condition.stored, err = read.LastSeq(stored.Extents(), condition.key); err != nil {
			return err
		}
	}
	q := newSequencer(stored.Head(), 0, l.env.Reach)
	if repeat, err := q.check(w, stored); repeat || err != nil {
		return err
	}
	switch {
	case w.edit != nil:
		err = l.writeChanges(stored)
	case l.broken != nil:
		err = l.broken
	default:
		if err = l.update(stored); err == nil {
			err = l.files.Refusal()
		}
	}
	if err != nil {
		return err
	}
	l.listFiles()
	q.makeOp(w, stored)
	s.Op, s.edits = w.Op, w.edits
	return nil
}

// writeChanges works out a table's commit, into files.
func (l *large) writeChanges(stored *journal.Relation) error {
	before, err := stored.Table().RowsAt(stored.Head())
	if err != nil {
		return err
	}
	l.env.Reach("bulk commit to a table")
	l.files = compact.NewBulk(stored.Extents(), l.env.Tuning.Sizes, false)
	l.write.checks = checksOf(l.env, stored.Entry, nil)
	spill := func(changes *messages.Batch) error {
		if err := l.write.checks.test(); err != nil {
			return err
		}
		return l.files.Add(changes, stored.Extents())
	}
	_, err = l.write.applyEdit(stored, before, spill)
	if err == nil {
		err = l.files.Finish()
	}
	if err != nil {
		l.files.Discard()
	}
	return err
}

// update brings a stream's files up to date with the migrations, the checks and the commits since they were written.
func (l *large) update(stored *journal.Relation) error {
	rewritten, err := l.files.Update(stored.Extents())
	if rewritten {
		l.env.Reach("bulk commit written again")
	}
	added := checksOf(l.env, stored.Entry, l.write.passed)
	if err != nil || added == nil {
		return err
	}
	l.write.passed = stored.Checks
	return added.testStored(l.files.Written())
}

// listFiles has the write's rows be those of the files.
func (l *large) listFiles() {
	w := l.write
	w.rows, w.commit.Rows = nil, l.files.Rows(l.env.Limits.Commit)
	if w.edit == nil {
		w.commit.Skipped = l.files.Skipped()
	}
}

func (l *large) discard(mayBeStored bool) {
	if e := l.write.edit; e != nil && e.spool != nil {
		e.spool.Discard()
	}
	if l.files != nil && !mayBeStored {
		l.files.Discard()
	}
}

func (l *large) answer(c *run.Call, s *Submission, err error) {
	if err != nil {
		c.Fail(err)
		return
	}
	l.write.Result = s.Result
	l.write.answer()
}
