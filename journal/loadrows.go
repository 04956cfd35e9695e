package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
)

// This file loads a relation's extents, and checks that together they have every row once.

func (l *loader) loadSegment(generation uint64, key, value []byte, intact bool) {
	if !intact {
		l.damagedIn(l.state.Relation(generation), 0, 0, "a segment's record fails its checksum")
		return
	}
	r := l.owner(generation, disk.State, key)
	if r == nil {
		return
	}
	var record extent.SegmentRecord
	switch err := cmp.Or(json.Unmarshal(value, &record), record.Check(r.Entry)); {
	case err != nil:
		l.damagedIn(r, 0, 0, "a segment's record is malformed: %v", err)
	case key[0] == residueRecord:
		extent.Edit{Set: &r.extents}.ReplaceResidues(nil, []extent.SegmentRecord{record})
	default:
		l.segments[generation] = append(l.segments[generation], record)
	}
}

func (l *loader) loadCheckpoint(generation uint64, key, value []byte, intact bool) {
	if !intact {
		l.damagedIn(l.state.Relation(generation), 0, 0, "a checkpoint's record fails its checksum")
		return
	}
	r := l.owner(generation, disk.State, key)
	if r == nil {
		return
	}
	var record extent.CheckpointRecord
	if err := cmp.Or(json.Unmarshal(value, &record), record.Check(r.Entry)); err != nil {
		l.damagedIn(r, 0, 0, "a checkpoint's record is malformed: %v", err)
		return
	}
	extent.Edit{Set: &r.extents}.AddCheckpoint(record)
}

func (l *loader) loadRun(key, value []byte, intact bool) {
	number, generation, first, ok := decodeRunKey(key)
	if !intact || !ok {
		l.lostRun(l.state.Relation(generation), first, fmt.Sprintf("run %d fails its checksum", number))
		return
	}
	r := l.owner(generation, disk.Log, key)
	if r == nil {
		return
	}
	l.addSegments(r, first)
	if first <= r.Reclaimed || r.extents.SegmentAt(first) != nil { // it was sealed or freed, and not yet swept
		l.noteDead(disk.Log, key)
		return
	}
	run, err := extent.DecodeRun(r.Entry, first, bytes.Clone(value))
	if err != nil {
		l.lostRun(r, first, fmt.Sprintf("run %d is malformed: %v", number, err))
		return
	}
	run.Number = number
	if !l.follows(r, first, run.Last()) {
		return
	}
	if run.Commits[0].Time <= r.HeadStamp().Time {
		l.damagedIn(r, first, run.Commits[0].Last, "the commit's time is not after the one before")
	}
	extent.Edit{Set: &r.extents}.AddRun(run)
	if l.head != nil && r.HeadStamp().Time > l.head.moment {
		l.damagedIn(r, first, run.Last(), "a commit's time is after the store's last")
	}
}

// addSegments adds the segments that begin by a sequence number, and those that follow them directly.
func (l *loader) addSegments(r *Relation, by uint64) {
	waiting := l.segments[r.Generation()]
	for len(waiting) > 0 && waiting[0].First <= max(by, r.Head()+1) {
		record := waiting[0]
		waiting = waiting[1:]
		l.segments[r.Generation()] = waiting
		if l.follows(r, record.First, record.Last()) {
			extent.Edit{Set: &r.extents}.AddSegment(record, r.Versions()[record.VersionNumber])
		}
	}
}

func (l *loader) finishRows(r *Relation) {
	l.addSegments(r, math.MaxUint64)
	l.state.tailWeight += r.extents.TailWeight
	_, noted := l.openLosses[r.Generation()]
	if !noted && r.Head() < r.Trimmed.Last {
		l.damagedIn(r, r.Head()+1, r.Trimmed.Last, "the rows are missing")
	} else if r.Head() > 0 && r.Head() == r.Trimmed.Last {
		r.extents.Head = r.Trimmed // which has the time, even if every row is gone
	}
}

// follows notes any gap before some rows, and reports false if they are stored already.
func (l *loader) follows(r *Relation, first, last uint64) bool {
	loss, open := l.openLosses[r.Generation()]
	switch {
	case first <= r.Head():
		l.damagedIn(r, first, min(last, r.Head()), "the rows are stored twice")
		return false
	case open && first == r.Head()+1: // nothing is missing, so the damaged key was another relation's
		l.damage[loss].Relation, l.damage[loss].First = "", 0
	case open:
		l.damage[loss].Last = first - 1
	case first > r.Head()+1:
		l.damagedIn(r, r.Head()+1, first-1, "the rows are missing")
	}
	delete(l.openLosses, r.Generation())
	return true
}

// lostRun notes a run that cannot be read. Its key may be the damaged part, and so is
// believed only if it fits. The relation's next good run tells where the loss ends.
func (l *loader) lostRun(r *Relation, first uint64, problem string) {
	if r != nil {
		l.addSegments(r, 0)
	}
	if r == nil || first != r.Head()+1 {
		l.damaged("%s", problem)
		return
	}
	l.openLosses[r.Generation()] = len(l.damage)
	l.damagedIn(r, first, 0, "%s", problem)
}
