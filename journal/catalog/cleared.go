package catalog

import (
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Rows keep the columns that they were written with. When their file is written again, the cells of a column that has
// since been dropped are cleared: they become those of [Version.Blank]. No read gives such a cell.

// KeepsTrimmedKeys reports whether a routing key's last number outlasts its rows. It does not in a stream that has
// only an identity, where that would keep something of every row.
func (e *Entry) KeepsTrimmedKeys() bool { return e.HasRows() || len(e.Key) > 0 }

// HoldsDropped reports whether a file has values of a column that was dropped by the version through. Its rows are
// of one version, and were cleared as of another, or of 0. A view's rows are told apart by all their values, and
// so are never cleared.
func (e *Entry) HoldsDropped(version, cleared, through int) bool {
	if max(version, cleared) >= through || e.Kind == messages.View || e.Hidden {
		return false
	}
	then, now := e.versions[max(version, cleared)], e.versions[through]
	return slices.ContainsFunc(e.versions[version].IDs, func(id ColumnID) bool {
		return then.Position(id) >= 0 && now.Position(id) < 0
	})
}

// Clear returns some rows that begin with the version's columns, with the cells cleared that a later version lacks.
func (v *Version) Clear(rows *messages.Batch, later *Version) *messages.Batch {
	blank := v.Blank()
	appendCleared := func(dst, row []byte) (cleared, rest []byte) {
		blanks := blank
		for _, id := range v.IDs {
			var cell, empty []byte
			cell, row = codec.NextCell(row)
			empty, blanks = codec.NextCell(blanks)
			if later.Position(id) < 0 {
				cell = empty
			}
			dst = codec.AppendCell(dst, cell)
		}
		return dst, row
	}
	data, oldAt := make([]byte, 0, len(rows.Bytes())), rows.Schema().Index(oldColumn)
	for rest := rows.Bytes(); len(rest) > 0; {
		data, rest = appendCleared(data, rest)
		for position := len(v.IDs); position < rows.Schema().Len(); position++ {
			var cell []byte
			cell, rest = codec.NextCell(rest)
			if position == oldAt && cell != nil {
				cell, _ = appendCleared(nil, cell)
			}
			data = codec.AppendCell(data, cell)
		}
	}
	return TrustedBatch(rows.Schema(), data)
}
