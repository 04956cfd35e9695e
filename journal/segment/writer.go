package segment

import (
	"cmp"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

const (
	defaultPageRows  = 1024    // half of one of DuckDB's vectors
	defaultGroupRows = 122_880 // DuckDB's own

	// A stripe ends when it has stripeLimit bytes, or pageLimit for each leaf if that is more,
	// so that the pages of a wide schema are worth their headers.
	stripeLimit = 128 << 10
	pageLimit   = 2 << 10
	// A row group ends when it has groupLimit bytes.
	groupLimit = 32 << 20
)

// Writer writes one segment, from one goroutine at a time. After an error it must be abandoned.
type Writer struct {
	layout *Layout
	shape  *shape
	sizes  Sizes
	info   Info
	err    error // why it takes no more rows

	data, side sink
	chunks     chunkWriter
	footer     *footer
	stats      []stats // of each leaf
	entries    indexEntries
	cells      [][]byte

	stripes []stripe // that have ended
	written int      // how many of them are in the file
	// pages has each leaf's page for the stripes that are not in the file, then spare ones.
	pages         [][]page
	stripe, group load
}

// load is what has been added to a stripe or a row group.
type load struct{ rows, bytes int }

// NewWriter returns a writer of the files that [Info.Files] gives for name. relation goes in the metadata.
// files is nil for a writer that ends with [Writer.Encoded].
func NewWriter(files disk.Files, name string, layout *Layout, sizes Sizes, relation string) *Writer {
	w := &Writer{
		layout: layout,
		sizes: Sizes{
			PageRows:  cmp.Or(max(sizes.PageRows, 0), defaultPageRows),
			GroupRows: cmp.Or(sizes.GroupRows, defaultGroupRows),
		},
		info: Info{Name: name, Format: format, Bounds: make([]Bounds, layout.Schema.Len())},
		data: sink{
			files:  files,
			name:   name + dataSuffix,
			buffer: append(make([]byte, 0, 4<<10), parquetMagic...),
			pacer:  pacer{rest: sizes.Rest},
		},
		side:    sink{files: files, name: name + sideSuffix, pacer: pacer{rest: sizes.Rest}},
		entries: newIndexEntries(files, name, layout.Indexes),
		cells:   make([][]byte, layout.Schema.Len()),
	}
	w.chunks = chunkWriter{out: &w.data, joinRows: 2 * min(w.sizes.PageRows, MaxRows)}
	w.shape, w.err = layout.compiled()
	if w.err == nil {
		w.info.Portable = w.shape.portable
		w.stats = make([]stats, len(w.shape.leaves))
		w.footer, w.err = newFooter(w.shape, relation)
	}
	return w
}

// Len returns how many rows have been written.
func (w *Writer) Len() int { return w.info.Rows }

// Write adds rows, and keeps no reference to them.
func (w *Writer) Write(rows Rows) error {
	if w.err != nil || rows.Batch.Len() == 0 {
		return w.err
	}
	if err := w.admit(rows); err != nil {
		return err
	}
	w.err = w.entries.add(rows.Hashes, w.info.Rows)
	w.info.Raw += int64(len(rows.Batch.Bytes()))
	limit := max(stripeLimit, pageLimit*len(w.shape.leaves))
	for i := 0; i < rows.Batch.Len() && w.err == nil; i++ {
		w.addRow(&rows, i)
		if w.group.rows >= w.sizes.GroupRows || w.group.bytes >= groupLimit {
			w.err = w.endGroup()
		} else if w.group.rows%w.sizes.PageRows == 0 || w.stripe.bytes >= limit {
			w.endStripe()
			w.data.pause()
		}
	}
	clear(w.cells)
	return w.err
}

func (w *Writer) admit(rows Rows) error {
	n := rows.Batch.Len()
	last := rows.First + uint64(n) - 1
	switch {
	case w.info.Rows+n > MaxRows:
		return messages.ErrTooLarge.Errorf("a segment holds at most %d rows", MaxRows)
	case !rows.Batch.Schema().Equal(w.layout.Schema):
		return messages.ErrInvalid.Errorf("the rows do not have the segment's schema")
	case len(w.layout.Identity) > 0 && len(rows.IDs) != n:
		return messages.ErrInvalid.Errorf("there are %d identity keys for %d rows", len(rows.IDs), n)
	case w.layout.Stamped && (len(rows.Commits) == 0 || rows.Commits[len(rows.Commits)-1].Last < last):
		return messages.ErrInvalid.Errorf("the last of the rows belongs to no commit")
	}
	return w.entries.admit(rows.Hashes, n)
}

// addRow adds row i to the open stripe. It drops from rows the commits that end before that row.
func (w *Writer) addRow(rows *Rows, i int) {
	s, pages := w.shape, w.openPages()
	rows.Batch.Cells(i, w.cells)
	size := len(s.leaves)
	for column, cell := range w.cells {
		size += len(cell)
		if cell == nil {
			w.info.Bounds[column].Nulls++
		}
		s.shred(pages, s.columns[column], cell, 0, 0)
	}
	if len(w.layout.Identity) > 0 {
		p := &pages[s.id]
		p.values = append(p.values, rows.IDs[i][:]...)
		p.present++
	}
	if w.layout.Stamped {
		seq := rows.First + uint64(i)
		for rows.Commits[0].Last < seq {
			rows.Commits = rows.Commits[1:]
		}
		if rows.IsBlank != nil && rows.IsBlank(seq) {
			seq = 0
		}
		pages[s.seq].addNumber(seq)
		pages[s.seq+1].addNumber(rows.Commits[0].Last)
		pages[s.seq+2].addNumber(uint64(rows.Commits[0].Time))
	}
	w.info.Rows++
	w.stripe = load{w.stripe.rows + 1, w.stripe.bytes + size}
	w.group = load{w.group.rows + 1, w.group.bytes + size}
}

// openPages returns the pages of the stripe in progress.
func (w *Writer) openPages() []page {
	open := len(w.stripes) - w.written
	if open == len(w.pages) {
		pages := make([]page, len(w.shape.leaves))
		for i := 0; open > 0 && i < len(pages); i++ { // likely to be the size of the last
			last := &w.pages[open-1][i]
			pages[i] = page{
				values: make([]byte, 0, min(len(last.values), stripeLimit)),
				defs:   make([]uint8, 0, min(len(last.defs), stripeLimit)),
			}
		}
		w.pages = append(w.pages, pages)
	}
	return w.pages[open]
}

func (w *Writer) endStripe() {
	if w.stripe.rows > 0 {
		record := make([]byte, 0, len(w.shape.leaves)*refBytes)
		w.stripes = append(w.stripes, stripe{first: w.info.Rows - w.stripe.rows, end: w.info.Rows, record: record})
		w.stripe = load{}
	}
}

func (w *Writer) endGroup() error {
	w.endStripe()
	if w.group.rows == 0 {
		return nil
	}
	if err := w.footer.beginGroup(w.group.rows); err != nil {
		return err
	}
	stripes := w.stripes[w.written:]
	pages := make([]*page, len(stripes))
	for i, lf := range w.shape.leaves {
		for j := range pages {
			pages[j] = &w.pages[j][i]
		}
		entry, err := w.footer.beginChunk(i, lf)
		if err != nil {
			return err
		}
		s, err := w.chunks.write(lf, pages, stripes, entry)
		if err != nil {
			return err
		}
		w.stats[i].merge(lf, s)
		for _, p := range pages {
			*p = p.emptied()
		}
	}
	clear(w.pages[len(stripes):])
	w.pages = w.pages[:len(stripes)]
	w.written = len(w.stripes)
	w.group = load{}
	return w.footer.endGroup()
}

// Finish commits both files. There must be at least one row.
func (w *Writer) Finish() (Info, error) {
	if w.err == nil {
		w.err = w.finish()
	}
	if w.err != nil {
		return Info{}, w.err
	}
	w.err = messages.ErrClosed.Errorf("the segment is finished")
	return w.info, nil
}

// Encoded ends a writer that has no folder and no index. It returns the Parquet file, and its columns' bounds.
func (w *Writer) Encoded() ([]byte, []Bounds, error) {
	if w.err == nil {
		w.err = w.endData()
	}
	return w.data.buffer, w.info.Bounds, w.err
}

func (w *Writer) endData() error {
	if w.info.Rows == 0 {
		return messages.ErrInvalid.Errorf("a segment needs at least one row")
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	w.pages, w.chunks = nil, chunkWriter{}
	for i, n := range w.shape.columns {
		w.info.Bounds[i].Min, w.info.Bounds[i].Max = w.stats[n.first].bounds(w.shape.leaves[n.first])
	}
	w.info.Directory = writeDirectory(&w.data, w.stripes)
	return w.footer.write(&w.data)
}

func (w *Writer) finish() (err error) {
	if err := w.endData(); err != nil {
		return err
	}
	if w.info.Data, err = w.data.end(); err != nil {
		return err
	}
	if err := w.data.commit(); err != nil {
		return err
	}
	if w.info.Side, w.info.Fences, err = w.entries.write(&w.side, w.info); err != nil {
		return err
	}
	w.info.Bytes = w.info.Data.Size + w.info.Side.Size
	w.entries.discard()
	// A bulk commit keeps its finished writers, so they must hold little memory.
	w.entries, w.stripes, w.footer = indexEntries{}, nil, nil
	return w.side.commit()
}

// Abandon removes all that was written, finished or not. It may be called again.
func (w *Writer) Abandon() {
	w.err = messages.ErrClosed.Errorf("the segment was abandoned")
	w.entries.discard()
	w.data.remove()
	w.side.remove()
}
