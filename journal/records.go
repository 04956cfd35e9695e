package journal

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// FormatVersion is the format that this code writes. It only rises, and a store with a higher one is refused.
const FormatVersion = 2

// Record is one of a store's records or, with no value, the deletion of one.
type Record struct {
	Bucket     disk.Bucket
	Key, Value []byte
}

// The first byte of a key in the state bucket says what the record is.
const (
	archiveRecord    = 'a' // then 0
	entryRecord      = 'c' // then the generation
	epochRecord      = 'e' // then the epoch's place in the list
	garbageNames     = 'g' // then 0
	erasureRecord    = 'h' // then the generation, and the sequence number
	checkpointRecord = 'k' // then the generation, and the sequence number
	markRecord       = 'm' // then the generation, a slot, and the producer
	nodeRecord       = 'n' // then 0
	progressRecord   = 'p' // then the generation
	residueRecord    = 'r' // then the generation, and the file's name
	segmentRecord    = 's' // then the generation, and the first sequence number
	ticketRecord     = 't' // then the client, and a page
	ticketsExpired   = 'x' // then 0
)

const stateKeyBytes = 9

func stateKey(kind byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{kind}, number)
}

func segmentKey(generation, first uint64) []byte {
	return binary.BigEndian.AppendUint64(stateKey(segmentRecord, generation), first)
}

func checkpointKey(generation, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(stateKey(checkpointRecord, generation), seq)
}

func erasureKey(generation, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(stateKey(erasureRecord, generation), seq)
}

func residueKey(generation uint64, name string) []byte {
	return append(stateKey(residueRecord, generation), name...)
}

// markKey gives each of a producer's recent writes a slot, so that a commit stores only its own.
func markKey(generation uint64, producer string, counter uint64) []byte {
	return append(append(stateKey(markRecord, generation), byte(counter%messages.RecentWrites)), producer...)
}

func ticketKey(client uint64, page int) []byte {
	return append(stateKey(ticketRecord, client), byte(page))
}

// runKey starts with the run's number, so that a transaction adds to one end of the
// log however many relations it touches. The rest says what a damaged value held.
func runKey(number, generation, first uint64) []byte {
	return fields.Append(binary.BigEndian.AppendUint64(make([]byte, 0, 24), number), generation, first)
}

func decodeRunKey(key []byte) (number, generation, first uint64, ok bool) {
	r := fields.Reader{Rest: key}
	number, generation, first = r.Fixed(), r.Uint(), r.Uint()
	return number, generation, first, r.Done()
}

// head is the record that every transaction rewrites. Its first field stays first in every format.
type head struct {
	format uint64
	counters
	// digest is the sum of every other record's checksum. So a record which has vanished, or an
	// old one which has come back, is caught as surely as a changed one.
	digest uint64
}

var headKey = []byte("head")

func (h head) encode() []byte {
	return fields.Append(make([]byte, 0, 64),
		h.format, uint64(h.moment), h.lastGeneration, h.lastRun, h.digest, h.entries, uint64(h.erased))
}

func decodeHead(value []byte) (h head, ok bool) {
	r := fields.Reader{Rest: value}
	h.format, h.moment, h.lastGeneration = r.Uint(), timeline.Moment(r.Uint()), r.Uint()
	h.lastRun, h.digest, h.entries = r.Uint(), r.Uint(), r.Optional()
	h.erased = timeline.Moment(r.Optional())
	return h, r.Done()
}

// Every stored value ends in a checksum of its key and itself.
const checksumSize = 8

func checksum(key, value []byte) uint64 { return xxh3.HashSeed(value, xxh3.Hash(key)) }

// splitChecksum splits a stored value from its checksum, and reports whether they agree.
func splitChecksum(key, stored []byte) (value []byte, sum uint64, intact bool) {
	if len(stored) < checksumSize {
		return nil, 0, false
	}
	value = stored[:len(stored)-checksumSize]
	sum = binary.LittleEndian.Uint64(stored[len(value):])
	return value, sum, sum == checksum(key, value)
}

// store writes records in tx, and then the head. It takes the digest before them, and returns the one after.
// It appends a checksum to each value.
func store(tx disk.Tx, c counters, digest uint64, records []Record) (uint64, error) {
	for _, r := range records {
		isNew := r.Bucket == disk.Log && r.Value != nil && !isEntryKey(r.Key) // a run's number is never reused
		if !isNew {
			if old := tx.Get(r.Bucket, r.Key); len(old) >= checksumSize {
				digest -= binary.LittleEndian.Uint64(old[len(old)-checksumSize:])
			}
		}
		var err error
		if r.Value == nil {
			err = tx.Delete(r.Bucket, r.Key)
		} else {
			sum := checksum(r.Key, r.Value)
			digest += sum
			err = tx.Put(r.Bucket, r.Key, binary.LittleEndian.AppendUint64(r.Value, sum))
		}
		if err != nil {
			return 0, err
		}
	}
	value := head{format: FormatVersion, counters: c, digest: digest}.encode()
	return digest, tx.Put(disk.Head, headKey, binary.LittleEndian.AppendUint64(value, checksum(headKey, value)))
}

// Records returns the records that hold the state's relations and epochs, in the order of their keys.
// It leaves out the head, the archive's setting, and network clients' tickets.
func (s *State) Records() []Record {
	var records []Record
	s.eachRecord(func(r Record) { records = append(records, r) }, false)
	slices.SortFunc(records, func(a, b Record) int { return bytes.Compare(a.Key, b.Key) })
	return records
}

// eachRecord visits those of [State.Records], in no order. If it may reuse memory, a value lasts only for its visit.
func (s *State) eachRecord(visit func(Record), reuse bool) {
	for i, epoch := range s.epochs {
		visit(Record{disk.State, stateKey(epochRecord, uint64(i)), epoch.Encode()})
	}
	var buffer []byte
	for _, r := range s.relations.Values() {
		if r.Entry != catalog.TimersEntry() && r.Entry != catalog.TokensEntry() {
			visit(Record{disk.State, stateKey(entryRecord, r.Generation()), r.Encode()})
		}
		for key, value := range r.sideRecords() {
			visit(Record{disk.State, key, value})
		}
		for _, run := range r.extents.Tail() {
			value := run.AppendRecord(buffer)
			visit(Record{disk.Log, runKey(run.Number, r.Generation(), run.First), value})
			if reuse {
				buffer = value[:0]
			}
		}
	}
}

// sideRecords yields the relation's records in the state bucket, but for its catalog entry.
func (r *Relation) sideRecords() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		generation, more := r.Generation(), true
		put := func(key, value []byte) { more = more && yield(key, value) }
		if r.Derived != nil {
			put(stateKey(progressRecord, generation), r.progress.Encode())
		}
		for _, producer := range r.marks.Keys() {
			for _, m := range r.Mark(producer) {
				put(markKey(generation, producer, m.Counter), m.encode())
			}
		}
		for _, s := range r.extents.Stored {
			put(segmentKey(generation, s.First), s.Encode())
		}
		for _, erasure := range r.extents.ErasuresAfter(0) {
			put(erasureKey(generation, erasure.Last), erasure.Encode())
		}
		for _, c := range r.extents.Checkpoints {
			put(checkpointKey(generation, c.Seq), c.Encode())
		}
		for _, s := range r.extents.Residues {
			put(residueKey(generation, s.File.Name), s.Encode())
		}
	}
}
