package journal

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// mendBytes is the largest record in which each bit is tried. The cost grows with the square of the size.
const mendBytes = 16 << 10

// mend returns a copy of a record, with a single flipped bit put back if that makes it pass its checksum.
func mend(key, stored []byte) (_, _ []byte, intact bool) {
	both := slices.Concat(key, stored)
	key, stored = both[:len(key):len(key)], both[len(key):]
	_, _, intact = splitChecksum(key, stored)
	for bit := 0; !intact && len(both) <= mendBytes && bit < 8*len(both); bit++ {
		both[bit/8] ^= 1 << (bit % 8)
		if _, _, intact = splitChecksum(key, stored); !intact {
			both[bit/8] ^= 1 << (bit % 8)
		}
	}
	return key, stored, intact
}

// readRecords takes the records that are whole, and works out how far they can be trusted. It reads only those
// that the tree leads to: a free page may have rows that were erased or never committed.
func (s *salvage) readRecords(dir string) error {
	damaged, runs := 0, map[uint64]bool{}
	flaws, err := disk.Inspect(s.ctx, dir, func(bucket disk.Bucket, key, stored []byte) error {
		key, stored, intact := mend(key, stored)
		number, generation, first, isRun := decodeRunKey(key)
		isRun = isRun && bucket == disk.Log
		switch {
		case !intact:
			damaged++
			if isRun {
				s.damagedRuns[generation] = append(s.damagedRuns[generation], first)
			}
			return nil
		case isRun:
			runs[number] = true
		case bucket == disk.State && belongsToRelation(key):
			generation = binary.BigEndian.Uint64(key[1:])
		default:
			return s.old.record(bucket, key, stored)
		}
		value, sum, _ := splitChecksum(key, stored)
		s.old.digest += sum
		s.records[generation] = append(s.records[generation], Record{bucket, key, value})
		return nil
	})
	if errors.Is(err, messages.ErrNotFound) {
		if names, _ := s.files.List(); len(names) > 0 {
			flaws, err = []string{"it is missing"}, nil
		}
	}
	if err != nil {
		return err
	}

	head := s.old.head
	if head == nil || disk.MayBeBehind(flaws) {
		s.incomplete, s.behind = true, true
	} else if head.digest != s.old.digest {
		s.incomplete = true
		s.behind = damaged == 0 && len(flaws) == 0 || runs[head.lastRun+1] // an old page has come back
		for s.lastMissing = head.lastRun; runs[s.lastMissing]; {
			s.lastMissing--
		}
	}
	for i := 0; s.incomplete && i < len(flaws); i++ {
		s.lose("", 0, 0, "%s", flaws[i])
	}
	return nil
}

func belongsToRelation(key []byte) bool {
	kinds := []byte{erasureRecord, checkpointRecord, markRecord, progressRecord, residueRecord, segmentRecord}
	return len(key) >= stateKeyBytes && bytes.IndexByte(kinds, key[0]) >= 0
}

// announced is what leat_catalog says of a generation.
type announced struct {
	name       string
	definition []byte
	created    timeline.Moment // or 0 if that row is lost
	changed    bool
	dropped    bool
}

func (s *salvage) readAnnouncements(stream *remains) (map[uint64]*announced, error) {
	const name, action, generationAt, definition = 0, 1, 3, 4
	all := map[uint64]*announced{}
	err := stream.each(s.ctx, 0, func(run *extent.Run) error {
		for row := range run.Rows.Len() {
			cell := func(column int) []byte { return run.Rows.Cell(row, column) }
			generation := binary.LittleEndian.Uint64(cell(generationAt))
			s.sawGeneration(generation)
			if all[generation] == nil {
				all[generation] = &announced{definition: cell(definition)}
			}
			a := all[generation]
			a.name, a.changed = string(cell(name)), a.changed || !bytes.Equal(a.definition, cell(definition))
			a.dropped = catalog.Action(cell(action)) == catalog.Dropped
			if catalog.Action(cell(action)) == catalog.Created {
				a.created = run.CommitOf(run.Seq(row)).Time
			}
		}
		return nil
	})
	return all, err
}

// entry returns the relation as it was created, or nil if that is not enough to read its rows by.
func (a *announced) entry(generation uint64) *catalog.Entry {
	var d messages.Definition
	if a.created == 0 || a.changed || json.Unmarshal(a.definition, &d) != nil {
		return nil
	}
	if d.Kind != messages.Stream && d.Kind != messages.Table && d.Kind != messages.AttributeTable {
		return nil
	}
	entry, _ := catalog.NewEntry(generation, catalog.NewRecord(d, a.created))
	return entry
}

// recoverEntries makes lost catalog entries again from leat_catalog, and returns their generations.
func (s *salvage) recoverEntries(stream *remains) (recovered []uint64, err error) {
	all, err := s.readAnnouncements(stream)
	if err != nil {
		return nil, err
	}
	state := s.old.state
	for _, generation := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		a := all[generation]
		if a.dropped || state.Relation(generation) != nil {
			continue
		}
		entry := a.entry(generation)
		if _, taken := state.names.Get(messages.FoldName(a.name)); taken || entry == nil {
			s.lose(a.name, 0, 0, "its catalog entry is lost, and with it any rows that are in no segment")
			continue
		}
		state.insert(newRelation(entry, state.files))
		recovered = append(recovered, generation)
		s.lose(a.name, 0, 0, "its catalog entry is lost, and was made again from leat_catalog with no retention, "+
			"owner or index; %s", mayBeBack)
	}
	return recovered, nil
}

const mayBeBack = "rows that were trimmed or dropped, or whose erasure had not finished, may be back"
