package output

import (
	"bufio"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

const (
	// A table holds back this many rows or bytes to measure its columns. Later rows can only widen them.
	heldRows  = 1000
	heldBytes = 4 << 20
	// widestColumn keeps one long value from padding every other row. It is still printed whole.
	widestColumn = 80
)

type table struct {
	to       *bufio.Writer
	headings []heading
	names    []string
	widths   []int
	held     [][]string
	size     int // of held
	headed   bool
}

func newTable(to *bufio.Writer, headings []heading) *table {
	t := &table{to: to, headings: headings, widths: make([]int, len(headings))}
	for i, h := range headings {
		t.names = append(t.names, t.measure(i, h.name))
	}
	return t
}

// measure returns text as it is shown, and widens its column to fit it.
func (t *table) measure(column int, text string) string {
	text = Escape(text)
	t.widths[column] = max(t.widths[column], min(runewidth.StringWidth(text), widestColumn))
	return text
}

func (t *table) add(row []value) error {
	texts := make([]string, len(row))
	for i, v := range row {
		if v.null {
			v.text = "NULL"
		}
		texts[i] = t.measure(i, v.text)
		t.size += len(texts[i])
	}
	t.held = append(t.held, texts)
	if len(t.held) < heldRows && t.size < heldBytes {
		return nil
	}
	return t.flush()
}

func (t *table) flush() error {
	if !t.headed {
		t.headed = true
		rules := make([]string, len(t.widths))
		for i, width := range t.widths {
			rules[i] = strings.Repeat("-", width)
		}
		t.line(t.names)
		t.line(rules)
	}
	for _, texts := range t.held {
		t.line(texts)
	}
	t.held, t.size = t.held[:0], 0
	return t.to.Flush()
}

// line pads only where text follows, so no line ends in spaces of the table's own.
func (t *table) line(texts []string) {
	owed := 0
	for i, text := range texts {
		before, after := 0, max(t.widths[i]-runewidth.StringWidth(text), 0)
		if t.headings[i].numeric() {
			before, after = after, 0
		}
		owed += before
		if text != "" {
			_, _ = t.to.WriteString(strings.Repeat(" ", owed) + text) // Flush reports the failure
			owed = 0
		}
		owed += after + 2
	}
	_ = t.to.WriteByte('\n')
}

// Escape spells out, as Go does, each character that could move a terminal's
// cursor, change its state or reorder its text, and each byte that is not UTF-8.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafeOnTerminal) {
		return text
	}
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if unsafeOnTerminal(r) || (r == utf8.RuneError && size == 1) {
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		}
		escaped.WriteString(piece)
		text = text[size:]
	}
	return escaped.String()
}

func unsafeOnTerminal(r rune) bool {
	return unicode.IsControl(r) ||
		(r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}
