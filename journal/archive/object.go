package archive

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/messages"
)

// A link and a base have one encoding: a header, a list of files, and a compressed list of byte strings. Each has a
// checksum, so that a reader can stop after any of them.

// Format is that of the objects which this code writes. It refuses an object with a higher one.
const Format = 1

var magic = [4]byte{'L', 'E', 'A', 'T'}

// preamble starts an object in every format.
type preamble struct {
	Magic  [4]byte
	Format uint32
	Check  uint32 // of Format, so that damage is not taken for a later one
}

type header struct {
	Preamble     preamble
	Link         Link
	Files, Parts section
}

type section struct{ Size, Sum uint64 }

func sectionOf(data []byte) section { return section{uint64(len(data)), xxh3.Hash(data)} }

const sumBytes = 8

var headerBytes = binary.Size(header{}) + sumBytes

// summed returns the bytes of a struct whose size is fixed, with their checksum.
func summed[T any](value T) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, value) // no such struct can fail
	return binary.LittleEndian.AppendUint64(data, xxh3.Hash(data))
}

// unsummed undoes summed at the start of some bytes, and returns the rest.
func unsummed[T any](data []byte) (value T, rest []byte, ok bool) {
	size := binary.Size(value)
	if len(data) < size+sumBytes || xxh3.Hash(data[:size]) != binary.LittleEndian.Uint64(data[size:]) {
		return value, nil, false
	}
	_, err := binary.Decode(data, binary.LittleEndian, &value)
	return value, data[size+sumBytes:], err == nil
}

func appendPart(data, part []byte) []byte {
	return append(fields.Append(data, uint64(len(part))), part...)
}

func takePart(r *fields.Reader) []byte {
	size := r.Uint()
	if size > uint64(len(r.Rest)) {
		r.Rest, r.Failed = nil, true
		return nil
	}
	part := r.Rest[:size:size]
	r.Rest = r.Rest[size:]
	return part
}

func encodeFiles(files []File) (data []byte) {
	for _, f := range files {
		data = fields.Append(appendPart(data, []byte(f.Name)), uint64(f.Size), f.Sum)
	}
	return data
}

func decodeFiles(data []byte) (files []File, ok bool) {
	r := fields.Reader{Rest: data}
	for len(r.Rest) > 0 {
		files = append(files, File{Name: string(takePart(&r)), Size: int64(r.Uint()), Sum: r.Uint()})
	}
	return files, r.Done()
}

func encode(c Contents) *io.SectionReader {
	size := 0
	for _, part := range c.Entries {
		size += len(part) + binary.MaxVarintLen32
	}
	plain := make([]byte, 0, size)
	for _, part := range c.Entries {
		plain = appendPart(plain, part)
	}
	files := encodeFiles(c.Files)
	start := headerBytes + len(files)
	object := make([]byte, start+s2.MaxEncodedLen(len(plain)))
	parts := s2.Encode(object[start:], plain)
	copy(object, summed(header{preamble{magic, Format, ^uint32(Format)}, c.Link, sectionOf(files), sectionOf(parts)}))
	copy(object[headerBytes:], files)
	return bucket.Bytes(object[:start+len(parts)])
}

// depth is how much of an object is wanted.
type depth int

const (
	headerOnly depth = iota
	withFiles
	whole
)

var errDamaged = errors.New("it fails its checksum, or is cut short")

// read returns the object with a key, which must be of the link with a number.
func (c Chain) read(ctx context.Context, key string, number uint64, wanted depth) (Contents, error) {
	length := int64(bucket.ToEnd)
	if wanted == headerOnly {
		length = int64(headerBytes)
	}
	body, err := c.Bucket.Get(ctx, key, 0, length)
	if err != nil {
		return Contents{}, err
	}
	defer body.Close()
	contents, err := decode(body, wanted)
	switch {
	case errors.Is(err, errDamaged):
		return Contents{}, messages.ErrCorrupt.Errorf("%s is damaged: %w", c.Bucket.URL(key), err)
	case errors.Is(err, messages.ErrUnsupported):
		return Contents{}, err
	case err != nil:
		return Contents{}, messages.ErrUnavailable.Errorf("cannot read %s: %v", c.Bucket.URL(key), err)
	case contents.Number != number:
		return Contents{}, messages.ErrCorrupt.Errorf("%s has another object's bytes", c.Bucket.URL(key))
	}
	return contents, nil
}

func decode(body io.Reader, wanted depth) (Contents, error) {
	h, err := readHeader(body)
	contents := Contents{Link: h.Link}
	if err != nil || wanted == headerOnly {
		return contents, err
	}
	files, err := readSection(body, h.Files)
	if err != nil {
		return contents, err
	}
	var ok bool
	if contents.Files, ok = decodeFiles(files); !ok {
		return contents, errDamaged
	}
	if wanted == withFiles {
		return contents, nil
	}
	compressed, err := readSection(body, h.Parts)
	if err != nil {
		return contents, err
	}
	plain, err := s2.Decode(nil, compressed)
	r := fields.Reader{Rest: plain}
	for len(r.Rest) > 0 {
		contents.Entries = append(contents.Entries, takePart(&r))
	}
	if err != nil || !r.Done() {
		return contents, errDamaged
	}
	return contents, nil
}

func readHeader(body io.Reader) (header, error) {
	data, err := io.ReadAll(io.LimitReader(body, int64(headerBytes)))
	if err != nil {
		return header{}, err
	}
	var p preamble
	_, err = binary.Decode(data, binary.LittleEndian, &p)
	if err == nil && p.Magic == magic && p.Check == ^p.Format && p.Format > Format {
		return header{}, messages.ErrUnsupported.Errorf(
			"the archive has format %d, and this version of Leat reads up to format %d: upgrade Leat", p.Format, Format)
	}
	h, _, ok := unsummed[header](data)
	if !ok {
		return header{}, errDamaged
	}
	return h, nil
}

func readSection(body io.Reader, s section) ([]byte, error) {
	const trusted = 32 << 20 // beyond this, memory is taken only for bytes that have come
	data := bytes.NewBuffer(make([]byte, 0, min(s.Size, trusted)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(body, int64(s.Size))); err != nil {
		return nil, err
	}
	if sectionOf(data.Bytes()) != s {
		return nil, errDamaged
	}
	return data.Bytes(), nil
}
