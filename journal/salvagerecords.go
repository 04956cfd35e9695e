package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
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

// damagedRun is what the key of a damaged run says, which may be wrong too.
type damagedRun struct{ number, generation, first uint64 }

// tally counts the records that a salvage has met.
type tally struct {
	runs           map[uint64]bool // the numbers of those that are whole
	damaged        int
	damagedSums    uint64 // the total of the checksums that the damaged ones end in
	damagedSegment bool
}

// readRecords takes the records that are whole, and works out how far they can be trusted.
func (s *salvage) readRecords(dir string) error {
	file, err := disk.OpenRemnant(dir)
	if names, _ := s.files.List(); errors.Is(err, messages.ErrNotFound) && len(names) > 0 {
		file, err = disk.MissingRemnant(), nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	root, err := s.chooseRoot(file)
	if err != nil {
		return err
	}
	met := &tally{runs: map[uint64]bool{}}
	take := func(bucket disk.Bucket, key, stored []byte) error {
		return cmp.Or(s.ctx.Err(), s.takeRecord(met, bucket, key, stored))
	}
	if root != nil {
		err = file.Tree(root, take)
	} else {
		err = s.takeLeaves(file, take)
	}
	if err != nil {
		return err
	}
	s.judgeRecords(met, len(file.Flaws) > 0)
	if err := s.finishLog(); err != nil {
		return err
	}
	if !s.incomplete && !s.earlier {
		return nil
	}
	for i := 0; s.incomplete && i < len(file.Flaws); i++ {
		s.lose("", 0, 0, "%s", file.Flaws[i])
	}
	return file.Leaves(s.ctx, s.noteRemoval)
}

// chooseRoot returns that of the last transaction or, failing that, the latest that is whole. It may find none.
func (s *salvage) chooseRoot(file *disk.Remnant) (chosen *disk.Root, err error) {
	last, err := file.LastRoot()
	if err != nil {
		return nil, err
	}
	if _, whole := headOf(last); whole {
		return last, nil
	}
	s.earlier = true
	roots, err := file.Roots(s.ctx)
	var latest head
	for _, root := range roots {
		h, whole := headOf(root)
		later := cmp.Or(cmp.Compare(h.moment, latest.moment), cmp.Compare(h.entries, latest.entries)) >= 0
		if whole && later {
			chosen, latest = root, h
		}
	}
	if chosen == nil && last != nil { // only its head record is damaged
		chosen = last
	}
	return chosen, err
}

func headOf(root *disk.Root) (_ head, whole bool) {
	if root == nil {
		return head{}, false
	}
	key, stored, whole := mend(root.Key, root.Value)
	value, _, _ := splitChecksum(key, stored)
	h, _ := decodeHead(value)
	return h, whole
}

// takeLeaves finds the records of a file that has no root left. Such a file has seldom had more than the one
// transaction of a backup. Where its pages disagree about a record, nothing shows which is right, so it takes neither.
func (s *salvage) takeLeaves(file *disk.Remnant, take func(disk.Bucket, []byte, []byte) error) error {
	found, disputed := map[string]Record{}, map[string]bool{}
	err := file.Leaves(s.ctx, func(key, stored []byte) {
		if _, _, intact := splitChecksum(key, stored); !intact {
			return
		}
		record, name := Record{disk.State, key, stored}, "state"+string(key)
		if key[0] == 0 { // as a run's number begins
			record.Bucket, name = disk.Log, "tail"+string(key[:min(len(key), 8)])
		} else if isEntryKey(key) {
			record.Bucket = disk.Log
		}
		if other, twice := found[name]; twice && !bytes.Equal(other.Value, stored) {
			disputed[name] = true
		}
		found[name] = record
	})
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if record := found[name]; err == nil && !disputed[name] {
			err = take(record.Bucket, record.Key, record.Value)
		}
	}
	return err
}

func (s *salvage) takeRecord(met *tally, bucket disk.Bucket, key, stored []byte) error {
	key, stored, intact := mend(key, stored)
	value, sum, _ := splitChecksum(key, stored)
	number, generation, first, isRun := decodeRunKey(key)
	isRun = isRun && bucket == disk.Log
	switch {
	case s.log.take(bucket, key, stored, intact):
		s.old.digest += sum
		return nil
	case !intact:
		met.damaged++
		met.damagedSums += sum
		met.damagedSegment = met.damagedSegment || key[0] == segmentRecord
		if bucket == disk.Log {
			s.damagedRuns = append(s.damagedRuns, damagedRun{number, generation, first})
		}
		return nil
	case isRun:
		met.runs[number] = true
	case bucket == disk.State && belongsToRelation(key):
		generation = binary.BigEndian.Uint64(key[1:])
	default:
		return s.old.record(bucket, key, stored)
	}
	s.old.digest += sum
	s.records[generation] = append(s.records[generation], Record{bucket, key, value})
	return nil
}

// judgeRecords compares the records with the sum of their checksums that the head has.
func (s *salvage) judgeRecords(met *tally, flawed bool) {
	head := s.old.head
	switch {
	case head != nil && head.digest == s.old.digest:
	case head == nil || s.earlier:
		s.incomplete, s.behind = true, true
	default:
		s.incomplete = true
		s.behind = met.damaged == 0 && !flawed || met.runs[head.lastRun+1] // an old page has come back
		s.onlyDamaged = head.digest == s.old.digest+met.damagedSums && !met.damagedSegment
		for s.lastMissing = head.lastRun; met.runs[s.lastMissing]; {
			s.lastMissing--
		}
	}
}

// noteRemoval takes a record from any page, even a free one, if it shows that rows were trimmed or erased.
// Neither is ever undone, so an old copy is as good as the last. Such a record only ever leaves rows out.
func (s *salvage) noteRemoval(key, stored []byte) {
	if len(key) < stateKeyBytes || key[0] != entryRecord && key[0] != erasureRecord {
		return
	}
	value, _, intact := splitChecksum(key, stored)
	generation := binary.BigEndian.Uint64(key[1:])
	switch {
	case !intact:
	case key[0] == entryRecord:
		entry, err := catalog.Decode(generation, value)
		if err == nil && entry.Trimmed.Last > s.trims[generation].Last {
			s.trims[generation] = entry.Trimmed
		}
	case len(key) == len(erasureKey(0, 0)):
		r, seq := s.old.state.Relation(generation), binary.BigEndian.Uint64(key[stateKeyBytes:])
		isKnown := slices.ContainsFunc(s.records[generation], func(r Record) bool { return bytes.Equal(r.Key, key) })
		if !isKnown && (r == nil || seq > min(r.Reclaimed, r.Wiped)) {
			s.records[generation] = append(s.records[generation], Record{disk.State, key, value})
		}
	}
}

func belongsToRelation(key []byte) bool {
	kinds := []byte{erasureRecord, checkpointRecord, markRecord, progressRecord, residueRecord, segmentRecord}
	return len(key) >= stateKeyBytes && bytes.IndexByte(kinds, key[0]) >= 0
}
