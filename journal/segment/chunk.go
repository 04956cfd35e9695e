package segment

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/klauspost/compress/s2"

	"github.com/leatdb/leat/messages"
)

// Numbers from Parquet's Thrift definition.
const (
	snappyCodec    = 1
	dataPage       = 0
	dictionaryPage = 2
)

// chunkWriter writes one column chunk after another.
type chunkWriter struct {
	out                *sink
	joinRows           int // the rows in a page that several stripes share
	dictionary         dictionaryBuilder
	defs, body, packed []byte

	ref    pageRef  // what the chunk's pages share
	places []uint32 // the dictionary positions of the values still to be written
	saved  int64    // the bytes that compression has saved in the chunk
}

// write writes a leaf's pages, adds them to their stripes' records, and describes them in the footer.
func (c *chunkWriter) write(lf *leaf, pages []*page, stripes []stripe, entry chunkEntry) (stats, error) {
	start := c.out.Tell()
	info := metadata.ChunkMetaInfo{IndexPageOffset: -1}
	if err := c.begin(lf, pages); err != nil {
		return stats{}, err
	}
	info.DataPageOffset = c.out.Tell()
	if info.DataPageOffset > start {
		info.DictPageOffset = start
	}
	var all stats
	written := 0
	for from := 0; from < len(pages); written++ {
		to := from + 1
		for c.joins(lf) && to < len(pages) && (stripes[to].first-stripes[0].first)%c.joinRows != 0 {
			to++
		}
		offset := c.out.Tell()
		s, err := c.writeData(lf, pages[from:to], stripes[from:to], from == 0)
		if err != nil {
			return all, err
		}
		if err := entry.addPage(lf, s, offset, c.out.Tell()-offset, stripes[from].first-stripes[0].first); err != nil {
			return all, err
		}
		all.merge(lf, s)
		from = to
	}
	for _, p := range pages {
		info.NumValues += int64(p.entries())
	}
	info.CompressedSize = c.out.Tell() - start
	info.UncompressedSize = info.CompressedSize + c.saved
	return all, entry.finish(lf, all, info, c.ref, written)
}

// joins reports whether stripes share the chunk's pages. DuckDB groups by positions in a dictionary
// three times as fast as by values, but only if no page ends inside one of its vectors.
func (c *chunkWriter) joins(lf *leaf) bool {
	return c.ref.encoding == parquet.Encodings.RLEDict && lf.rep == 0
}

// writeData writes one data page for one or more stripes.
func (c *chunkWriter) writeData(lf *leaf, pages []*page, stripes []stripe, first bool) (s stats, err error) {
	whole := *pages[0]
	if len(pages) > 1 {
		whole = page{defs: c.defs[:0]}
		for _, p := range pages {
			whole.defs = append(whole.defs, p.defs...)
			whole.present += p.present
		}
		c.defs = whole.defs
	}
	places := c.places
	body := c.encode(lf, &whole)
	if first && c.ref.encoding != parquet.Encodings.RLEDict {
		c.ref.compressed = !lf.random && c.shrinks(body)
	}
	ref := c.ref
	levels := int(parquet.Encodings.RLE)
	ref.body, err = c.writePage(dataPage, body, whole.entries(), int(ref.encoding), levels, levels)
	for i, p := range pages {
		ref.before, ref.entries = ref.entries, ref.entries+p.entries()
		if ref.encoding == parquet.Encodings.RLEDict && !ref.compressed {
			ref.dictionary, ref.firstPlace = c.dictionary.part(c.ref.dictionary, places[:p.present])
			places = places[p.present:]
		}
		stripes[i].record = appendRef(stripes[i].record, ref)
		s.merge(lf, lf.statsOf(p))
	}
	return s, err
}

// begin chooses the chunk's encoding, and writes its dictionary if it has one.
func (c *chunkWriter) begin(lf *leaf, pages []*page) (err error) {
	c.ref, c.saved = pageRef{encoding: parquet.Encodings.Plain}, 0
	if lf.rising {
		c.ref.encoding = parquet.Encodings.DeltaBinaryPacked
	}
	if d := &c.dictionary; d.build(lf, pages, &c.out.pacer) {
		c.ref.encoding = parquet.Encodings.RLEDict
		c.ref.compressed = c.shrinks(d.values)
		c.places = d.places
		c.ref.dictionary, err = c.writePage(dictionaryPage, d.values, d.len(), int(parquet.Encodings.Plain))
	}
	return err
}

func (c *chunkWriter) encode(lf *leaf, p *page) []byte {
	body := appendLevels(appendLevels(c.body[:0], p.reps, lf.rep), p.defs, lf.def)
	switch {
	case c.ref.encoding == parquet.Encodings.RLEDict:
		width := c.dictionary.placeWidth()
		body = appendRuns(append(body, byte(width)), c.places[:p.present], width)
		c.places = c.places[p.present:]
	case lf.rising:
		body = appendDeltas(body, p.values)
	case lf.kind == messages.KindBoolean:
		body = appendPacked(body, p.values, 1)
	case len(body) == 0:
		return p.values
	default:
		body = append(body, p.values...)
	}
	c.body = body
	return body
}

// shrinks reports whether compression saves a fifth of a sample. Less is not worth its time at every read.
func (c *chunkWriter) shrinks(body []byte) bool {
	sample := body[:min(len(body), 64<<10)]
	return 5*len(c.compress(sample)) <= 4*len(sample)
}

func (c *chunkWriter) compress(body []byte) []byte {
	c.packed = s2.EncodeSnappy(resized(c.packed, s2.MaxEncodedLen(len(body))), body)
	return c.packed
}

// writePage writes a header and a body, and returns where the body is. fields are the values of
// the inner header, which differs between a data page and a dictionary page.
func (c *chunkWriter) writePage(kind int, body []byte, fields ...int) (Extent, error) {
	size := len(body)
	if size > math.MaxInt32/4*3 {
		return Extent{}, messages.ErrTooLarge.Errorf(
			"a value takes %d bytes, which is too many for a Parquet page", size)
	}
	if c.ref.compressed {
		body = c.compress(body)
		c.saved += int64(size - len(body))
	}
	// In Thrift's compact protocol a field begins with the step from the last one's number, then its type.
	const thriftStruct = 12
	header := appendFields(c.out.buffer, kind, size, len(body))
	header = append(header, byte(2+kind)<<4|thriftStruct)
	header = appendFields(header, fields...)
	header = append(header, 0, 0) // a zero ends each of the two structs
	c.out.buffer = header
	return c.out.put(body), c.out.spill()
}

// appendFields appends consecutive 32-bit fields of a Thrift struct.
func appendFields(dst []byte, fields ...int) []byte {
	const nextInt32 = 1<<4 | 5
	for _, field := range fields {
		dst = binary.AppendVarint(append(dst, nextInt32), int64(field))
	}
	return dst
}
