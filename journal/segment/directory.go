package segment

import (
	"sort"

	"github.com/apache/arrow-go/v18/parquet"
)

// A stripe is a run of rows that lies within one page of every leaf. Its record has a pageRef for
// each leaf, and the directory has the end and the record of each stripe.
const (
	extentBytes = 20
	refBytes    = 2*extentBytes + 12
	stripeBytes = 4 + extentBytes
)

func appendExtent(dst []byte, e Extent) []byte {
	return le.AppendUint64(le.AppendUint32(le.AppendUint64(dst, uint64(e.Offset)), uint32(e.Size)), e.Sum)
}

func readExtent(b []byte) Extent {
	return Extent{Offset: int64(le.Uint64(b)), Size: int64(le.Uint32(b[8:])), Sum: le.Uint64(b[12:])}
}

// pageRef is all that it takes to decode a page without its header or the footer.
type pageRef struct {
	body, dictionary Extent
	firstPlace       uint32 // of the first value in dictionary, which may be only the part that the stripe uses
	before, entries  int    // where the stripe begins and ends among the page's entries
	encoding         parquet.Encoding
	compressed       bool
}

func appendRef(record []byte, ref pageRef) []byte {
	record = appendExtent(appendExtent(record, ref.body), ref.dictionary)
	record = le.AppendUint32(le.AppendUint32(record, uint32(ref.before)), uint32(ref.entries))
	record = le.AppendUint16(record, uint16(ref.firstPlace))
	if ref.compressed {
		return append(record, byte(ref.encoding), snappyCodec)
	}
	return append(record, byte(ref.encoding), 0)
}

func readRef(record []byte, leaf int) pageRef {
	b := record[leaf*refBytes:]
	tail := b[2*extentBytes:]
	return pageRef{
		body:       readExtent(b),
		dictionary: readExtent(b[extentBytes:]),
		before:     int(le.Uint32(tail)),
		entries:    int(le.Uint32(tail[4:])),
		firstPlace: uint32(le.Uint16(tail[8:])),
		encoding:   parquet.Encoding(tail[10]),
		compressed: tail[11] == snappyCodec,
	}
}

type stripe struct {
	first, end int // its rows
	record     []byte
}

// writeDirectory writes the stripes' records, then the directory.
func writeDirectory(out *sink, stripes []stripe) Extent {
	directory := make([]byte, 0, len(stripes)*stripeBytes)
	for _, s := range stripes {
		directory = appendExtent(le.AppendUint32(directory, uint32(s.end)), out.put(s.record))
	}
	return out.put(directory)
}

// findStripe returns the rows and the record of the last stripe that does not begin after row.
func findStripe(directory []byte, row int) (first, end int, record Extent) {
	endOf := func(i int) int { return int(le.Uint32(directory[i*stripeBytes:])) }
	i := sort.Search(len(directory)/stripeBytes-1, func(i int) bool { return endOf(i) > row })
	if i > 0 {
		first = endOf(i - 1)
	}
	return first, endOf(i), readExtent(directory[i*stripeBytes+4:])
}
