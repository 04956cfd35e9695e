package files

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/leatdb/leat/messages"
)

const (
	sampleBytes   = 256 << 10
	sampleRecords = 100
)

// layout is where a CSV file's table starts, and what separates its fields.
type layout struct {
	delimiter byte
	line      int64 // of the header
	titled    bool  // there is text above the header
	indexed   bool  // the first column has values and no name, as a data frame's index has
}

// record is a line of a sample that has values.
type record struct {
	line   int64
	fields []field
	filled int  // fields with text
	spaced bool // it follows a line without values
	prose  bool // a space follows its delimiters, as in a sentence
}

// sample is the first records of a file, as they are when it is split at one delimiter.
type sample struct {
	delimiter byte
	records   []record
}

// findLayout finds a layout, and leaves the text unread. With a schema, it returns as soon as a header
// that names the schema's columns has arrived.
func findLayout(w *window, options *Options, schema *messages.Schema) (*layout, error) {
	for {
		samples := takeSamples(w, options)
		if l := layoutByNames(samples, schema); l != nil {
			return l, nil
		}
		if w.ended || len(w.unread()) >= min(sampleBytes, w.limit) || len(samples[0].records) == sampleRecords {
			return layoutByShape(w.name, samples, options)
		}
		if err := w.more(); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
}

func takeSamples(w *window, options *Options) (samples []sample) {
	text := w.unread()[:min(len(w.unread()), sampleBytes)]
	from := max(options.HeaderLine, 1)
	delimiters := []byte(",\t;|")
	if kind := extension(w.name); kind == ".tsv" || kind == ".tab" {
		delimiters = []byte("\t,;|")
	}
	// Excel's way to name the delimiter.
	if hint, ok := bytes.CutPrefix(text, []byte("sep=")); ok && len(hint) > 1 && (hint[1] == '\r' || hint[1] == '\n') {
		delimiters, from = hint[:1], max(from, 2)
	}
	if options.Delimiter != 0 {
		delimiters = []byte{options.Delimiter}
	}
	for _, delimiter := range delimiters {
		ended := w.ended && len(text) == len(w.unread())
		s := newCSVScanner(&window{buffer: bytes.Clone(text), ended: ended}, delimiter)
		s.padded = delimiter != ' '
		samples = append(samples, sample{delimiter, s.sample(from)})
	}
	return samples
}

func (s *csvScanner) sample(from int64) (records []record) {
	for spaced := false; len(records) < sampleRecords && len(s.unread()) > 0; {
		r, err := record{line: s.nextLine, spaced: spaced}, errCutShort
		if r.line >= from {
			if err = s.split(s.unread()); errors.Is(err, errCutShort) {
				break
			}
		}
		r.fields = slices.Clone(s.fields)
		if err != nil {
			// A title keeps to no rules about quotes.
			r.fields = []field{{text: s.unread()[:1]}}
			if !s.skipLine() {
				break
			}
		}
		r.prose = s.spaces > 0
		for _, f := range r.fields {
			if len(f.text) > 0 {
				r.filled++
			}
		}
		spaced = r.filled == 0
		if !spaced && r.line >= from {
			records = append(records, r)
		}
	}
	return records
}

// isTitle reports whether a record is too sparse to be the header of so many columns.
func (r record) isTitle(columns int) bool {
	unnamedIndex := len(r.fields) == columns && r.filled == columns-1 && len(r.fields[0].text) == 0
	return r.filled < columns && r.filled <= max(2, columns/2) && !unnamedIndex
}

func (s sample) layoutAt(header int) *layout {
	return &layout{delimiter: s.delimiter, line: s.records[header].line, titled: header > 0,
		indexed: slices.ContainsFunc(s.records[header:], func(r record) bool { return len(r.fields[0].text) > 0 })}
}

// layoutByNames returns the first line that mostly names the schema's columns, or nil.
func layoutByNames(samples []sample, schema *messages.Schema) (best *layout) {
	if schema == nil {
		return nil
	}
	names, most := newMatcher(schema), 0
	for _, s := range samples {
		widest := 0
		for i, r := range s.records {
			known := 0
			for _, f := range r.fields {
				if names.position(headerName(f)) >= 0 {
					known++
				}
			}
			if 2*known > r.filled && widest <= max(2, r.filled/2) {
				if best == nil || r.line < best.line || r.line == best.line && known > most {
					best, most = s.layoutAt(i), known
					best.indexed = schema.Index(indexName) >= 0
				}
				break
			}
			widest = max(widest, r.filled)
		}
	}
	return best
}

// shape returns the number of fields that covers most of the sample, and how many records have it.
func (s sample) shape() (width, count int) {
	counts := map[int]int{}
	for _, r := range s.records {
		n := len(r.fields)
		counts[n]++
		if n*counts[n] >= width*count {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// layoutByShape takes the delimiter that gives the most lines of one width, and the first full line.
func layoutByShape(name string, samples []sample, options *Options) (*layout, error) {
	best, bestWidth, bestCount := samples[0], 1, 0
	for _, s := range samples {
		width, count := s.shape()
		if options.HeaderLine > 0 && len(s.records) > 0 && len(s.records[0].fields) == 1 {
			continue
		}
		// On a tie the commas are more likely to be decimal ones.
		preferred := width == bestWidth && best.delimiter == ',' && s.delimiter != '|'
		tie := count == bestCount && (width > bestWidth || preferred)
		if width > 1 && (count > bestCount || tie) {
			best, bestWidth, bestCount = s, width, count
		}
	}
	if len(best.records) == 0 {
		return &layout{delimiter: best.delimiter, line: options.HeaderLine}, nil
	}
	if options.HeaderLine > 0 {
		return best.layoutAt(0), nil
	}
	columns := 1
	for _, r := range best.records {
		if len(r.fields) == bestWidth {
			columns = max(columns, r.filled)
		}
	}
	header := max(slices.IndexFunc(best.records, func(r record) bool { return !r.isTitle(columns) }), 0)
	if r := best.records[header]; header > 0 && !r.spaced && !best.headsValues(header) {
		// With no other sign, only one cell above a wide table is a title.
		if columns < 3 || best.records[header-1].filled > 1 || r.prose {
			header = 0 // which refuses the first row that does not fit it
		}
	}
	// Above a table of two columns, "Exported,Monday" is as wide as the header.
	for i := header + 1; columns == 2 && i < min(len(best.records), header+10) && !best.headsValues(header); i++ {
		if r := best.records[i]; r.spaced && best.headsValues(i) {
			first := best.records[header].line
			return nil, place{file: name}.invalid("the column names may be on line %d or on line %d: "+
				"give --header-line %[1]d or --header-line %[2]d", first, r.line)
		}
	}
	return best.layoutAt(header), nil
}

// headsValues reports whether a record is all text, above some column that has none.
func (s sample) headsValues(header int) (heads bool) {
	scratch := scratchEvidence()
	for column, name := range s.records[header].fields {
		var above, below profile
		for _, r := range s.records[header+1:] {
			if column < len(r.fields) {
				below.addField(r.fields[column], scratch)
			}
		}
		above.addField(name, scratch)
		if above.values > above.texts {
			return false
		}
		heads = heads || above.texts > 0 && below.values > 0 && below.texts == 0
	}
	return heads
}
