package journal

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// announced is what leat_catalog says of a generation.
type announced struct {
	name       string
	definition []byte
	created    timeline.Moment // or 0 if that row is lost
	changed    bool
	dropped    timeline.Moment // or 0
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
			switch at := run.CommitOf(run.Seq(row)).Time; catalog.Action(cell(action)) {
			case catalog.Created:
				a.created = at
			case catalog.Dropped:
				a.dropped = at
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
	s.announced = all
	state := s.old.state
	for _, generation := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		a := all[generation]
		if a.dropped != 0 || state.Relation(generation) != nil {
			continue
		}
		entry := a.entry(generation)
		if _, taken := state.names.Get(messages.FoldName(a.name)); taken || entry == nil {
			s.lose(a.name, 0, 0, "its catalog entry is missing, so it is left out, but for any rows in segments")
			continue
		}
		state.insert(newRelation(entry, state.files))
		recovered = append(recovered, generation)
		s.lose(a.name, 0, 0, "its catalog entry is lost, and was made again from leat_catalog with no retention, "+
			"owner or index; %s", mayBeBack)
	}
	return recovered, nil
}

const mayBeBack = "rows that were trimmed, or of an ERASE that had not returned, may be back: repeat those statements"

// wasDropped reports whether leat_catalog shows that a file's relation was dropped.
func (s *salvage) wasDropped(f *unlistedFile) bool {
	for _, a := range s.announced {
		if a.name == f.Relation && a.created != 0 && a.created <= f.start.Time && f.end.Time < a.dropped {
			return true
		}
	}
	return false
}

// erasuresOf returns those that are still recorded of a file's relation, which has no catalog entry.
func (s *salvage) erasuresOf(f *unlistedFile) (erasures []*extent.Erasure) {
	namesFile := func(r Record) bool {
		return r.Bucket == disk.State && bytes.Contains(r.Value, []byte(strconv.Quote(f.Info.Name)))
	}
	for generation, records := range s.records {
		a := s.announced[generation]
		isNamed := a != nil && a.dropped == 0 && a.name == f.Relation
		if s.old.state.Relation(generation) != nil || !isNamed && !slices.ContainsFunc(records, namesFile) {
			continue
		}
		for _, r := range records {
			if r.Bucket != disk.State || r.Key[0] != erasureRecord {
				continue
			}
			if erasure, ok := extent.DecodeErasure(binary.BigEndian.Uint64(r.Key[stateKeyBytes:]), r.Value); ok {
				erasures = append(erasures, erasure)
			}
		}
	}
	return erasures
}
