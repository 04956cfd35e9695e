package catalog

import (
	"encoding/binary"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// A change to a table or a view is stored as its row followed by two more cells: the operation, and for
// an update the old row. So runs and segments hold changes just as they hold a stream's rows.
//
// In a table with no primary key, values do not say which row is meant. So there a third cell has the sequence
// number of the row that an update or a delete ends.
const (
	opColumn    = "_leat_op"
	oldColumn   = "_leat_old"
	endedColumn = "_leat_ended"
)

var opCells = [...][]byte{
	messages.Insert: []byte("insert"),
	messages.Update: []byte("update"),
	messages.Delete: []byte("delete"),
}

// changeSchema returns the columns of the changes to some rows. An encoded row is also the encoding of a
// struct of its columns, so that is the old row's type, unless it would nest too deeply.
func changeSchema(rows *messages.Schema, keyless bool) (*messages.Schema, error) {
	withOld := func(old messages.Type) (*messages.Schema, error) {
		op := messages.Column{Name: opColumn, Type: messages.Type{Kind: messages.KindText}, NotNull: true}
		columns := append(rows.Columns(), op, messages.Column{Name: oldColumn, Type: old})
		if keyless {
			ended := messages.Column{Name: endedColumn, Type: messages.Type{Kind: messages.KindBigInt}}
			columns = append(columns, ended)
		}
		return messages.NewSchema(columns...)
	}
	asStruct := messages.Type{Kind: messages.KindStruct}
	for _, c := range rows.Columns() {
		asStruct.Fields = append(asStruct.Fields, messages.Field{Name: c.Name, Type: c.Type})
	}
	if schema, err := withOld(asStruct); err == nil {
		return schema, nil
	}
	return withOld(messages.Type{Kind: messages.KindBlob})
}

// AppendChange appends the stored form of a change. old is nil unless it is an update.
func AppendChange(dst []byte, op messages.Op, row, old []byte) []byte {
	dst = append(dst, row...)
	dst = codec.AppendCell(dst, opCells[op])
	return codec.AppendCell(dst, old)
}

// AppendEnded appends the further cell of a change to a table with no primary key. ended is 0 for an insert.
func AppendEnded(change []byte, ended uint64) []byte {
	if ended == 0 {
		return codec.AppendCell(change, nil)
	}
	return codec.AppendCell(change, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), ended))
}

// Ended returns what [AppendEnded] was given for one of some changes.
func (v *Version) Ended(changes *messages.Batch, i int) uint64 {
	cell := changes.Cell(i, v.Schema.Len()+2)
	if cell == nil {
		return 0
	}
	return binary.LittleEndian.Uint64(cell)
}

// AreChanges reports whether rows of the version are stored changes, and not plain rows.
func (v *Version) AreChanges(rows *messages.Batch) bool { return rows.Schema().Len() > v.Schema.Len() }

// SplitChange returns the parts of one stored change.
func (v *Version) SplitChange(change []byte) (op messages.Op, row, old []byte) {
	rest := change
	for range v.Schema.Len() {
		_, rest = codec.NextCell(rest)
	}
	row = change[:len(change)-len(rest)]
	name, rest := codec.NextCell(rest)
	old, _ = codec.NextCell(rest)
	switch name[0] {
	case 'u':
		return messages.Update, row, old
	case 'd':
		return messages.Delete, row, old
	}
	return messages.Insert, row, old
}

// OldRows returns the old rows of the updates among some rows, and where each update is. Both are nil if there is none.
func (v *Version) OldRows(rows *messages.Batch) (olds *messages.Batch, updates []int) {
	if !v.AreChanges(rows) {
		return nil, nil
	}
	var data []byte
	for i := range rows.Len() {
		if old := rows.Cell(i, v.Schema.Len()+1); old != nil {
			data = append(data, old...)
			updates = append(updates, i)
		}
	}
	if updates == nil {
		return nil, nil
	}
	return TrustedBatch(v.Schema, data), updates
}
