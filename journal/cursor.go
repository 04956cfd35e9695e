package journal

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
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

// Stamp is where a commit ends, and when it was made.
type Stamp struct {
	Last uint64 `json:"last"`
	Time Moment `json:"time"`
}

// epoch is the stretch of history written by one opening of a store. Two copies of
// a store share their epochs up to where they parted, and none after.
type epoch struct {
	id    uint64 // random
	after Moment // the store's last moment before it
}

func (e epoch) encode() []byte {
	return binary.AppendUvarint(binary.BigEndian.AppendUint64(nil, e.id), uint64(e.after))
}

func decodeEpoch(value []byte) (epoch, bool) {
	d := decoder{rest: value}
	e := epoch{id: d.fixed(), after: Moment(d.uint())}
	return e, d.done()
}

// position is what a cursor says. It depends only on the commit that it follows, so
// a replay gives the same cursors as the live delivery did.
type position struct {
	epoch      uint64
	name       uint32 // tells another relation's cursor from an earlier generation's
	generation uint64
	Stamp
}

const (
	cursorVersion = '1'
	maxCursor     = 96
)

var (
	cursorText = base64.RawURLEncoding.Strict()
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func nameSum(name string) uint32 {
	return crc32.Checksum([]byte(messages.FoldName(name)), castagnoli)
}

func (p position) cursor() messages.Cursor {
	return messages.Cursor(p.appendText(make([]byte, 0, maxCursor), make([]byte, 0, 48)))
}

func (p position) appendText(text, scratch []byte) []byte {
	raw := binary.BigEndian.AppendUint64(scratch[:0], p.epoch)
	for _, n := range [...]uint64{uint64(p.name), p.generation, p.Last, uint64(p.Time)} {
		raw = binary.AppendUvarint(raw, n)
	}
	raw = binary.BigEndian.AppendUint32(raw, crc32.Checksum(raw, castagnoli))
	return cursorText.AppendEncode(append(text, cursorVersion), raw)
}

func parseCursor(c messages.Cursor) (position, error) {
	if len(c) > 0 && len(c) <= maxCursor && c[0] == cursorVersion {
		if raw, err := cursorText.DecodeString(string(c[1:])); err == nil && len(raw) > 4 {
			d := decoder{rest: raw[:len(raw)-4]}
			p := position{epoch: d.fixed(), name: uint32(d.uint()), generation: d.uint()}
			p.Stamp = Stamp{Last: d.uint(), Time: Moment(d.uint())}
			if p.cursor() == c {
				return p, nil
			}
		}
	}
	return position{}, messages.ErrInvalid.Errorf("%.100q is not a cursor: pass one exactly as a store gave it", c)
}

// Cursor returns the position after one of the relation's commits.
func (r *Relation) Cursor(after Stamp) messages.Cursor { return r.position(after).cursor() }

func (r *Relation) position(after Stamp) position {
	next := sort.Search(len(r.epochs), func(i int) bool { return r.epochs[i].after >= after.Time })
	return position{epoch: r.epochs[max(next-1, 0)].id, name: r.nameSum, generation: r.generation, Stamp: after}
}

// cursorMaker makes a run's cursors with an allocation for every few dozen, which they then share.
type cursorMaker struct {
	shared  strings.Builder
	scratch [2][maxCursor]byte
}

func (m *cursorMaker) make(p position, remaining int) messages.Cursor {
	const sharing = 32
	text := p.appendText(m.scratch[0][:0], m.scratch[1][:0])
	if m.shared.Cap()-m.shared.Len() < len(text) {
		m.shared.Reset()
		m.shared.Grow(min(remaining, sharing) * len(text))
	}
	m.shared.Write(text)
	return messages.Cursor(m.shared.String()[m.shared.Len()-len(text):])
}

// Resume returns the relation and the place in it that a cursor names, or why it
// cannot be served.
func (v *View) Resume(target messages.Target, c messages.Cursor) (*Relation, Stamp, error) {
	p, err := parseCursor(c)
	if err != nil {
		return nil, Stamp{}, err
	}
	i := slices.IndexFunc(v.epochs, func(e epoch) bool { return e.id == p.epoch })
	switch {
	case i < 0, i+1 < len(v.epochs) && p.Time > v.epochs[i+1].after, p.Time > v.head.moment && p.epoch != v.opening:
		return nil, Stamp{}, messages.ErrDiverged.Errorf(
			"the cursor is from another store, or from history that this one lost to a restore: start again without it")
	case p.name != nameSum(target.Name):
		return nil, Stamp{}, messages.ErrInvalid.Errorf("the cursor belongs to another relation than %q", target.Name)
	case p.Time > v.head.moment:
		return nil, Stamp{}, messages.ErrAhead.Errorf("the cursor is later than the moment being read")
	}
	r := v.Relation(p.generation)
	if r == nil || (target.Generation != 0 && target.Generation != p.generation) {
		return nil, Stamp{}, messages.ErrDropped.Errorf("the cursor belongs to another generation of %q, which was dropped", target.Name)
	}
	if err := v.unreadable[p.generation]; err != nil {
		return nil, Stamp{}, err
	}
	if p.Last > r.head.Last {
		return nil, Stamp{}, r.ahead(p.Last)
	}
	return r, p.Stamp, nil
}
