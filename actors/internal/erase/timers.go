package erase

import (
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// A timer goes, with its history, if its write has a row that meets the condition, or that has the primary key of an
// erased row. If it is pending and has other rows too, it is stored again with those.

// scheduled is a version of a timer.
type scheduled struct {
	catalog.Timer
	seq    uint64
	rows   *messages.Batch
	run    *extent.Run // those rows, with all of their relation's columns
	erased []bool      // for each of them
}

// findTimers searches leat_timers, and gives an erasure the commit that puts back what must stay.
func (e *erasure) findTimers(erase *op.Erase, in *scope, testers map[uint64]*tester) error {
	s := e.searchOf(in.timers)
	var matched []uint64
	err := read.EachStored(in.timers, s.through, func(run *extent.Run) error {
		timers, err := e.testTimers(run, in, testers)
		for _, timer := range timers {
			if slices.Contains(timer.erased, true) {
				matched = append(matched, timer.seq)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := s.extend(in.timers, timeline.NumbersOf(matched...)); err != nil || s.rows.Empty() {
		return err
	}
	pending, err := pendingAmong(in.timers, s.rowKeys)
	if pending == nil {
		return err
	}
	timers, err := e.testTimers(pending, in, testers)
	if err != nil {
		return err
	}
	again, err := e.scheduleAgain(in.timers, timers)
	if again != nil {
		erase.Then = append(erase.Then, again)
	}
	return err
}

// pendingAmong returns the current rows that have some keys, in the order of their scheduling, or nil.
func pendingAmong(timers *journal.Relation, keys map[string]bool) (*extent.Run, error) {
	current, err := timers.Table().Current()
	if err != nil {
		return nil, err
	}
	run, bySeq := &extent.Run{Version: timers.Version()}, map[uint64][]byte{}
	for key := range keys {
		if row, exists := current.Get(key); exists {
			run.Seqs, bySeq[row.Seq] = append(run.Seqs, row.Seq), row.As(run.Version)
		}
	}
	if run.Seqs == nil {
		return nil, nil
	}
	slices.Sort(run.Seqs)
	var data []byte
	for _, seq := range run.Seqs {
		data = append(data, bySeq[seq]...)
	}
	run.Rows = catalog.TrustedBatch(run.Version.Schema, data)
	return run, nil
}

// testTimers decodes some rows of leat_timers, and says which of each one's rows are to be erased.
func (e *erasure) testTimers(run *extent.Run, in *scope, testers map[uint64]*tester) ([]scheduled, error) {
	decoded, err := messages.Decode[catalog.Timer](run.Rows)
	if err != nil {
		return nil, err
	}
	timers := make([]scheduled, len(decoded))
	var verdicts []*bool // by the number under which a row is tested, less one
	for i, timer := range decoded {
		one, t := &timers[i], testers[uint64(timer.Generation)]
		one.Timer, one.seq = timer, run.Seq(i)
		if t == nil {
			continue
		}
		v := t.relation.AsOf(timer.Terms.Version).Version().Input(timer.Terms.Action)
		if one.rows, err = rows.NewPartialBatch(v.Schema, timer.EncodedRows, timer.Terms.Absent); err != nil {
			return nil, err
		}
		one.run, one.erased = t.loosened(v, one.rows, uint64(len(verdicts)+1)), make([]bool, one.rows.Len())
		for row := range one.erased {
			verdicts = append(verdicts, &one.erased[row])
			if keys := e.searchOf(t.relation).rowKeys; keys != nil {
				one.erased[row] = keys[string(t.loose.RowKey.AppendRow(nil, one.run.Rows, row))]
			}
		}
		if one.rows.Len() > 0 && !namesSystemColumn(e.Condition) {
			if err := t.add(one.run); err != nil {
				return nil, err
			}
		}
	}
	for _, r := range in.matched {
		matched, err := testers[r.Generation()].take()
		if err != nil {
			return nil, err
		}
		for _, number := range matched {
			*verdicts[number-1] = true
		}
	}
	return timers, nil
}

// scheduleAgain returns the commit of what is left of some timers, to follow their erasure, or nil.
func (e *erasure) scheduleAgain(table *journal.Relation, timers []scheduled) (*op.Append, error) {
	var changes []byte
	for _, timer := range timers {
		if !timer.keepOthers() {
			continue
		}
		row, err := messages.Encode(table.Schema(), e.Env.Limits, messages.Structs([]catalog.Timer{timer.Timer}))
		if err != nil {
			return nil, err
		}
		changes = catalog.AppendChange(changes, messages.Insert, row.Bytes(), nil)
	}
	if changes == nil {
		return nil, nil
	}
	v := table.Version()
	inserts := op.BatchRows(v, catalog.TrustedBatch(v.Stored, changes))
	return &op.Append{Generation: table.Generation(), First: table.Head() + 2, Rows: inserts}, nil
}

// keepOthers takes the erased rows out of the timer, and reports whether anything is left of it.
func (s *scheduled) keepOthers() bool {
	if !slices.Contains(s.erased, true) { // only an earlier timer of its name had any
		return true
	}
	var kept []int
	erasedKeys := map[string]bool{}
	for row, erased := range s.erased {
		if !erased {
			kept = append(kept, row)
		} else if key := s.run.Version.Key; key != nil {
			erasedKeys[string(key.AppendRow(nil, s.run.Rows, row))] = true
		}
	}
	for _, row := range kept {
		if key := s.run.Version.Key; key != nil {
			delete(erasedKeys, string(key.AppendRow(nil, s.run.Rows, row)))
		}
	}
	left := rows.Pick(s.rows, kept)
	s.EncodedRows, s.Terms.Absent = left.Bytes(), rows.AbsentBitmap(left)
	isErased := func(condition catalog.TimerKey) bool { return erasedKeys[string(condition.Key)] }
	s.Terms.IfKeys = slices.DeleteFunc(s.Terms.IfKeys, isErased)
	if s.Error != nil {
		s.Error = new(withheld)
	}
	return len(kept) > 0
}
