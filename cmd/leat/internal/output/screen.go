package output

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/leatdb/leat/messages"
)

// Window returns a terminal's present size.
type Window func() (columns, lines int)

const (
	redrawEvery     = 100 * time.Millisecond
	narrowestColumn = 6

	// The alternate screen is drawn from its corner, so neither a resize nor typing shifts the table.
	enterScreen = "\x1b[?1049h"
	leaveScreen = "\x1b[?1049l"
	toCorner    = "\x1b[H"
	clearLine   = "\x1b[K"
	clearBelow  = "\x1b[J"
)

// Screen shows a live query's result as a table that changes in place.
type Screen struct {
	to     io.Writer
	window Window
	stop   chan struct{}
	drawer sync.WaitGroup

	mu       sync.Mutex
	result   *result
	caughtUp bool
	stalled  string // the reason, while the result is not being kept up to date
	whole    bool   // the result is that of some moment, and not half of a commit's
	shown    string // the last frame
	failed   error
}

// NewScreen returns a screen, which takes over the terminal once it has a result. Close it.
func NewScreen(w io.Writer, window Window) *Screen {
	s := &Screen{to: w, window: window, stop: make(chan struct{})}
	s.drawer.Go(func() {
		for ticks := time.Tick(redrawEvery); ; {
			select {
			case <-ticks:
				s.draw()
			case <-s.stop:
				return
			}
		}
	})
	return s
}

var errPartialOrder = messages.ErrInvalid.Errorf("a live table is sorted only by its own columns: select each term " +
	"of the ORDER BY and order by those names, as types that a column can have and with no COLLATE; " +
	"or list the changes with --format jsonl")

// Encode takes a step, which the next redraw shows. It refuses a result that it could not keep in order.
func (s *Screen) Encode(c *messages.Commit) error {
	if c.PartialOrder {
		return errPartialOrder
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.Marker == messages.SchemaMarker {
		s.result = newResult(c)
	} else if s.result != nil {
		s.result.fold(c)
	}
	if c.Marker == messages.Stalled || c.Marker == messages.Resumed {
		s.stalled = c.Reason
	}
	s.caughtUp = s.caughtUp || c.Marker == messages.CaughtUp
	s.whole = s.caughtUp && !c.More && c.Marker != messages.SchemaMarker && c.Marker != messages.Reset
	return s.failed
}

// Close gives the terminal back, and leaves the last result on it.
func (s *Screen) Close() error {
	close(s.stop)
	s.drawer.Wait()
	last := s.shown
	if s.whole {
		last = s.frame("")
	}
	if s.shown != "" {
		last = leaveScreen + last
	}
	_, err := io.WriteString(s.to, last)
	return err
}

func (s *Screen) draw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.whole || s.failed != nil {
		return
	}
	frame := s.frame("; live until Ctrl-C")
	if frame == s.shown {
		return
	}
	start := toCorner
	if s.shown == "" {
		start = enterScreen + toCorner
	}
	s.shown = frame
	_, s.failed = io.WriteString(s.to, start+strings.ReplaceAll(frame, "\n", clearLine+"\n")+clearBelow)
}

// frame returns the lines that fit the window. They leave out its last column, where a terminal may wrap.
func (s *Screen) frame(note string) string {
	const ownLines = 4 // the headings, their rule, the count and the cursor's
	columns, lines := s.window()
	if s.stalled != "" {
		note = "; stalled: " + Escape(s.stalled)
	}
	rows, which := s.result.some(max(lines-ownLines, 0))
	var text strings.Builder
	fitted(&text, s.result.schema, rows, columns-1)
	switch all := s.result.rows.Len(); {
	case len(rows) < all:
		fmt.Fprintf(&text, "-- the %s %d of %d rows%s\n", which, len(rows), all, note)
	case all == 1:
		fmt.Fprintf(&text, "-- 1 row%s\n", note)
	default:
		fmt.Fprintf(&text, "-- %d rows%s\n", all, note)
	}
	var frame strings.Builder
	for line := range strings.Lines(text.String()) {
		frame.WriteString(runewidth.Truncate(strings.TrimSuffix(line, "\n"), columns-1, "…") + "\n")
	}
	return frame.String()
}

// fitted prints a table, with its widest columns cut until it fits in width.
func fitted(to *strings.Builder, schema *messages.Schema, rows []*messages.Batch, width int) {
	headings, spelling := headingsOf(schema), newRowText(schema, 0)
	widths, lines := make([]int, len(headings)), make([][]value, len(rows))
	for i, h := range headings {
		widths[i] = min(runewidth.StringWidth(Escape(h.name)), widestColumn)
	}
	for r, row := range rows {
		lines[r] = slices.Clone(spelling.of(row, 0))
		for i, v := range lines[r] {
			if v.null {
				v.text = "NULL"
			}
			lines[r][i] = value{text: runewidth.Truncate(Escape(v.text), widestColumn, "…")}
			widths[i] = max(widths[i], runewidth.StringWidth(lines[r][i].text))
		}
	}
	excess := -width - 2
	for _, w := range widths {
		excess += w + 2
	}
	for ; excess > 0 && slices.Max(widths) > narrowestColumn; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, h := range headings {
		headings[i].name = runewidth.Truncate(Escape(h.name), widths[i], "…")
	}
	g := newGrid(to, Table, headings)
	for _, line := range lines {
		for i, v := range line {
			line[i].text = runewidth.Truncate(v.text, widths[i], "…")
		}
		_ = g.add(line) // writing to memory cannot fail
	}
	_ = g.flush()
}
