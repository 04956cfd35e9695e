package table

import (
	"bytes"
	"encoding/binary"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// A row of a checkpoint is a current row followed by three cells: its number, and its commit's end and time.
const (
	numberBytes = 8
	placeBytes  = 3 * (1 + numberBytes) // with the length before each
)

// AppendCheckpointed appends the row as a checkpoint with a version's columns holds it.
func (r Row) AppendCheckpointed(dst []byte, v *catalog.Version) []byte {
	return r.AppendStamps(append(dst, r.As(v)...))
}

// AppendStamps appends the cells of the row's system columns: its number, and its commit's end and time.
func (r Row) AppendStamps(dst []byte) []byte {
	for _, n := range [...]uint64{r.Seq, r.Commit.Last, uint64(r.Commit.Time)} {
		var cell [numberBytes]byte
		binary.LittleEndian.PutUint64(cell[:], n)
		dst = codec.AppendCell(dst, cell[:])
	}
	return dst
}

// Restore reads a checkpoint, whose rows are in the order of their keys. It leaves out those that are erased.
func (t Table) Restore(checkpoint *extent.Checkpoint) (*Rows, error) {
	v, holes := t.Versions()[checkpoint.VersionNumber], t.Holes()
	restored := newRows()
	restored.seq = checkpoint.Seq
	columns, commits := v.Schema.Len(), map[uint64]*timeline.Stamp{}
	cells := make([][]byte, columns+3)
	load := func(run *extent.Run) error {
		for i := range run.Rows.Len() {
			run.Rows.Cells(i, cells)
			number := func(n int) uint64 { return binary.LittleEndian.Uint64(cells[columns+n]) }
			seq, last := number(0), number(1)
			if holes.Has(seq) {
				continue
			}
			if commits[last] == nil {
				commits[last] = &timeline.Stamp{Last: last, Time: timeline.Moment(number(2))}
			}
			encoded := rows.Encoded(run.Rows, i)
			data := bytes.Clone(encoded[:len(encoded)-placeBytes])
			row := Row{Seq: seq, Commit: commits[last], data: data, version: v}
			switch {
			case v.Keyless:
				restored.tree.Load(keylessKey(v, row.data, seq), row)
			case v.RowKey == nil:
				restored.tree.Load(viewKey(v, row.data, seq), row)
			default:
				restored.tree.Load(string(v.RowKey.AppendRow(nil, run.Rows, i)), row)
			}
		}
		return nil
	}
	for _, segment := range checkpoint.Segments {
		if err := segment.Each(load); err != nil {
			return nil, err
		}
	}
	return restored, nil
}
