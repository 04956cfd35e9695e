package catalog

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// TimersGeneration is that of leat_timers, the table of scheduled writes. Every store has it without creating it,
// and so it takes a number that no created relation reaches.
const TimersGeneration = 1 << 40

// Timer is a row of leat_timers.
type Timer struct {
	Name     string `leat:",primary"`
	Relation string
	Due      time.Time
	Error    *string // why the write was refused when it was due

	// The write: its relation's generation, its other terms, and its rows in the columns of a version.
	Generation  int64
	Terms       TimerTerms `leat:",type=JSON"`
	EncodedRows []byte     `leat:",notnull"`
}

// TimerTerms is what a scheduled write asks for beyond storing its rows.
type TimerTerms struct {
	Version      int             `json:"version,omitempty"`
	Absent       []byte          `json:"absent,omitempty"` // the bitmap of the columns that its rows lack
	Action       messages.Action `json:"action,omitempty"`
	SkipExisting bool            `json:"skip_existing,omitempty"`
	IfSeq        *uint64         `json:"if_seq,omitempty"`
	IfKeys       []TimerKey      `json:"if_keys,omitempty"`
	Owner        messages.Owner  `json:"owner,omitempty"`
}

// TimerKey is a condition on an encoded routing key.
type TimerKey struct {
	Key []byte `json:"key"`
	Seq uint64 `json:"seq"`
}

// TimersEntry returns the entry that leat_timers has until it is first altered or trimmed.
var TimersEntry = sync.OnceValue(func() *Entry {
	definition, err := messages.DefinitionOf[Timer](messages.Timers)
	if err != nil {
		panic(err)
	}
	record := NewRecord(definition, 0)
	record.Retention = time.Hour // of its changes; a pending timer is a current row, and stays
	entry, err := NewEntry(TimersGeneration, record)
	if err != nil {
		panic(err)
	}
	return entry
})

// TimerDue returns when an encoded row of leat_timers is due, and whether its write has been refused.
func TimerDue(row []byte) (due timeline.Moment, refused bool) {
	var cells [4][]byte // through the error
	for i := range cells {
		cells[i], row = codec.NextCell(row)
	}
	return timeline.Moment(binary.LittleEndian.Uint64(cells[2])), cells[3] != nil
}
