package files

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	parquetmeta "github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

const (
	parquetMagic = "PAR1"
	// These are numbered as in the format's parquet.thrift, whose Go types arrow-go keeps internal.
	thriftRequired, thriftRepeated, thriftList, thriftFixedBytes = 0, 2, 3, 7
)

// readFooter reads a Parquet file's metadata, with what arrow-go would misread or refuse in the schema restated.
// It also returns, for each leaf, the kind of value that arrow-go gives as bytes, or 0.
func readFooter(ctx context.Context, f *file) (*parquetmeta.FileMetaData, []messages.Kind, error) {
	// The file ends with its footer, the footer's length and the magic.
	magic, end := make([]byte, len(parquetMagic)), f.size-8
	if _, err := f.data.ReadAt(magic, end+4); err != nil || string(magic) != parquetMagic {
		return nil, nil, errors.New("it does not end as a file without encryption does")
	}
	length, err := f.uint32At(end)
	if err != nil || length > end {
		return nil, nil, errImpossibleLength
	}
	footer := new(parquetmeta.FileMetaData)
	source := thrift.NewStreamTransportR(io.NewSectionReader(f.data, end-length, length))
	limits := &thrift.TConfiguration{MaxMessageSize: int32(min(length, largestBuffer))}
	if err := allocate(&footer.FileMetaData).Read(ctx, thrift.NewTCompactProtocolConf(source, limits)); err != nil {
		return nil, nil, err
	}
	kinds := restateLeaves(footer)
	restateLists(footer)
	root, err := schema.FromParquet(footer.GetSchema())
	if err != nil {
		return nil, nil, err
	}
	footer.Schema = schema.NewSchema(root.(*schema.GroupNode))
	markSpelledIntervals(footer, kinds)
	footer.SetSourceFileSize(f.size)
	footer.WriterVersion() // the first call parses it, and the row groups need it
	return footer, kinds, nil
}

// markSpelledIntervals gives their kind to the leaves of text that an export has listed as intervals.
func markSpelledIntervals(footer *parquetmeta.FileMetaData, kinds []messages.Kind) {
	var paths []string
	listed := footer.KeyValueMetadata().FindValue(codec.IntervalsKey)
	if listed == nil || json.Unmarshal([]byte(*listed), &paths) != nil {
		return
	}
	slices.Sort(paths)
	for i := range min(len(kinds), footer.Schema.NumColumns()) {
		leaf := footer.Schema.Column(i)
		_, found := slices.BinarySearch(paths, leaf.Path())
		if found && leaf.LogicalType().Equals(schema.StringLogicalType{}) {
			kinds[i] = messages.KindInterval
		}
	}
}

// allocate sets a pointer whose type cannot be named.
func allocate[T any](pointer **T) *T {
	*pointer = new(T)
	return *pointer
}

func restateLeaves(footer *parquetmeta.FileMetaData) (kinds []messages.Kind) {
	for _, e := range footer.GetSchema() {
		// A logical type from a later version of the format is ignored, which leaves the values as they are stored.
		if e.IsSetLogicalType() && e.LogicalType.CountSetFieldsLogicalType() == 0 {
			e.LogicalType = nil
		}
		switch converted := schema.ConvertedType(e.GetConvertedType()); {
		case e.GetNumChildren() > 0:
		case parquet.Type(e.GetType()) == parquet.Types.Int96:
			// arrow-go would count it in nanoseconds, which reach only from 1678 to 2261. The encodings are the same.
			*e.Type, e.TypeLength = thriftFixedBytes, new(int32(parquet.Int96SizeBytes))
			kinds = append(kinds, messages.KindTimestampNS)
		case converted == schema.ConvertedTypes.Interval:
			kinds = append(kinds, messages.KindInterval)
		case converted == schema.ConvertedTypes.JSON, e.IsSetLogicalType() && e.LogicalType.IsSetJSON():
			kinds = append(kinds, messages.KindJSON)
		case converted == schema.ConvertedTypes.Enum, e.IsSetLogicalType() && e.LogicalType.IsSetENUM():
			kinds = append(kinds, messages.KindText)
		default:
			kinds = append(kinds, 0)
		}
	}
	return kinds
}

// restateLists gives three levels to an older list whose repeated group starts with a repeated field. By the
// format's rules that group is the element, and may be a list or a map itself. The values' levels stay the same.
func restateLists(footer *parquetmeta.FileMetaData) {
	old := footer.GetSchema()
	restated := slices.Clone(old[:min(len(old), 1)])
	for i := 1; i < len(old); i++ {
		parent, e := old[i-1], *old[i]
		inList := parent.GetConvertedType() == thriftList || parent.IsSetLogicalType() && parent.LogicalType.IsSetLIST()
		if inList && e.GetRepetitionType() == thriftRepeated && e.GetNumChildren() > 0 &&
			old[i+1].GetRepetitionType() == thriftRepeated {
			middle := e
			middle.Name, middle.NumChildren, middle.ConvertedType, middle.LogicalType = "list", new(int32(1)), nil, nil
			restated = append(restated, &middle)
			*allocate(&e.RepetitionType) = thriftRequired
		}
		restated = append(restated, &e)
	}
	footer.FileMetaData.Schema = restated
}
