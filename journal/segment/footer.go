package segment

import (
	"errors"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

const parquetMagic = "PAR1"

var properties = parquet.NewWriterProperties(parquet.WithCreatedBy("leat"))

// footer collects a Parquet file's metadata and page index.
type footer struct {
	file   *metadata.FileMetaDataBuilder
	index  metadata.PageIndexBuilder
	group  *metadata.RowGroupMetaDataBuilder
	groups int
}

func newFooter(s *shape, relation string) (*footer, error) {
	f := &footer{
		file:  metadata.NewFileMetadataBuilder(s.parquet, properties, nil),
		index: metadata.PageIndexBuilder{Schema: s.parquet},
	}
	err := f.file.AppendKeyValueMetadata(relationKey, relation)
	if s.identity != "" {
		err = errors.Join(err, f.file.AppendKeyValueMetadata(identityKey, s.identity))
	}
	return f, err
}

func (f *footer) beginGroup(rows int) error {
	f.group = f.file.AppendRowGroup()
	f.group.SetNumRows(rows)
	return f.index.AppendRowGroup()
}

func (f *footer) endGroup() error {
	f.groups++
	return f.group.Finish(0, int16(f.groups-1))
}

// chunkEntry is a column chunk's part of the footer.
type chunkEntry struct {
	chunk   *metadata.ColumnChunkMetaDataBuilder
	offsets *metadata.OffsetIndexBuilder
	bounds  metadata.ColumnIndexBuilder // if the leaf is bounded
}

func (f *footer) beginChunk(i int, lf *leaf) (entry chunkEntry, err error) {
	entry.chunk = f.group.NextColumnChunk()
	entry.offsets, err = f.index.GetOffsetIndexBuilder(i)
	if err != nil || !lf.bounded {
		return entry, err
	}
	entry.bounds, err = f.index.GetColumnIndexBuilder(i)
	return entry, err
}

func (e chunkEntry) addPage(lf *leaf, s stats, offset, size int64, firstRow int) error {
	if err := e.offsets.AddPage(offset, int64(firstRow), int32(size)); err != nil || !lf.bounded {
		return err
	}
	encoded := s.encoded(lf)
	return e.bounds.AddPage(&encoded)
}

func (e chunkEntry) finish(lf *leaf, s stats, info metadata.ChunkMetaInfo, ref pageRef, pages int) (err error) {
	if lf.bounded {
		e.chunk.SetStats(s.encoded(lf))
		err = e.bounds.Finish()
	}
	if ref.compressed {
		e.chunk.Contents().MetaData.Codec = snappyCodec
	}
	// arrow-go writes these maps in Go's random order. With one entry each, the file's bytes are always the same.
	encodings := metadata.EncodingStats{DataEncodingStats: map[parquet.Encoding]int32{ref.encoding: int32(pages)}}
	hasDictionary := info.DictPageOffset > 0
	if hasDictionary {
		encodings.DictEncodingStats = map[parquet.Encoding]int32{parquet.Encodings.Plain: 1}
	}
	return errors.Join(err, e.offsets.Finish(0), e.chunk.Finish(info, hasDictionary, false, encodings))
}

// write ends the file.
func (f *footer) write(out *sink) error {
	var locations metadata.PageIndexLocation
	f.index.Finish()
	if err := f.index.WriteTo(out, &locations); err != nil {
		return err
	}
	if err := f.file.SetPageIndexLocation(locations); err != nil {
		return err
	}
	file, err := f.file.Finish()
	if err != nil {
		return err
	}
	size, err := file.WriteTo(out, nil)
	out.buffer = append(le.AppendUint32(out.buffer, uint32(size)), parquetMagic...)
	return err
}
