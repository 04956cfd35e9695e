package table

import (
	"encoding/binary"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// A table with no primary key keeps each row under its routing key, if it has one, and then its sequence number. So
// an update moves a row to another row key. A view can take any one of equal rows for a delete, but here a statement
// may tell them apart by their system columns, and so a change records the number of the row that it ends.

const seqBytes = 8

func keylessKey(v *catalog.Version, row []byte, seq uint64) string {
	return string(binary.BigEndian.AppendUint64(routingKey(v, row), seq))
}

// seqOf undoes keylessKey.
func seqOf(key string) uint64 { return binary.BigEndian.Uint64([]byte(key[len(key)-seqBytes:])) }

// keylessChange is one stored change.
type keylessChange struct {
	row   []byte // that it makes; nil for a delete
	ends  []byte // the row that it ends; nil for an insert
	ended uint64 // and that row's number
}

func keylessChangeAt(v *catalog.Version, changes *messages.Batch, i int) keylessChange {
	op, row, old := v.SplitChange(rows.Encoded(changes, i))
	if op == messages.Delete {
		row, old = nil, row
	}
	return keylessChange{row: row, ends: old, ended: v.Ended(changes, i)}
}

// changeKeyless applies the change numbered r.seq.
func (r *Rows) changeKeyless(v *catalog.Version, c keylessChange, commit *timeline.Stamp) {
	if c.ends != nil {
		r.remove(keylessKey(v, c.ends, c.ended))
	}
	if c.row != nil {
		r.set(keylessKey(v, c.row, r.seq), v, c.row, commit)
	}
}

// applyKeyless is [Editor.Apply].
func (e *Editor) applyKeyless(batch *messages.Batch, action messages.Action, skipExisting bool) error {
	if action != messages.InsertRows {
		return e.entry.Takes(action)
	}
	for i := range batch.Len() {
		e.given++
		if row := rows.Encoded(batch, i); skipExisting && e.isTaken(row) {
			e.skipped++
		} else {
			e.putKeyless("", row)
		}
	}
	return nil
}

// putKeyless adds a row in place of the one that has a key, or beside the others if the key is empty.
func (e *Editor) putKeyless(key string, row []byte) {
	e.show(row)
	op, ends := messages.Insert, []byte(nil)
	old, replaced := e.rows.remove(key)
	if replaced {
		op, ends = messages.Update, old.As(e.version)
	}
	e.rows.seq++
	key = keylessKey(e.version, row, e.rows.seq)
	e.rows.set(key, e.version, row, e.commit)
	e.noteClashes(key, Row{}, row) // any that the old row had are under its key
	e.changes = catalog.AppendEnded(catalog.AppendChange(e.changes, op, row, ends), old.Seq)
}

// replayKeyless is [Editor.Replay] for one change. The rows that the other editor made have other numbers here.
func (e *Editor) replayKeyless(c keylessChange, after uint64) {
	if c.ended > after {
		c.ended += e.first - 1 - after
	}
	var key string
	if c.ends != nil {
		key = keylessKey(e.version, c.ends, c.ended)
	}
	if c.row == nil {
		e.delete(key)
	} else {
		e.putKeyless(key, c.row)
	}
}

// IsAfter reports whether a row key of a table with no primary key is that of a row made after a sequence number.
func IsAfter(key string, seq uint64) bool { return seqOf(key) > seq }
