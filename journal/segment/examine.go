package segment

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Found is what a segment's files say of themselves.
type Found struct {
	Relation string
	// Layout has the types that Parquet can tell apart, so JSON, a HUGEINT or an INTERVAL is TEXT.
	Layout *Layout
	Info   Info // enough to read the rows by
}

// NameOf returns the name of the segment whose Parquet file has a name, and reports whether it is such a file's.
func NameOf(file string) (string, bool) { return strings.CutSuffix(file, dataSuffix) }

// Examine describes a segment that has no record. Its footer has no checksum of its own, so it is
// [messages.ErrCorrupt] unless the whole Parquet file has the checksum that the side file gives.
func Examine(ctx context.Context, files disk.Files, name string) (*Found, error) {
	r := &Reader{files: files, data: name + dataSuffix, side: name + sideSuffix}
	var header [32]byte
	if err := files.ReadAt(r.side, header[:], 0); err != nil {
		return nil, r.failed(r.side, err)
	}
	state, err := files.Stat(r.data)
	if err != nil {
		return nil, r.failed(r.data, err)
	}
	info := Info{
		Name: name, Format: int(le.Uint32(header[8:])),
		Data: Extent{Size: state.Size, Sum: le.Uint64(header[24:])}, Side: Extent{Size: int64(len(header))},
	}
	if err := r.checkWhole(ctx, r.data, info.Data, nil); err != nil {
		return nil, err
	}
	found, err := describe(files, info)
	if err != nil {
		return nil, r.corrupt(r.data, err.Error())
	}
	return found, nil
}

func describe(files disk.Files, info Info) (*Found, error) {
	footer, err := readFooter(files, info.Name+dataSuffix)
	if err != nil {
		return nil, err
	}
	relation := footer.KeyValueMetadata().FindValue(relationKey)
	if relation == nil || info.Format != format {
		return nil, errNoFooter
	}
	info.Rows = int(footer.GetNumRows())
	if info.Directory, err = findDirectory(files, info, footer); err != nil {
		return nil, err
	}
	layout, err := layoutOf(footer.Schema)
	if err != nil {
		return nil, err
	}
	if identity := footer.KeyValueMetadata().FindValue(identityKey); identity != nil {
		err = json.Unmarshal([]byte(*identity), &layout.Identity)
	}
	return &Found{Relation: *relation, Layout: layout, Info: info}, err
}

// findDirectory relies on the order of the parts: the last stripe's record, the directory, and the page index.
func findDirectory(files disk.Files, info Info, footer *metadata.FileMetaData) (Extent, error) {
	end := info.Data.Size
	for _, group := range footer.GetRowGroups() {
		for _, chunk := range group.GetColumns() {
			for _, offset := range []*int64{chunk.ColumnIndexOffset, chunk.OffsetIndexOffset} {
				if offset != nil {
					end = min(end, *offset)
				}
			}
		}
	}
	var last [stripeBytes]byte
	if err := files.ReadAt(info.Name+dataSuffix, last[:], end-stripeBytes); err != nil {
		return Extent{}, err
	}
	record := readExtent(last[4:])
	start := record.Offset + record.Size
	if int(le.Uint32(last[:])) != info.Rows || start < 0 || start >= end {
		return Extent{}, errNoFooter
	}
	directory := make([]byte, end-start)
	err := files.ReadAt(info.Name+dataSuffix, directory, start)
	return Extent{Offset: start, Size: end - start, Sum: xxh3.Hash(directory)}, err
}

// Fits reports whether the files could have been written with a layout.
func (f *Found) Fits(l *Layout) bool {
	s, err := l.compiled()
	if err != nil {
		return false
	}
	seen, err := layoutOf(s.parquet)
	return err == nil && seen.Schema.Equal(f.Layout.Schema) && slices.Equal(l.FieldIDs, f.Layout.FieldIDs) &&
		l.Stamped == f.Layout.Stamped && slices.Equal(l.Identity, f.Layout.Identity)
}

// layoutOf undoes [compile], but for the identity.
func layoutOf(file *schema.Schema) (*Layout, error) {
	l := new(Layout)
	var columns []messages.Column
	for i := range file.Root().NumFields() {
		n := file.Root().Field(i)
		if n.FieldID() < 0 || n.FieldID() >= IDField { // older files gave the system columns no ids
			l.Stamped = l.Stamped || n.Name() == messages.SeqColumn
			continue
		}
		t, err := messages.ParseType(typeOf(n).String())
		if err != nil {
			return nil, err
		}
		required := n.RepetitionType() == parquet.Repetitions.Required
		columns = append(columns, messages.Column{Name: n.Name(), Type: t, NotNull: required})
		l.FieldIDs = append(l.FieldIDs, n.FieldID())
	}
	var err error
	l.Schema, err = messages.NewSchema(columns...)
	return l, err
}

func typeOf(n schema.Node) messages.Type {
	group, nested := n.(*schema.GroupNode)
	if !nested {
		return leafType(n.(*schema.PrimitiveNode))
	}
	t := messages.Type{Kind: messages.KindStruct}
	if group.LogicalType().Equals(schema.NewListLogicalType()) {
		t.Kind = messages.KindList
	} else if group.LogicalType().Equals(schema.MapLogicalType{}) {
		t.Kind = messages.KindMap
	}
	if t.Kind != messages.KindStruct {
		group = group.Field(0).(*schema.GroupNode)
	}
	for i := range group.NumFields() {
		t.Fields = append(t.Fields, messages.Field{Name: group.Field(i).Name(), Type: typeOf(group.Field(i))})
	}
	return t
}

// leafType returns the type for which [newLeaf] gives a node.
func leafType(n *schema.PrimitiveNode) messages.Type {
	if d := n.DecimalMetadata(); d.IsSet {
		return messages.Type{Kind: messages.KindDecimal, Precision: int(d.Precision), Scale: int(d.Scale)}
	}
	if n.LogicalType().Equals(schema.JSONLogicalType{}) { // as older files have
		return messages.Type{Kind: messages.KindText}
	}
	for _, kind := range []messages.Kind{
		messages.KindBoolean, messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindFloat,
		messages.KindDouble, messages.KindText, messages.KindBlob, messages.KindUUID,
		messages.KindDate, messages.KindTime, messages.KindTimestamp, messages.KindTimestampTZ,
		messages.KindTimestampNS,
	} {
		t := messages.Type{Kind: kind}
		_, made, err := newLeaf(messages.Field{Name: n.Name(), Type: t}, n.RepetitionType(), noFieldID)
		if err == nil && made.(*schema.PrimitiveNode).PhysicalType() == n.PhysicalType() &&
			made.LogicalType().Equals(n.LogicalType()) {
			return t
		}
	}
	return messages.Type{Kind: messages.KindBytes, Size: n.TypeLength()}
}
