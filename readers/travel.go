//go:build cgo

package readers

import (
	"context"
	"math/big"
	"time"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// lastAt returns the sequence number that ends the last whole commit at the point of an AT clause,
// or 0 if there was no commit by then.
func (s *session) lastAt(ctx context.Context, relation *journal.Relation, at rewrite.Point) (uint64, error) {
	if at.Value.Len() != 1 || at.Value.Cell(0, 0) == nil {
		return 0, messages.ErrInvalid.Errorf("AT needs one value that is not NULL")
	}
	v := valueAt(at.Value, 0)
	var last uint64
	var before bool // the point is known to come before the first commit, even if that is trimmed
	var err error
	if at.Time {
		last, before, err = s.lastAtTime(ctx, relation, v)
	} else {
		last, before, err = lastAtVersion(relation, v)
	}
	if err != nil || before {
		return 0, err
	}
	// At the point where the trimming ends, a table still has its current rows, but a stream has nothing left.
	trimmed := relation.Trimmed.Last
	if last < trimmed || (last == trimmed && last > 0 && !relation.HasRows()) {
		return 0, relation.ErrTrimmed()
	}
	return last, nil
}

func lastAtVersion(relation *journal.Relation, v value) (last uint64, before bool, err error) {
	spelled := v.Format(v.cell)
	seq, ok := new(big.Int).SetString(spelled, 10)
	if !ok || seq.Sign() < 0 {
		return 0, false, messages.ErrInvalid.Errorf(
			"AT (VERSION => …) takes a sequence number, and %.40q is not one", spelled)
	}
	if !seq.IsUint64() || seq.Uint64() > relation.Head() {
		return 0, false, messages.ErrAhead.Errorf(
			"%q ends at sequence number %d, before %.40s", relation.Name, relation.Head(), spelled)
	}
	before = seq.Sign() == 0
	if seq.Uint64() < relation.Trimmed.Last {
		return 0, before, nil
	}
	last, err = relation.Extents().Floor(seq.Uint64())
	return last, before, err
}

func (s *session) lastAtTime(
	ctx context.Context, relation *journal.Relation, v value,
) (last uint64, before bool, err error) {
	if v.Kind == messages.KindText {
		parsed, err := s.castAll(ctx, []value{v}, messages.Type{Kind: messages.KindTimestampTZ})
		if err != nil {
			return 0, false, err
		}
		v = parsed[0]
	}
	t, ok := v.Value(v.cell).(time.Time)
	if !ok {
		return 0, false, messages.ErrInvalid.Errorf(
			"AT (TIMESTAMP => …) takes a time, and not a value of type %s", v.Type)
	}
	moment := timeline.MomentOf(t)
	if moment > s.state.Moment() && t.After(task.Now(ctx)) { // commits' times may run ahead of the clock
		return 0, false, messages.ErrAhead.Errorf("%s is in the future", t.UTC().Format(time.RFC3339Nano))
	}
	if t.Before(relation.Created().Time()) {
		return 0, true, nil
	}
	last, err = relation.Extents().LastAt(moment)
	return last, false, err
}
