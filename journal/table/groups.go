package table

import (
	"bytes"

	"github.com/leatdb/leat/messages/codec"
)

// This file reads and writes the hidden table in which a view keeps the state of each group.

// SetGroup changes one group's state. A nil state deletes the group.
func (e *Editor) SetGroup(key string, state []byte) {
	keyCell := append([]byte{}, key...) // never nil, which would be NULL
	rowKey := string(e.version.RowKey.AppendCells(nil, keyCell))
	if state == nil {
		e.delete(rowKey)
		return
	}
	row := codec.AppendCell(codec.AppendCell(nil, keyCell), state)
	if old, _ := e.rows.tree.Get(rowKey); !bytes.Equal(old.data, row) {
		e.put(rowKey, row)
	}
}

// Groups returns each group's key and state.
func (r *Rows) Groups() (keys []string, states [][]byte) {
	r.tree.Scan(func(_ string, row Row) bool {
		key, rest := codec.NextCell(row.data)
		state, _ := codec.NextCell(rest)
		keys, states = append(keys, string(key)), append(states, state)
		return true
	})
	return keys, states
}
