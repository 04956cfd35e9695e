package files

import (
	"context"
	"errors"
	"io"
	"math"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/leatdb/leat/messages"
)

// arrow-go allocates for some lengths in a file's metadata before it reads what they
// count, and not through an allocator, so one damaged byte can end the process for want
// of memory. This file checks those lengths first. An impossible length panics here, as an
// offset that leads outside the metadata does, and the caller recovers from both.

// The slots of the flatbuffer tables, as Arrow's File.fbs, Message.fbs and Schema.fbs number them.
const (
	footerSchema, footerDictionaries, footerBatches, footerMetadata = 1, 2, 3, 4
	messageKind, messageHeader, messageBodyLength, messageMetadata  = 1, 2, 3, 4
	schemaFields, schemaMetadata                                    = 1, 2
	fieldChildren, fieldMetadata                                    = 5, 6
	dictionaryData                                                  = 1
	batchBuffers, batchVariadicCounts                               = 2, 4
)

const (
	kindSchema, kindDictionary, kindBatch = 1, 2, 3

	blockBytes      = 24 // a footer's entry for one message, which starts with its offset
	largestMetadata = 64 << 20
)

var errImpossibleLength = errors.New("its metadata has an impossible length")

func checkArrowFile(f *file) error {
	// The file ends with its footer, the footer's length and the magic.
	end := f.size - int64(4+len(arrowMagic))
	length, err := f.uint32At(end)
	if err != nil {
		return err
	}
	footer, err := f.metadataAt(end-length, length)
	if err != nil {
		return err
	}
	footer.list(footerMetadata)
	if schema, ok := footer.table(footerSchema); ok {
		schema.checkFields(schemaFields, schemaMetadata, 0)
	}
	for _, slot := range []int{footerDictionaries, footerBatches} {
		start, n := footer.list(slot)
		for i := range n {
			if _, err := checkArrowMessage(f, footer.GetInt64(start+i*blockBytes)); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkArrowStream(ctx context.Context, f *file) error {
	for offset := int64(0); offset < f.size; {
		next, err := checkArrowMessage(f, offset)
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		offset = next
	}
	return nil
}

// checkArrowMessage checks the message at an offset, and returns where the next one starts.
func checkArrowMessage(f *file, offset int64) (int64, error) {
	length, err := f.uint32At(offset)
	if length == math.MaxUint32 { // the continuation marker
		offset += 4
		length, err = f.uint32At(offset)
	}
	offset += 4
	if err != nil || length == 0 {
		return f.size, err
	}
	message, err := f.metadataAt(offset, length)
	if err != nil {
		return 0, err
	}
	message.list(messageMetadata)
	header, ok := message.table(messageHeader)
	switch kind := message.GetByteSlot(slotOffset(messageKind), 0); {
	case !ok:
	case kind == kindSchema:
		header.checkFields(schemaFields, schemaMetadata, 0)
	case kind == kindBatch:
		header.checkBatch()
	case kind == kindDictionary:
		if batch, ok := header.table(dictionaryData); ok {
			batch.checkBatch()
		}
	}
	body := message.GetInt64Slot(slotOffset(messageBodyLength), 0)
	if body < 0 || body > f.size-offset-length {
		return 0, io.ErrUnexpectedEOF
	}
	return offset + length + body, nil
}

func (f *file) uint32At(offset int64) (int64, error) {
	var word [4]byte
	if _, err := f.section().ReadAt(word[:], offset); err != nil {
		return 0, io.ErrUnexpectedEOF
	}
	return int64(flatbuffers.GetUint32(word[:])), nil
}

// metadata is a table in a flatbuffer.
type metadata struct {
	flatbuffers.Table
	// room is how many more elements the buffer's lists could hold.
	room *int64
}

func (f *file) metadataAt(offset, length int64) (metadata, error) {
	if offset < 0 || length > min(f.size-offset, largestMetadata) {
		return metadata{}, errImpossibleLength
	}
	data := make([]byte, length)
	if _, err := f.section().ReadAt(data, offset); err != nil {
		return metadata{}, err
	}
	return metadata{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}, new(length / 4)}, nil
}

func slotOffset(slot int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*slot) }

func (m metadata) follow(reference flatbuffers.UOffsetT) metadata {
	m.Pos = m.Indirect(reference)
	return m
}

func (m metadata) table(slot int) (metadata, bool) {
	if offset := m.Offset(slotOffset(slot)); offset != 0 {
		return m.follow(m.Pos + flatbuffers.UOffsetT(offset)), true
	}
	return m, false
}

// list checks a list's length, and returns where its n elements start.
func (m metadata) list(slot int) (start, n flatbuffers.UOffsetT) {
	offset := flatbuffers.UOffsetT(m.Offset(slotOffset(slot)))
	if offset == 0 {
		return 0, 0
	}
	n = flatbuffers.UOffsetT(m.VectorLen(offset))
	*m.room -= int64(n)
	if *m.room < 0 {
		panic(errImpossibleLength)
	}
	return m.Vector(offset), n
}

// checkFields checks a schema or a field, which has fields and metadata in these slots.
func (m metadata) checkFields(fields, pairs, depth int) {
	if depth > 4*messages.MaxNesting {
		panic(errImpossibleLength)
	}
	m.list(pairs)
	start, n := m.list(fields)
	for i := range n {
		m.follow(start+i*flatbuffers.SizeUOffsetT).checkFields(fieldChildren, fieldMetadata, depth+1)
	}
}

func (m metadata) checkBatch() {
	_, buffers := m.list(batchBuffers)
	start, n := m.list(batchVariadicCounts)
	for i := range n {
		if m.GetUint64(start+i*flatbuffers.SizeInt64) > uint64(buffers) {
			panic(errImpossibleLength)
		}
	}
}
