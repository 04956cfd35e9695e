package read

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/messages"
)

// spansPerMarker bounds one part of an erased marker.
const spansPerMarker = 4096

// Follow is [Replay] with a marker for each erasure. Whether an erased row matched is no longer known, so those
// name them all.
func Follow(r Relation, s *Selector, before Page, through uint64, budget int) (Page, error) {
	page, err := Replay(r, s, before, through, budget)
	if err != nil {
		return Page{}, err
	}
	if markers := ErasedMarkers(r, before.Position, page.Position); markers != nil {
		page.Steps = append(page.Steps, markers...)
		slices.SortStableFunc(page.Steps, func(a, b messages.Commit) int { return cmp.Compare(a.Last, b.Last) })
	}
	return page, nil
}

// ErasedMarkers returns those of the erasures after one sequence number and through another.
func ErasedMarkers(r Relation, after, through uint64) (markers []messages.Commit) {
	for _, erasure := range r.Extents().ErasuresAfter(after) {
		if erasure.Last > through {
			break
		}
		if slices.Contains(r.Extents().Losses, erasure.Last) { // a copy elsewhere may be all that is left of these
			continue
		}
		if erasure.Rows.Empty() {
			continue
		}
		var spans []messages.Span
		for span := range erasure.Rows.Spans() {
			spans = append(spans, messages.Span{First: span.From, Last: span.Through})
		}
		for part := range slices.Chunk(spans, spansPerMarker) {
			markers = append(markers, messages.Commit{
				Marker: messages.Erased, Erased: part, Last: erasure.Last, Time: erasure.Time.Time(), More: true,
			})
		}
		last := &markers[len(markers)-1]
		last.Cursor, last.More = r.Cursors().After(erasure.Stamp), false
	}
	return markers
}
