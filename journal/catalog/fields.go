package catalog

import (
	"strconv"
	"sync"

	"github.com/leatdb/leat/messages"
)

// Iceberg finds every field of a Parquet file by its id, at any depth. So the parts of nested columns have ids too,
// which last as long as the parts do. They are not stored, since they follow from a relation's versions.

// Field ids begin here for the parts of columns, and for the columns that are the engine's. No column's comes near.
const firstPartField, firstExtraField = 1 << 24, 1 << 30

// Field is a stored column, or a part of one, with its Parquet field id.
type Field struct {
	ID      int32
	Name    string
	Type    messages.Type
	NotNull bool
	Parts   []Field // one for each of the type's fields
}

// Fields returns those of the stored columns. The slice is shared. It is nil for a view.
func (v *Version) Fields() []Field { return v.numbering().fields }

// numbering is the field ids of one version.
type numbering struct {
	fields []Field
	ids    map[partKey]int32
	next   int32 // no earlier version has used it
}

// partKey tells a part from all others, in any version.
type partKey struct {
	parent int32
	name   string
}

var noNumbering = &numbering{next: firstPartField}

func unnumbered() *numbering { return noNumbering }

func (v *Version) setNumbering(earlier []*Version) {
	v.numbering = unnumbered
	if v.ofView {
		return
	}
	previous := unnumbered
	if len(earlier) > 0 {
		previous = earlier[len(earlier)-1].numbering
	}
	v.numbering = sync.OnceValue(func() *numbering { return v.number(previous()) })
}

func (v *Version) number(previous *numbering) *numbering {
	n := &numbering{ids: map[partKey]int32{}, next: previous.next}
	for i, c := range v.Stored.Columns() {
		f := Field{ID: v.fieldID(i), Name: c.Name, Type: c.Type, NotNull: c.NotNull}
		if i != len(v.IDs)+1 {
			f.Parts = n.partsOf(f, previous)
		} else if old := n.oldRow(v, f.ID, previous); f.Type.Kind == messages.KindStruct {
			f.Parts = old
		}
		n.fields = append(n.fields, f)
	}
	return n
}

// oldRow numbers the columns inside _leat_old, which may be renamed, unlike a struct's fields. They keep their ids
// while it nests too deeply to be a struct.
func (n *numbering) oldRow(v *Version, id int32, previous *numbering) (parts []Field) {
	for _, c := range v.columns {
		key := partKey{id, strconv.Itoa(int(c.ID))}
		parts = append(parts, n.part(key, messages.Field{Name: c.Name, Type: c.Type}, previous))
	}
	return parts
}

func (n *numbering) partsOf(f Field, previous *numbering) (parts []Field) {
	for i, part := range f.Type.Fields {
		key := partKey{f.ID, strconv.Itoa(i)}
		if f.Type.Kind == messages.KindStruct {
			key.name = messages.FoldName(part.Name)
		}
		parts = append(parts, n.part(key, part, previous))
	}
	return parts
}

func (n *numbering) part(key partKey, part messages.Field, previous *numbering) Field {
	id, known := previous.ids[key]
	if !known {
		id = n.next
		n.next++
	}
	n.ids[key] = id
	f := Field{ID: id, Name: part.Name, Type: part.Type}
	f.Parts = n.partsOf(f, previous)
	return f
}

// fieldID returns that of the stored column at a position.
func (v *Version) fieldID(position int) int32 {
	if position < len(v.IDs) {
		return int32(v.IDs[position])
	}
	return int32(firstExtraField + position - len(v.IDs))
}

// appendPartIDs appends the ids of all that is inside some fields, depth first.
func appendPartIDs(ids []int32, fields ...Field) []int32 {
	for _, f := range fields {
		for _, part := range f.Parts {
			ids = appendPartIDs(append(ids, part.ID), part)
		}
	}
	return ids
}
