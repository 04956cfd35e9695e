package journal

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/messages"
)

// recentMarks is how many of a producer's receipts are kept.
const recentMarks = messages.RecentWrites

// Outcome is what a write came to. First and Stamp are zero if it stored no row.
type Outcome struct {
	First uint64
	Stamp
	Skipped uint64
}

func (o Outcome) appendTo(value []byte) []byte {
	return appendUints(value, o.First, o.Last, uint64(o.Time), o.Skipped)
}

func decodeOutcome(d *decoder) Outcome {
	return Outcome{First: d.uint(), Stamp: Stamp{Last: d.uint(), Time: Moment(d.uint())}, Skipped: d.uint()}
}

// Claim is a producer's name for one write.
type Claim struct {
	Producer string
	Counter  uint64
	Digest   uint64 // of the rows as they were sent, before any was skipped
	Preceded uint64 // the producer's digest of its earlier writes, or 0
}

// Digest returns the digest of rows of this version that follow others with the
// digest before (0 for none). It covers only the cells that are not NULL, by column
// id, so a write that is repeated across a migration still matches.
func (v *Version) Digest(before uint64, rows *messages.Batch) uint64 {
	cells, encoded := make([][]byte, len(v.ids)), make([]byte, 0, 256)
	for row := range rows.Len() {
		rows.Cells(row, cells)
		encoded = binary.LittleEndian.AppendUint64(encoded[:0], before)
		for i, cell := range cells {
			if cell != nil {
				encoded = binary.AppendUvarint(binary.AppendUvarint(encoded, uint64(v.ids[i])), uint64(len(cell)))
				encoded = append(encoded, cell...)
			}
		}
		before = xxh3.Hash(encoded)
	}
	return before
}

// Marked is one write of a producer.
type Marked struct {
	Counter  uint64
	Digest   uint64
	Preceded uint64
	Outcome
}

// Mark is a producer's recent writes, oldest first, with adjacent counters. Later
// marks append to the same array, beyond this one's length.
type Mark []Marked

// Counter returns the producer's last counter, or 0.
func (m Mark) Counter() uint64 {
	if len(m) == 0 {
		return 0
	}
	return m[len(m)-1].Counter
}

// Find returns the write with a counter, if it is recent.
func (m Mark) Find(counter uint64) (Marked, bool) {
	if len(m) == 0 || counter < m[0].Counter || counter > m.Counter() {
		return Marked{}, false
	}
	return m[counter-m[0].Counter], true
}

func (m Mark) with(next Marked) Mark {
	m = append(m, next)
	return m[max(len(m)-recentMarks, 0):]
}

// Mark returns a producer's recent writes to the relation.
func (r *Relation) Mark(producer string) Mark {
	m, _ := r.marks.Get(producer)
	return m
}

// markKey gives each recent write a slot, so that a commit stores only its own.
func markKey(generation uint64, producer string, counter uint64) []byte {
	return append(append(stateKey(markRecord, generation), byte(counter%recentMarks)), producer...)
}

func (m Marked) encode() []byte {
	value := m.appendTo(appendUints(make([]byte, 0, 64), m.Counter, m.Digest))
	if m.Preceded != 0 {
		value = appendUints(value, m.Preceded)
	}
	return value
}

func decodeMarked(value []byte) (Marked, bool) {
	d := decoder{rest: value}
	m := Marked{Counter: d.uint(), Digest: d.uint(), Outcome: decodeOutcome(&d)}
	if len(d.rest) > 0 {
		m.Preceded = d.uint()
	}
	return m, d.done()
}
