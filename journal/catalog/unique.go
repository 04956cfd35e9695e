package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// A row's value in a unique index is its canonical cells in the index's columns, framed. So it outlasts a migration,
// and two are the same only if their bytes are.

// UniqueIndexes returns the indexes whose values no two rows share, those of constraints included.
func (e *Entry) UniqueIndexes() []*Index {
	var unique []*Index
	for i := range e.Indexes {
		if e.Indexes[i].Unique {
			unique = append(unique, &e.Indexes[i])
		}
	}
	return unique
}

// HasIndex reports whether it has the index with a generation.
func (e *Entry) HasIndex(generation uint64) bool {
	return slices.ContainsFunc(e.Indexes, func(x Index) bool { return x.Generation == generation })
}

// HasUnique reports whether it has any unique index.
func (e *Entry) HasUnique() bool {
	return slices.ContainsFunc(e.Indexes, func(x Index) bool { return x.Unique })
}

// SameUnique reports whether two entries have the same unique indexes.
func (e *Entry) SameUnique(other *Entry) bool {
	return slices.EqualFunc(e.UniqueIndexes(), other.UniqueIndexes(), func(a, b *Index) bool {
		return a.Generation == b.Generation && slices.Equal(a.Columns, b.Columns)
	})
}

// AppendValue appends the value that an encoded row of some version has in an index. If a part of that is NULL,
// the row is like no other, and the result is nil.
func (e *Entry) AppendValue(dst []byte, x *Index, v *Version, row []byte) []byte {
	for _, id := range x.Columns {
		column, cell := e.cellOf(id, v, row)
		if cell == nil {
			return nil
		}
		dst = codec.AppendCell(dst, column.Canonical(cell))
	}
	return dst
}

// ErrTaken refuses an encoded row, because another has its value in a unique index. number is the row's place in its
// write, and holder the other's sequence number, or 0 if that is in the same write.
func (e *Entry) ErrTaken(x *Index, v *Version, row []byte, number int, holder uint64) *messages.Error {
	problem := "already has a row"
	if holder == 0 {
		problem = "would have two rows"
	}
	refusal := messages.ErrConflict.Errorf("%q %s with %s, which breaks the unique %s %q",
		e.Name, problem, e.formatValue(x, v, row), x.Noun(), x.Name)
	refusal.Row, refusal.Actual = number, holder
	return refusal
}

// ErrRepeated refuses a unique index, because an encoded row that exists shares its value with another.
func (e *Entry) ErrRepeated(x *Index, v *Version, row []byte) *messages.Error {
	return messages.ErrConflict.Errorf("%q has several rows with %s, which breaks the unique %s %q",
		e.Name, e.formatValue(x, v, row), x.Noun(), x.Name)
}

func (e *Entry) formatValue(x *Index, v *Version, row []byte) string {
	parts := make([]string, len(x.Columns))
	for i, id := range x.Columns {
		column, cell := e.cellOf(id, v, row)
		text := column.Type.Format(cell)
		if column.Type.Width() == 0 {
			text = fmt.Sprintf("%.100q", text)
		}
		parts[i] = fmt.Sprintf("%q = %s", e.ColumnByID(id).Name, text)
	}
	return strings.Join(parts, " and ")
}
