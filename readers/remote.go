//go:build cgo

package readers

import (
	"context"
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// DuckDB reads only files that are on the disk. The rows of those that only an archive has are fed to it as it goes,
// so a scan needs no room in the cache, and no query waits for another.

// hold keeps on the disk, until the session closes, those of some segments that are there. It says which they are.
func (s *session) hold(ctx context.Context, d demand, segments []*extent.Segment) ([]bool, error) {
	remote := d.relation.Extents().Files.Remote()
	if remote == nil || len(segments) == 0 {
		return slices.Repeat([]bool{true}, len(segments)), nil
	}
	files := make([]segment.File, len(segments))
	for i, in := range segments {
		files[i] = in.File.DataFile()
	}
	held, release, err := remote.Hold(ctx, files, !s.explaining)
	if err != nil {
		return nil, err
	}
	s.releases = append(s.releases, release)
	return held, nil
}

// withSpan adds a span to those before it, and joins it to the last if they meet.
func withSpan(spans []timeline.Span, next timeline.Span) []timeline.Span {
	if last := len(spans) - 1; last >= 0 && spans[last].Through+1 == next.From {
		spans[last].Through = next.Through
		return spans
	}
	return append(spans, next)
}

// feed returns a query for the demanded rows of a span, which it reads without DuckDB.
func (s *session) feed(d demand, span timeline.Span) (part, error) {
	d.span, d.own = span, nil
	scan, err := d.scan()
	if err != nil {
		return part{}, err
	}
	defer scan.Close()
	schema := scan.Schema()
	feed := duck.NewFeed(schema, size(span), func() (duck.Pages, error) { return d.scan() })
	s.feeds = append(s.feeds, feed)
	s.releases = append(s.releases, feed.Close)
	selected := sqlcolumns.Select(d.columns, func(c messages.Column) string {
		return fmt.Sprint("f.c", schema.Index(c.Name))
	})
	return part{span.From, selected + " FROM " + feed.SQL() + " AS f"}, nil
}
