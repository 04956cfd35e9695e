package segment

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/klauspost/compress/s2"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Reader reads one segment, from any goroutine. It holds no file open, and counts rows from 0.
// Damage, a short or a missing file is [messages.ErrCorrupt], and any other failure to read is
// [messages.ErrUnavailable]. Only Find, CheckIndex and Copy need the side file.
type Reader struct {
	// Found, if set, is told each time that a file proves damaged or, with nil, whole.
	Found func(file string, damage error)
	// Remote, if set, returns what has the files that the folder lacks, or nil. Else that is the folder, if it can be.
	Remote func() Remote

	files      disk.Files
	cache      *Cache
	layout     *Layout
	info       Info
	data, side string
	err        error                          // why nothing can be read
	checked    atomic.Pointer[disk.FileState] // of the Parquet file, when it last passed Check
}

// Open does no I/O. layout must be the one that the segment was written with.
func Open(files disk.Files, cache *Cache, layout *Layout, info Info) *Reader {
	r := &Reader{
		files:  files,
		cache:  cache,
		layout: layout,
		info:   info,
		data:   info.Name + dataSuffix,
		side:   info.Name + sideSuffix,
	}
	if info.Format != format {
		r.err = messages.ErrUnsupported.Errorf("the segment %s has format %d, and this version reads format %d",
			info.Name, info.Format, format)
	} else if !info.possible() {
		r.err = messages.ErrCorrupt.Errorf("the catalog's entry for the segment %s is damaged", info.Name)
	}
	return r
}

// Read returns rows that begin at from: at least one, none at or after to, and no more than a page or
// about maxBytes. If the layout is stamped, it also returns the commits that they belong to.
func (r *Reader) Read(from, to, maxBytes int) (*messages.Batch, []Stamp, error) {
	return r.gather(wanted{from: from, n: to - from}, maxBytes)
}

// Pick is Read for the first of some rising rows: at least one, and as many as share its page.
func (r *Reader) Pick(rows []int, maxBytes int) (*messages.Batch, []Stamp, error) {
	return r.gather(wanted{n: len(rows), list: rows}, maxBytes)
}

// Stamp returns one row's commit.
func (r *Reader) Stamp(row int) (Stamp, error) {
	if !r.layout.Stamped {
		return Stamp{}, messages.ErrInvalid.Errorf("the segment %s does not record commits", r.info.Name)
	}
	s, err := r.openStripe(row, false)
	if err != nil {
		return Stamp{}, err
	}
	defer s.release()
	stamps, err := s.stamps(wanted{from: row, n: 1})
	if err != nil {
		return Stamp{}, err
	}
	return stamps[0], nil
}

// wanted is the n rising rows that a read asks for: those in list or, if that is nil, those that begin at from.
type wanted struct {
	from, n int
	list    []int
}

func (w wanted) row(i int) int {
	if w.list == nil {
		return w.from + i
	}
	return w.list[i]
}

// gather returns the first of some rows.
func (r *Reader) gather(w wanted, maxBytes int) (*messages.Batch, []Stamp, error) {
	if w.n <= 0 {
		return nil, nil, messages.ErrInvalid.Errorf("no row of the segment %s was asked for", r.info.Name)
	}
	s, err := r.openStripe(w.row(0), w.n >= scanRows)
	if err != nil {
		return nil, nil, err
	}
	defer s.release()
	if s.fetched {
		s.expectPages()
	}
	if err := s.openCursors(w.row(0)); err != nil {
		return nil, nil, err
	}
	var batch *messages.Batch
	if w.list == nil && s.shape.flat {
		batch, err = rows.FromColumns(r.layout.Schema, s.flatColumns(min(w.n, s.end-w.from)), maxBytes)
	} else {
		batch, err = messages.NewBatch(r.layout.Schema, s.anyRows(w, maxBytes))
	}
	if err != nil {
		return nil, nil, r.corrupt(r.data, "it holds a row that its schema does not allow")
	}
	if !r.layout.Stamped {
		return batch, nil, nil
	}
	w.n = batch.Len()
	stamps, err := s.stamps(w)
	if err != nil {
		return nil, nil, err
	}
	return batch, stamps, nil
}

// anyRows returns the first of some rows, a row at a time.
func (s *stripeRead) anyRows(w wanted, maxBytes int) []byte {
	data := s.rows[:0]
	for taken, next := 0, w.row(0); taken < w.n && (taken == 0 || len(data) < maxBytes); taken++ {
		row := w.row(taken)
		if row < next || row >= s.end {
			break
		}
		for i := 0; row > next && i < len(s.cursors); i++ {
			s.cursors[i].skipRows(row - next)
		}
		for _, column := range s.shape.columns {
			data = assemble(data, s.cursors, column)
		}
		next = row + 1
	}
	s.rows = data
	return bytes.Clone(data)
}

// stripeRead is one read of one stripe.
type stripeRead struct {
	*scratch
	stripe
	reader *Reader
	shape  *shape

	scanning bool // more of the file will be read
	fetched  bool // the last part that was read was not in the folder
}

// openStripe reads the record of a row's stripe. The caller releases the result.
func (r *Reader) openStripe(row int, scanning bool) (s stripeRead, err error) {
	if r.err != nil {
		return s, r.err
	}
	if row < 0 || row >= r.info.Rows {
		return s, messages.ErrInvalid.Errorf("the segment %s has no row %d", r.info.Name, row)
	}
	if s.shape, err = r.layout.compiled(); err != nil {
		return s, err
	}
	directory, err := r.table(r.data, r.info.Directory, scanning)
	if err != nil {
		return s, err
	}
	var at Extent
	s.first, s.end, at = findStripe(directory, row)
	if row >= s.end || int(at.Size) != len(s.shape.leaves)*refBytes {
		return s, r.corrupt(r.data, "it has other rows or columns than the catalog says")
	}
	s.reader, s.scanning = r, scanning
	s.scratch = scratches.Get().(*scratch)
	s.record, err = s.body(at, false)
	return s, err
}

// openCursors puts a cursor for each leaf at a row.
func (s *stripeRead) openCursors(row int) error {
	s.cursors = resized(s.cursors, s.shape.own)
	for i, lf := range s.shape.leaves[:s.shape.own] {
		ref := readRef(s.record, i)
		d, err := s.dictionary(lf, ref)
		if err != nil {
			return err
		}
		body, err := s.body(ref.body, ref.compressed)
		if err != nil {
			return err
		}
		s.cursors[i].open(lf, ref, body, d, s.scratch)
		s.cursors[i].skipRows(ref.before + row - s.first)
	}
	return nil
}

// body reads, checks and expands a part of the Parquet file.
func (s *stripeRead) body(at Extent, compressed bool) ([]byte, error) {
	r, body := s.reader, s.bytes.take(int(at.Size))
	var err error
	s.fetched, err = r.read(r.data, body, at, s.scanning)
	if err != nil || !compressed {
		return body, err
	}
	size, err := s2.DecodedLen(body)
	if err == nil {
		body, err = s2.Decode(s.bytes.take(size), body)
	}
	if err != nil {
		return nil, r.corrupt(r.data, "a page cannot be expanded")
	}
	return body, nil
}

// dictionary returns nil for a page that has none.
func (s *stripeRead) dictionary(lf *leaf, ref pageRef) (*dictionary, error) {
	if ref.encoding != parquet.Encodings.RLEDict {
		return nil, nil
	}
	at := cacheKey{s.reader.data, ref.dictionary.Offset, ref.dictionary.Sum}
	if entry := s.reader.cache.dictionaries.get(at); entry != nil {
		return entry.dictionary, nil
	}
	values, err := s.body(ref.dictionary, ref.compressed)
	if err != nil {
		return nil, err
	}
	d := parseDictionary(lf, bytes.Clone(values))
	s.reader.cache.dictionaries.put(&cached{at: at, dictionary: d})
	return d, nil
}

// stamps returns the commits of some rows of the stripe.
func (s *stripeRead) stamps(w wanted) ([]Stamp, error) {
	var columns [2][]uint64
	for i := range columns {
		ref := readRef(s.record, s.shape.seq+1+i)
		body, err := s.body(ref.body, ref.compressed)
		if err != nil {
			return nil, err
		}
		columns[i] = s.numbers.take(w.row(w.n-1) - s.first + 1)
		readDeltas(columns[i], body)
	}
	var stamps []Stamp
	var last uint64
	for i := range w.n {
		if at := w.row(i) - s.first; i == 0 || columns[0][at] != last {
			last = columns[0][at]
			stamps = append(stamps, Stamp{Last: last, Time: int64(columns[1][at])})
		}
	}
	return slices.Clip(stamps), nil
}
