package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/journal/internal/grow"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// loader rebuilds the last state from a disk's records. It notes all the damage that it meets, and carries on.
type loader struct {
	state   *State
	head    *head  // nil until it is read
	digest  uint64 // of the records so far
	dead    []Record
	garbage []string
	node    NodeRecords
	marks   map[uint64]map[string][]Marked // by generation and producer, in the order of their slots
	// segments holds each generation's, in order, until the rows before them are loaded.
	segments map[uint64][]extent.SegmentRecord
	erasures map[uint64][]*extent.Erasure // likewise, until they can be added at once

	damage []messages.Damage
	// These have, by generation, a place in damage.
	openLosses     map[uint64]int // of lost rows whose end is not known yet
	damagedEntries map[uint64]int
}

func newLoader(files *extent.FileStore) *loader {
	state := emptyState(files)
	state.insert(newRelation(catalog.TimersEntry(), files))
	state.insert(newRelation(catalog.TokensEntry(), files))
	return &loader{
		state:      state,
		marks:      map[uint64]map[string][]Marked{},
		segments:   map[uint64][]extent.SegmentRecord{},
		erasures:   map[uint64][]*extent.Erasure{},
		openLosses: map[uint64]int{}, damagedEntries: map[uint64]int{},
	}
}

// record takes the next record, in the order of [disk.Disk.Load].
func (l *loader) record(bucket disk.Bucket, key, stored []byte) error {
	value, sum, intact := splitChecksum(key, stored)
	switch bucket {
	case disk.Head:
		return l.loadHead(value, intact && bytes.Equal(key, headKey))
	case disk.State:
		l.loadStateRecord(key, value, intact)
	case disk.Log:
		if isEntryKey(key) {
			l.loadLogEntry(key, value, intact)
		} else {
			l.loadRun(key, value, intact)
		}
	}
	l.digest += sum
	return nil
}

// finish checks what it takes every record to know.
func (l *loader) finish() {
	for _, r := range l.state.relations.Values() {
		r.epochs = l.state.epochs
		extent.Edit{Set: &r.extents}.AddErasures(l.erasures[r.Generation()]...)
		l.finishRows(r)
		l.finishMarks(r)
	}
	switch {
	case len(l.damage) > 0:
	case l.head == nil:
		l.damaged("the store's head record is missing")
	case l.digest != l.head.digest:
		l.damaged("the records do not add up to their digest: some are missing or out of date")
	case len(l.state.epochs) == 0 || l.state.Relation(catalog.StreamGeneration) == nil:
		l.damaged("the store's first records are missing")
	}
}

func (l *loader) damaged(format string, args ...any) { l.damagedIn(nil, 0, 0, format, args...) }

// damagedIn notes damage to some rows of a relation. Whatever is not known is zero.
func (l *loader) damagedIn(r *Relation, first, last uint64, format string, args ...any) {
	d := messages.Damage{File: disk.RecordsFile, First: first, Last: last, Problem: fmt.Sprintf(format, args...)}
	if r != nil {
		d.Relation = r.Name
	}
	l.damage = append(l.damage, d)
}

func (l *loader) loadHead(value []byte, intact bool) error {
	h, ok := decodeHead(value)
	switch {
	case intact && h.format > FormatVersion:
		return messages.ErrUnsupported.Errorf(
			"the store has format %d, and this version of Leat reads up to format %d: upgrade Leat",
			h.format, FormatVersion)
	case !intact || !ok:
		l.damaged("the store's head record fails its checksum")
	default:
		l.head, l.state.counters = &h, h.counters
	}
	return nil
}

// loadStateRecord relies on the order of keys: catalog entries come before all that refers to them.
func (l *loader) loadStateRecord(key, value []byte, intact bool) {
	if len(key) < stateKeyBytes {
		l.damaged("a record has the malformed key %.32x", key)
		return
	}
	number, rest := binary.BigEndian.Uint64(key[1:]), key[stateKeyBytes:]
	switch key[0] {
	case archiveRecord:
		l.loadArchive(value, intact)
	case entryRecord:
		l.loadEntry(number, value, intact)
	case epochRecord:
		l.loadEpoch(number, value, intact)
	case garbageNames:
		l.garbage = strings.Fields(string(value))
		if !intact {
			l.damaged("the record of files to remove is damaged")
		}
	case nodeRecord:
		l.loadNode(value, intact)
	case markRecord:
		l.loadMark(number, key, value, intact)
	case ticketRecord:
		l.loadTickets(number, rest, value, intact)
	case ticketsExpired:
		r := fields.Reader{Rest: value}
		l.state.ticketsExpired = timeline.Moment(r.Uint())
		if !intact || !r.Done() {
			l.damaged("the record of expired tickets is damaged")
		}
	case progressRecord:
		l.loadProgress(number, key, value, intact)
	case erasureRecord:
		l.loadErasure(number, key, value, intact)
	case checkpointRecord:
		l.loadCheckpoint(number, key, value, intact)
	case segmentRecord, residueRecord:
		l.loadSegment(number, key, value, intact)
	default:
		l.damaged("a record has the unknown key %.32x", key)
	}
}

// owner returns the relation that a record belongs to. If that was dropped, the record is dead.
func (l *loader) owner(generation uint64, bucket disk.Bucket, key []byte) *Relation {
	r := l.state.Relation(generation)
	if r == nil {
		l.noteDead(bucket, key)
	}
	return r
}

func (l *loader) noteDead(bucket disk.Bucket, key []byte) {
	l.dead = append(l.dead, Record{Bucket: bucket, Key: bytes.Clone(key)})
}

func (l *loader) loadEntry(generation uint64, value []byte, intact bool) {
	if !intact {
		l.damagedEntries[generation] = len(l.damage)
		l.damaged("the catalog entry of generation %d fails its checksum", generation)
		return
	}
	entry, err := catalog.Decode(generation, value)
	if err != nil {
		l.damaged("the catalog entry of generation %d is malformed: %v", generation, err)
		return
	}
	r := newRelation(entry, l.state.files)
	r.extents.Head.Last = entry.Reclaimed
	l.state.insert(r)
}

func (l *loader) loadEpoch(place uint64, value []byte, intact bool) {
	epoch, ok := timeline.DecodeEpoch(value)
	if !intact || !ok {
		l.damaged("the record of epoch %d is damaged", place)
	} else if len(l.damage) == 0 && place != uint64(len(l.state.epochs)) {
		l.damaged("the record of epoch %d is missing", len(l.state.epochs))
	}
	l.state.epochs = append(l.state.epochs, epoch)
}

func (l *loader) loadProgress(generation uint64, key, value []byte, intact bool) {
	var progress catalog.Progress
	if !intact || json.Unmarshal(value, &progress) != nil {
		l.damagedIn(l.state.Relation(generation), 0, 0, "the record of its progress is damaged")
	} else if r := l.owner(generation, disk.State, key); r != nil {
		r.progress = progress
	}
}

func (l *loader) loadTickets(client uint64, restOfKey, value []byte, intact bool) {
	page, used, ok := decodeTicketPage(value)
	if !intact || !ok || len(restOfKey) != 1 {
		l.damaged("a network client's tickets are damaged")
		return
	}
	tickets, known := l.state.tickets.Get(client)
	if !known {
		tickets = new(clientTickets)
		l.state.tickets.Set(client, tickets)
	}
	tickets.used = max(tickets.used, used)
	tickets.setPage(int(restOfKey[0]), page)
}

func (l *loader) loadMark(generation uint64, key, value []byte, intact bool) {
	const producerAt = stateKeyBytes + 1 // after the slot
	marked, ok := decodeMarked(value)
	if !intact || !ok || len(key) <= producerAt {
		l.damagedIn(l.state.Relation(generation), 0, 0, "a producer's mark is damaged")
		return
	}
	if l.owner(generation, disk.State, key) == nil {
		return
	}
	if l.marks[generation] == nil {
		l.marks[generation] = map[string][]Marked{}
	}
	producer := string(key[producerAt:])
	l.marks[generation][producer] = append(l.marks[generation][producer], marked)
}

// finishMarks puts each producer's writes in order, and checks that the rows which they tell of are there.
func (l *loader) finishMarks(r *Relation) {
	var acknowledged uint64
	marks := l.marks[r.Generation()]
	for _, producer := range slices.Sorted(maps.Keys(marks)) {
		mark := Mark(marks[producer])
		slices.SortFunc(mark, func(a, b Marked) int { return cmp.Compare(a.Counter, b.Counter) })
		if mark.Counter()-mark[0].Counter != uint64(len(mark)-1) {
			l.damagedIn(r, 0, 0, "producer %q has gaps in its marks", producer)
		}
		for _, marked := range mark {
			acknowledged = max(acknowledged, marked.Last)
		}
		r.marks.Set(producer, grow.Of(mark))
	}
	if _, noted := l.openLosses[r.Generation()]; !noted && acknowledged > r.Head() {
		l.damagedIn(r, r.Head()+1, 0, "the rows are missing, though a producer's mark goes up to %d", acknowledged)
	}
}
