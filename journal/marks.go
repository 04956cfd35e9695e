package journal

import (
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Outcome is what a write came to. First and Stamp are zero if it stored no row.
type Outcome struct {
	First uint64
	timeline.Stamp
	Skipped uint64
}

// Receipt returns what the writer is told.
func (o Outcome) Receipt(cursors timeline.Cursors) messages.Receipt {
	if o.First == 0 {
		return messages.Receipt{Skipped: o.Skipped}
	}
	return messages.Receipt{
		First: o.First, Last: o.Last, Time: o.Time.Time(), Cursor: cursors.After(o.Stamp), Skipped: o.Skipped,
	}
}

func (o Outcome) appendTo(value []byte) []byte {
	return fields.Append(value, o.First, o.Last, uint64(o.Time), o.Skipped)
}

func decodeOutcome(r *fields.Reader) Outcome {
	return Outcome{
		First:   r.Uint(),
		Stamp:   timeline.Stamp{Last: r.Uint(), Time: timeline.Moment(r.Uint())},
		Skipped: r.Uint(),
	}
}

// Marked is one write of a producer. See [op.Claim].
type Marked struct {
	Counter  uint64
	Digest   uint64
	Cleared  uint64
	Preceded uint64
	Together RelationBits // of a transaction on several relations, since its digest covers their rows too
	Outcome
}

// RelationBits has a bit for each of some relations. Others may share those bits.
type RelationBits uint64

func bitOf(generation uint64) RelationBits { return 1 << (generation % 64) }

func (m Marked) encode() []byte {
	value := m.appendTo(fields.Append(make([]byte, 0, 64), m.Counter, m.Digest))
	optional := []uint64{m.Preceded, m.Cleared, uint64(m.Together)}
	for len(optional) > 0 && optional[len(optional)-1] == 0 {
		optional = optional[:len(optional)-1]
	}
	return fields.Append(value, optional...)
}

func decodeMarked(value []byte) (Marked, bool) {
	r := fields.Reader{Rest: value}
	m := Marked{Counter: r.Uint(), Digest: r.Uint(), Outcome: decodeOutcome(&r)}
	m.Preceded, m.Cleared, m.Together = r.Optional(), r.Optional(), RelationBits(r.Optional())
	return m, r.Done()
}

// Mark is a producer's recent writes, oldest first, with adjacent counters.
type Mark []Marked

// Mark returns a producer's recent writes to the relation.
func (r *Relation) Mark(producer string) Mark {
	writes, _ := r.marks.Get(producer)
	return writes.Items()
}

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

// mark stores a producer's next write.
func (t *transition) mark(d *draft, claim op.Claim, outcome Outcome) {
	if !d.ownsMarks {
		d.marks, d.ownsMarks = d.marks.Copy(), true
	}
	marked := Marked{
		Counter: claim.Counter, Digest: claim.Digest, Cleared: claim.Cleared, Preceded: claim.Preceded,
		Together: t.together, Outcome: outcome,
	}
	writes, _ := d.marks.Get(claim.Producer)
	writes, _ = writes.Append(marked)
	d.marks.Set(claim.Producer, writes.Last(messages.RecentWrites))
	t.put(disk.State, markKey(d.Generation(), claim.Producer, claim.Counter), marked.encode())
}
