//go:build cgo

package readers

import (
	"context"
	"math/big"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// lastAt returns the sequence number that ends the last whole commit at a point, or 0.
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
	switch {
	case err != nil || before:
		return 0, err
	case last < relation.Trimmed.Last, last > 0 && last == relation.Trimmed.Last && !relation.HasRows():
		return 0, relation.ErrTrimmed()
	}
	return last, nil
}

func lastAtVersion(relation *journal.Relation, v value) (last uint64, before bool, err error) {
	spelled := v.Format(v.cell)
	seq, ok := new(big.Int).SetString(spelled, 10)
	switch {
	case !ok || seq.Sign() < 0:
		return 0, false, messages.ErrInvalid.Errorf("AT (VERSION => …) takes a sequence number, and %.40q is not one", spelled)
	case !seq.IsUint64() || seq.Uint64() > relation.Head():
		return 0, false, messages.ErrAhead.Errorf("%q ends at sequence number %d, before %.40s", relation.Name, relation.Head(), spelled)
	}
	if seq.Uint64() < relation.Trimmed.Last {
		return 0, seq.Sign() == 0, nil
	}
	last, err = relation.Extents().Floor(seq.Uint64())
	return last, seq.Sign() == 0, err
}

func (s *session) lastAtTime(ctx context.Context, relation *journal.Relation, v value) (last uint64, before bool, err error) {
	if v.Kind == messages.KindText {
		parsed, err := s.castAll(ctx, []value{v}, messages.Type{Kind: messages.KindTimestampTZ})
		if err != nil {
			return 0, false, err
		}
		v = parsed[0]
	}
	t, ok := v.Value(v.cell).(time.Time)
	switch moment := timeline.MomentOf(t); {
	case !ok:
		return 0, false, messages.ErrInvalid.Errorf("AT (TIMESTAMP => …) takes a time, and not a value of type %s", v.Type)
	case moment > s.state.Moment() && t.After(time.Now()): // commits' times may run ahead of the clock
		return 0, false, messages.ErrAhead.Errorf("%s is in the future", t.UTC().Format(time.RFC3339Nano))
	case t.Before(relation.Created().Time()):
		return 0, true, nil
	default:
		last, err = relation.Extents().LastAt(moment)
		return last, false, err
	}
}
