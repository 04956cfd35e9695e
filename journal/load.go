package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// loader rebuilds the last view from a disk's records. It notes all the damage that
// it meets, and carries on.
type loader struct {
	view    *View
	headed  bool
	digest  uint64
	dead    []edit
	garbage map[string]bool // the files that are known to be leftovers
	damage  []messages.Damage
	holes   map[uint64]int // by generation, the place in damage of lost rows whose end is not known yet
	unread  map[uint64]int // likewise, of a catalog entry that is damaged
	// waiting holds each generation's segments, in order, until the rows before them are loaded.
	waiting map[uint64][]*Segment
}

func newLoader(files disk.Files, epoch uint64) *loader {
	return &loader{
		view: emptyView(epoch, newShelf(files, epoch)), holes: map[uint64]int{}, unread: map[uint64]int{}, waiting: map[uint64][]*Segment{},
	}
}

func load(d disk.Disk, epoch uint64) (*loader, error) {
	l := newLoader(d.Files(), epoch)
	if err := d.Load(l.record); err != nil {
		return nil, messages.ErrUnavailable.Wrap(err)
	}
	l.finish()
	return l, nil
}

// finish checks what takes every record to know.
func (l *loader) finish() {
	l.view.relations.Scan(func(_ uint64, r *Relation) bool {
		r.epochs = l.view.epochs
		l.finishRows(r)
		l.orderMarks(r)
		return true
	})
	switch {
	case len(l.damage) > 0:
	case !l.headed:
		l.damaged("the store's head record is missing")
	case l.digest != l.view.head.digest:
		l.damaged("the records do not add up to their digest: some are missing or out of date")
	case len(l.view.epochs) == 0 || l.view.Relation(catalogGeneration) == nil:
		l.damaged("the store's first records are missing")
	}
}

func (l *loader) damaged(format string, args ...any) { l.damagedIn(nil, 0, 0, format, args...) }

// damagedIn notes damage to a relation, which is nil if it is not known.
func (l *loader) damagedIn(r *Relation, first, last uint64, format string, args ...any) {
	d := messages.Damage{File: disk.RecordsFile, First: first, Last: last, Problem: fmt.Sprintf(format, args...)}
	if r != nil {
		d.Relation = r.Name
	}
	l.damage = append(l.damage, d)
}

func (l *loader) record(bucket disk.Bucket, key, stored []byte) error {
	value, sum, intact := unseal(key, stored)
	switch bucket {
	case disk.Head:
		return l.head(value, intact && bytes.Equal(key, headKey))
	case disk.State:
		l.state(key, value, intact)
	case disk.Log:
		l.run(key, value, intact)
	}
	l.digest += sum
	return nil
}

func (l *loader) head(value []byte, intact bool) error {
	h, ok := decodeHead(value)
	switch {
	case intact && h.format > FormatVersion:
		return messages.ErrUnsupported.Errorf(
			"the store has format %d, and this version of Leat reads up to format %d: upgrade Leat", h.format, FormatVersion)
	case !intact || !ok:
		l.damaged("the store's head record fails its checksum")
	default:
		l.view.head, l.headed = h, true
	}
	return nil
}

// state relies on the order of keys: catalog entries come before what refers to them.
func (l *loader) state(key, value []byte, intact bool) {
	if len(key) < 9 {
		l.damaged("a record has the malformed key %.32x", key)
		return
	}
	number, rest := binary.BigEndian.Uint64(key[1:]), key[9:]
	switch key[0] {
	case entryRecord:
		l.entry(number, value, intact)
	case epochRecord:
		e, ok := decodeEpoch(value)
		if !intact || !ok {
			l.damaged("the record of epoch %d is damaged", number)
		} else if len(l.damage) == 0 && number != uint64(len(l.view.epochs)) {
			l.damaged("the record of epoch %d is missing", len(l.view.epochs))
		}
		l.view.epochs = append(l.view.epochs, e)
	case garbageRecord:
		if !intact {
			l.damaged("the record of files to remove is damaged")
		}
		l.garbage = map[string]bool{}
		for name := range strings.FieldsSeq(string(value)) {
			l.garbage[name] = true
		}
	case markRecord:
		m, ok := decodeMarked(value)
		if !intact || !ok || len(rest) < 2 {
			l.damagedIn(l.view.Relation(number), 0, 0, "a producer's mark is damaged")
		} else if r := l.owner(number, disk.State, key); r != nil {
			r.marks.Set(string(rest[1:]), append(r.Mark(string(rest[1:])), m))
		}
	case ticketRecord:
		if !intact || !l.tickets(number, rest, value) {
			l.damaged("a network client's tickets are damaged")
		}
	case expiryRecord:
		d := decoder{rest: value}
		if l.view.expired = Moment(d.uint()); !intact || !d.done() {
			l.damaged("the record of expired tickets is damaged")
		}
	case progressRecord:
		var p Progress
		if !intact || json.Unmarshal(value, &p) != nil {
			l.damagedIn(l.view.Relation(number), 0, 0, "the record of its progress is damaged")
		} else if r := l.owner(number, disk.State, key); r != nil {
			r.progress = p
		}
	case checkpointRecord:
		l.checkpoint(number, key, value, intact)
	case segmentRecord, residueRecord:
		l.segment(number, key, value, intact)
	default:
		l.damaged("a record has the unknown key %.32x", key)
	}
}

// owner returns the relation that a record belongs to. If that was dropped, the record is dead.
func (l *loader) owner(generation uint64, bucket disk.Bucket, key []byte) *Relation {
	r := l.view.Relation(generation)
	if r == nil {
		l.discard(bucket, key)
	}
	return r
}

func (l *loader) discard(bucket disk.Bucket, key []byte) {
	l.dead = append(l.dead, edit{bucket: bucket, key: bytes.Clone(key)})
}

func (l *loader) entry(generation uint64, value []byte, intact bool) {
	if !intact {
		l.unread[generation] = len(l.damage)
		l.damaged("the catalog entry of generation %d fails its checksum", generation)
		return
	}
	s, err := decodeShape(generation, value)
	if err != nil {
		l.damaged("the catalog entry of generation %d is malformed: %v", generation, err)
		return
	}
	if !s.Hidden {
		l.view.names.Set(messages.FoldName(s.Name), generation)
	}
	r := newRelation(s, l.view.shelf, nil)
	r.head.Last = s.Reclaimed
	if l.view.relations.Set(generation, r); s.Derived != nil {
		l.view.noteDerived(r)
	}
}

// orderMarks sorts each producer's writes, which were read in order of their slots.
func (l *loader) orderMarks(r *Relation) {
	var acknowledged uint64
	r.marks.Scan(func(producer string, m Mark) bool {
		slices.SortFunc(m, func(a, b Marked) int { return cmp.Compare(a.Counter, b.Counter) })
		if m.Counter()-m[0].Counter != uint64(len(m)-1) {
			l.damagedIn(r, 0, 0, "producer %q has gaps in its marks", producer)
		}
		for _, marked := range m {
			acknowledged = max(acknowledged, marked.Last)
		}
		return true
	})
	if _, noted := l.holes[r.generation]; !noted && acknowledged > r.head.Last {
		l.damagedIn(r, r.head.Last+1, 0, "the rows are missing, though a producer's mark goes up to %d", acknowledged)
	}
}
