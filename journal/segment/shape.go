package segment

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/leatdb/leat/messages"
)

const (
	noFieldID   = -1
	identityKey = "leat.identity"
)

// shape is a layout as Parquet sees it: a tree of nodes whose leaves hold the values.
type shape struct {
	columns []*node // of the layout's schema
	leaves  []*leaf // those of the columns, then the system columns
	own     int     // how many leaves the columns have
	flat    bool    // no column is nested
	id, seq int     // the leaves of _leat_id and _leat_seq; _leat_commit and _leat_ts follow seq
	parquet *schema.Schema

	hugeIntsAsDecimals bool    // see [Layout]
	partIDs            []int32 // those of the layout's that no part has yet
	portable           bool    // see [Info]

	identity string // the file's metadata, if the layout has an identity
}

// node is a column or a part of one.
type node struct {
	kind       messages.Kind
	def        uint8 // the definition level at which it is not NULL
	rep        uint8 // the repetition level of a list's or a map's later entries
	parts      []*node
	first, end int // its leaves
}

func (l *Layout) compiled() (*shape, error) {
	l.once.Do(func() { l.shape, l.shapeErr = compile(l) })
	return l.shape, l.shapeErr
}

func compile(l *Layout) (*shape, error) {
	if len(l.FieldIDs) != l.Schema.Len() {
		return nil, messages.ErrInvalid.Errorf("a segment has %d field ids for %d columns",
			len(l.FieldIDs), l.Schema.Len())
	}
	s := &shape{flat: true, hugeIntsAsDecimals: l.HugeIntsAsDecimals, partIDs: l.PartIDs, portable: true}
	columns := append(l.Schema.Columns(), l.systemColumns()...)
	fields := make(schema.FieldList, len(columns))
	for i, c := range columns {
		id := systemFields[c.Name]
		if i < len(l.FieldIDs) {
			id = l.FieldIDs[i]
		}
		n, field, err := s.add(messages.Field{Name: c.Name, Type: c.Type}, c.NotNull, id, 0, 0)
		if err != nil {
			return nil, messages.ErrInvalid.Errorf("a segment cannot hold the column %q: %w", c.Name, err)
		}
		fields[i] = field
		if n.parts == nil && c.Type.Kind != messages.KindJSON {
			s.leaves[n.first].bounded = true
		}
		if i < l.Schema.Len() {
			s.columns = append(s.columns, n)
			s.own = n.end
			s.flat = s.flat && n.parts == nil
		}
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, noFieldID)
	if err != nil {
		return nil, err
	}
	s.parquet = schema.NewSchema(root)
	if l.Stamped {
		s.seq = len(s.leaves) - 3
		for _, lf := range s.leaves[s.seq:] {
			lf.rising = true
		}
	}
	if len(l.Identity) == 0 {
		return s, nil
	}
	s.id = s.own
	s.leaves[s.id].random, s.leaves[s.id].bounded = true, false
	names, err := json.Marshal(l.Identity)
	s.identity = string(names)
	return s, err
}

var systemFields = map[string]int32{
	messages.IDColumn: IDField, messages.SeqColumn: SeqField,
	messages.CommitColumn: CommitField, messages.TimeColumn: TimeField,
}

func (l *Layout) systemColumns() (columns []messages.Column) {
	add := func(name string, t messages.Type) {
		columns = append(columns, messages.Column{Name: name, Type: t, NotNull: true})
	}
	if len(l.Identity) > 0 {
		add(messages.IDColumn, messages.Type{Kind: messages.KindBytes, Size: 16})
	}
	if l.Stamped {
		add(messages.SeqColumn, messages.Type{Kind: messages.KindBigInt})
		add(messages.CommitColumn, messages.Type{Kind: messages.KindBigInt})
		add(messages.TimeColumn, messages.Type{Kind: messages.KindTimestampTZ})
	}
	return columns
}

// add appends a field's leaves. def and rep are the levels of what encloses it.
func (s *shape) add(f messages.Field, required bool, id int32, def, rep uint8) (*node, schema.Node, error) {
	repetition := parquet.Repetitions.Required
	if !required {
		repetition, def = parquet.Repetitions.Optional, def+1
	}
	n := &node{kind: f.Type.Kind, def: def, rep: rep + 1, first: len(s.leaves)}
	if n.kind == messages.KindHugeInt && s.hugeIntsAsDecimals {
		f.Type = messages.Type{Kind: messages.KindDecimal, Precision: 38}
	}
	if len(f.Type.Fields) == 0 {
		lf, field, err := newLeaf(f, repetition, id)
		lf.def, lf.rep = def, rep
		s.leaves = append(s.leaves, lf)
		n.end = len(s.leaves)
		return n, field, err
	}
	var logical schema.LogicalType
	var entry string
	parts := slices.Clone(f.Type.Fields)
	switch n.kind {
	case messages.KindList:
		logical, entry = schema.NewListLogicalType(), "list"
		parts[0].Name = "element"
	case messages.KindMap:
		logical, entry = schema.MapLogicalType{}, "key_value"
		parts[0].Name, parts[1].Name = "key", "value"
	}
	if logical != nil {
		def, rep = def+1, rep+1
	}
	var fields schema.FieldList
	for i, part := range parts {
		child, field, err := s.add(part, n.kind == messages.KindMap && i == 0, s.nextPartID(), def, rep)
		if err != nil {
			return nil, nil, err
		}
		n.parts = append(n.parts, child)
		fields = append(fields, field)
	}
	n.end = len(s.leaves)
	if logical == nil {
		group, err := schema.NewGroupNode(f.Name, repetition, fields, id)
		return n, group, err
	}
	entries, err := schema.NewGroupNode(entry, parquet.Repetitions.Repeated, fields, noFieldID)
	if err != nil {
		return nil, nil, err
	}
	group, err := schema.NewGroupNodeLogical(f.Name, repetition, schema.FieldList{entries}, logical, id)
	return n, group, err
}

func (s *shape) nextPartID() int32 {
	if len(s.partIDs) == 0 {
		s.portable = false
		return noFieldID
	}
	id := s.partIDs[0]
	s.partIDs = s.partIDs[1:]
	return id
}
