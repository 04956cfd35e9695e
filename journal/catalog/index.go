package catalog

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// IndexKind says which columns one of a relation's built-in indexes is over.
type IndexKind uint8

// The built-in indexes.
const (
	ByIdentity IndexKind = iota
	ByKey
	// ByOldKey has the routing key that an update took a row from, or 0. Only segments have
	// it: in the tail such a row is under both its keys in ByKey.
	ByOldKey
)

// KeyIndex returns the index that serves the routing key.
func (e *Entry) KeyIndex() IndexKind {
	if len(e.Identity) > 0 && slices.Equal(e.RoutingKey(), e.Identity) {
		return ByIdentity
	}
	return ByKey
}

// HashID returns the part of an identity key that indexes hold. So an index only proposes
// rows: each is read and compared before it counts.
func HashID(id identity.ID) uint64 { return binary.BigEndian.Uint64(id[:]) }

// HashKey returns what an index holds for an encoded key.
func HashKey(encoded []byte) uint64 { return HashID(identity.Sum(encoded)) }

// EachKey calls visit with each row's routing key, and then with an update's old key if that is
// another. The key is valid only during the call.
func (v *Version) EachKey(rows *messages.Batch, visit func(row int, key []byte)) {
	olds, updates := v.OldRows(rows)
	var key, oldKey []byte
	for row, update := 0, 0; row < rows.Len(); row++ {
		key = v.Key.AppendRow(key[:0], rows, row)
		visit(row, key)
		if update < len(updates) && updates[update] == row {
			oldKey = v.Key.AppendRow(oldKey[:0], olds, update)
			if !bytes.Equal(oldKey, key) {
				visit(row, oldKey)
			}
			update++
		}
	}
}

// Index is an index that a user made, as its relation's entry records it.
//
// A stream's is kept as its built-in ones are: in memory for the tail, and beside each segment. There it is
// a segment of its own, with a fingerprint for each row. A table's is in memory, as its current rows are.
type Index struct {
	Generation uint64     `json:"generation"` // a constraint's is that of no relation: see [Index.IsConstraint]
	Name       string     `json:"name"`
	Columns    []ColumnID `json:"columns"`
	Unique     bool       `json:"unique,omitempty"`
}

// FingerprintVersion returns the version of the segments that hold a stream's [Index].
var FingerprintVersion = sync.OnceValue(func() *Version {
	hash := messages.Column{Name: "hash", Type: messages.Type{Kind: messages.KindBigInt}, NotNull: true}
	return Constant([]string{"hash"}, hash).Version()
})

// Fingerprint returns the cell that stands for some values of an index's columns, each as [Column.Canonical] gives it.
func Fingerprint(cells [][]byte) []byte {
	var framed []byte
	for _, cell := range cells {
		framed = codec.AppendCell(framed, cell)
	}
	return binary.LittleEndian.AppendUint64(nil, HashValue(framed))
}

// HashValue returns the fingerprint, as a number, of a value from [Entry.AppendValue].
func HashValue(value []byte) uint64 { return xxh3.Hash(value) }

// Fingerprint returns that of an encoded row of some version, in one of the relation's indexes.
func (e *Entry) Fingerprint(x *Index, v *Version, row []byte) []byte {
	cells := make([][]byte, len(x.Columns))
	for i, id := range x.Columns {
		column, cell := e.cellOf(id, v, row)
		cells[i] = column.Canonical(cell)
	}
	return Fingerprint(cells)
}

// cellOf returns what an encoded row of some version has in a column, and the column in whose type that is.
func (e *Entry) cellOf(id ColumnID, v *Version, row []byte) (_ *Column, cell []byte) {
	position := v.Position(id)
	if position < 0 {
		added := e.ColumnByID(id)
		return &added, added.Fill
	}
	for range position + 1 {
		cell, row = codec.NextCell(row)
	}
	return &v.columns[position], cell
}

// IndexColumns returns the ids of the columns of a new index, or why they cannot have one.
func (e *Entry) IndexColumns(names []string) ([]ColumnID, error) {
	if e.Kind == messages.View || len(names) == 0 {
		return nil, messages.ErrInvalid.Errorf("an index needs a stream or a table, and at least one column")
	}
	var ids []ColumnID
	for _, name := range names {
		c, err := e.Column(name)
		switch {
		case err != nil:
			return nil, err
		case c.ID < 0 || !schema.EqualAsBytes(c.Type):
			return nil, messages.ErrInvalid.Errorf(
				"%q cannot be indexed: use a column that is not a float, INTERVAL, JSON, nested or a system column",
				c.Name)
		case slices.Contains(ids, c.ID):
			return nil, messages.ErrInvalid.Errorf("the index names %q twice", c.Name)
		}
		ids = append(ids, c.ID)
	}
	return ids, nil
}
