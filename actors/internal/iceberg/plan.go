package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sort"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file chooses a snapshot's files. A segment is listed if every reader would get just Leat's rows from it. All
// other rows are listed in copies, each of which serves for as long as that is true of it.

// piece is a file that has the rows of a span, but for its holes.
type piece struct {
	timeline.Span
	file  dataFile
	grows bool // it is a copy with room for more rows
}

// copyName is what the name of a copy says.
type copyName struct {
	snapshot int64 // that it was written for
	timeline.Span
	version int // whose columns it has
	full    bool
}

const copyFormat = "%d-%d-%d-%d-%t.parquet"

func (n copyName) String() string {
	return fmt.Sprintf(copyFormat, n.snapshot, n.From, n.Through, n.version, n.full)
}

func parseCopyName(name string) (n copyName, ok bool) {
	_, err := fmt.Sscanf(name, copyFormat, &n.snapshot, &n.From, &n.Through, &n.version, &n.full)
	return n, err == nil
}

// plan returns pieces that have all the relation's rows, in order. It uploads the copies that are lacking.
func (d *draft) plan(ctx context.Context) (pieces []piece, _ error) {
	next, head := d.relation.First(), d.relation.Head()
	for _, p := range withoutSmallEnd(d.available(), head) {
		copies, err := d.copy(ctx, timeline.Span{From: next, Through: p.From - 1})
		if err != nil {
			return nil, err
		}
		pieces, next = append(append(pieces, copies...), p), p.Through+1
	}
	copies, err := d.copy(ctx, timeline.Span{From: next, Through: head})
	return append(pieces, copies...), err
}

// available returns the files that can be listed as they are, in order and with no row twice.
func (d *draft) available() []piece {
	var segments, copies []piece
	for _, s := range d.relation.Extents().Segments() {
		if d.shows(s) {
			segments = append(segments, d.segmentPiece(s))
		}
	}
	for _, f := range append(filesOf(d.previous), d.attempts.copies...) {
		if p, serves := d.copyPiece(f); serves && !overlaps(segments, p.Span) {
			copies = append(copies, p)
		}
	}
	all := slices.Concat(segments, copies)
	slices.SortStableFunc(all, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(b.Through, a.Through))
	})
	var apart []piece
	for _, p := range all {
		if len(apart) == 0 || p.From > apart[len(apart)-1].Through {
			apart = append(apart, p)
		}
	}
	return apart
}

// overlaps reports whether a span shares a row with any of some pieces, which are in order.
func overlaps(pieces []piece, span timeline.Span) bool {
	i := sort.Search(len(pieces), func(i int) bool { return pieces[i].Through >= span.From })
	return i < len(pieces) && pieces[i].From <= span.Through
}

// withoutSmallEnd takes off the last copies that are not twice as large as all that follows them. So recent rows are
// in few files, and each is copied only a few times before it is sealed.
func withoutSmallEnd(pieces []piece, head uint64) []piece {
	for len(pieces) > 0 {
		last := pieces[len(pieces)-1]
		if !last.grows || uint64(last.file.Rows) >= 2*(head-last.Through) {
			break
		}
		pieces = pieces[:len(pieces)-1]
	}
	return pieces
}

// shows reports whether a segment can be listed.
func (d *draft) shows(s *extent.Segment) bool {
	set := d.relation.Extents()
	whole := s.First >= set.First() && set.Holes().In(timeline.Span{From: s.First, Through: s.Last()}) == 0
	return whole && s.Blanks == 0 && !s.Bulk && s.File.Portable &&
		!versionHas(s.Version, messages.KindUBigInt) && evolves(s.Version, set.Version())
}

func (d *draft) segmentPiece(s *extent.Segment) piece {
	url := d.url(archive.FileKey(s.File.Files()[0]))
	system := []segment.Bounds{
		s.Bounds(catalog.SeqColumn), s.Bounds(catalog.CommitColumn), s.Bounds(catalog.TimeColumn),
	}
	return piece{
		Span: timeline.Span{From: s.First, Through: s.Last()},
		file: newDataFile(url, int64(s.File.Rows), s.File.Data.Size, s.Version, s.File.Bounds, system),
	}
}

// copyPiece reports whether a file is a copy that can be listed again. It must not keep a dropped column's values
// alive, since the store itself clears those.
func (d *draft) copyPiece(f dataFile) (_ piece, serves bool) {
	name, isCopy := parseCopyName(path.Base(f.Path))
	set := d.relation.Extents()
	current := set.Version()
	if !isCopy || name.From < set.First() || name.Through > set.Head.Last || name.version > current.Number {
		return piece{}, false
	}
	f.Path = d.url(d.copyKey(name)) // the archive may have been moved
	serves = rowsIn(set, name.Span) == f.Rows && evolves(set.Versions()[name.version], current) &&
		!set.HoldsDropped(name.version, 0, current.Number)
	return piece{Span: name.Span, file: f, grows: !name.full}, serves
}

// rowsIn returns how many rows of a span are not erased.
func rowsIn(set *extent.Set, span timeline.Span) int64 {
	if span.Through < span.From {
		return 0
	}
	return int64(span.Through-span.From+1) - int64(set.Holes().In(span))
}
