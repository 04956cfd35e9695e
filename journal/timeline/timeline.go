// Package timeline names places in a store's history: moments, commits, epochs and cursors.
//
// A cursor depends only on the commit that it follows, so a replay gives the same cursors as the
// live delivery did. It also names that commit's epoch, which is how a copy of a store recognises
// a cursor from history that it never had.
package timeline

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/leatdb/leat/journal/internal/fields"
)

// Moment is a commit's time, in microseconds since 1970. No two commits in a store share one.
type Moment int64

// MomentOf returns the last moment at or before t, or the nearest to a time that is too far off to have one.
func MomentOf(t time.Time) Moment {
	const farSeconds = math.MaxInt64 / 1_000_000
	switch seconds := t.Unix(); {
	case seconds <= -farSeconds:
		return math.MinInt64
	case seconds >= farSeconds:
		return math.MaxInt64
	}
	return Moment(t.UnixMicro())
}

// Time returns the moment in UTC.
func (m Moment) Time() time.Time { return time.UnixMicro(int64(m)).UTC() }

// Stamp is a commit's last sequence number, and its moment.
type Stamp struct {
	Last uint64 `json:"last"`
	Time Moment `json:"time"`
}

// Span is the sequence numbers from one through another.
type Span struct{ From, Through uint64 }

// Epoch is the stretch of history that one opening of a store wrote. Two copies of a store
// share their epochs up to where they parted, and none after.
type Epoch struct {
	ID    uint64 // random
	After Moment // the store's last moment before it
}

// Encode returns the epoch's record.
func (e Epoch) Encode() []byte {
	return fields.Append(binary.BigEndian.AppendUint64(nil, e.ID), uint64(e.After))
}

// DecodeEpoch reads an epoch's record, and reports whether it is well formed.
func DecodeEpoch(record []byte) (Epoch, bool) {
	r := fields.Reader{Rest: record}
	e := Epoch{ID: r.Fixed(), After: Moment(r.Uint())}
	return e, r.Done()
}

// Epochs is a store's epochs, oldest first.
type Epochs []Epoch

// at returns the epoch that a moment is in.
func (all Epochs) at(m Moment) Epoch {
	next := sort.Search(len(all), func(i int) bool { return all[i].After >= m })
	return all[max(next-1, 0)]
}

// Include reports whether a position is in one of the epochs. The last has no end.
func (all Epochs) Include(p Position) bool {
	i := slices.IndexFunc(all, func(e Epoch) bool { return e.ID == p.Epoch })
	return i >= 0 && (i+1 == len(all) || p.Time <= all[i+1].After)
}

// From returns the epochs from the one with an id on, or all if none has it. Cursors that are made
// with those give the first for every earlier commit, and those that were made with all are not included.
func (all Epochs) From(id uint64) Epochs {
	if id == 0 {
		return all
	}
	return all[max(slices.IndexFunc(all, func(e Epoch) bool { return e.ID == id }), 0):]
}
