package files

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/leatdb/leat/messages"
)

const (
	sampleBytes   = 256 << 10
	sampleRecords = 100
)

// record is a line of a sample that has values.
type record struct {
	start, end position
	fields     []field
	filled     int   // fields with text
	spaced     bool  // it follows a line without values
	padded     bool  // a space follows each of its delimiters
	err        error // why it has no fields: a title keeps to no rules about quotes
}

// position is where a line starts, in the text after any byte-order mark.
type position struct {
	offset int
	line   int64
}

// sample is the first records of a file, as they are when it is split at one delimiter.
type sample struct {
	delimiter byte
	records   []record
}

// findHeader leaves the text unread. With a schema, it returns as soon as a line that names the
// schema's columns has arrived.
func findHeader(w *window, options *Options, schema *messages.Schema) (*header, error) {
	for {
		samples := takeSamples(w, options)
		at := place{file: w.name, line: options.HeaderLine}
		if s, i := findByNames(samples, options, schema); i >= 0 {
			return s.header(at, i, options, schema)
		}
		full := len(w.unread()) >= min(sampleBytes, w.limit)
		if !w.ended && !full && len(samples[0].records) < sampleRecords {
			if err := w.more(); err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
			continue
		}
		s := mostRegular(samples, options)
		switch {
		case len(s.records) == 0 && full:
			at.line = max(at.line, 1)
			return nil, at.errorf(messages.ErrTooLarge, "the line does not end in the first %d bytes", sampleBytes)
		case len(s.records) == 0:
			return nil, at.invalid("the file is empty or ends here: it needs at least a line of column names")
		case options.HeaderLine > 0, options.NoHeader:
			return s.header(at, 0, options, schema)
		}
		i, err := s.findByShape(at)
		if err != nil {
			return nil, err
		}
		return s.header(at, i, options, schema)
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
		s := newCSVScanner(&window{name: w.name, buffer: bytes.Clone(text), ended: ended}, delimiter, options)
		s.padded = delimiter != ' '
		samples = append(samples, sample{delimiter, s.sample(from)})
	}
	return samples
}

func (s *csvScanner) sample(from int64) (records []record) {
	for s.nextLine < from {
		if !s.skipLine() {
			return nil
		}
	}
	for spaced := false; len(records) < sampleRecords && len(s.unread()) > 0; {
		r := record{start: position{s.start, s.nextLine}, spaced: spaced}
		r.err = s.split(s.unread())
		if errors.Is(r.err, errCutShort) || r.err != nil && !s.skipLine() {
			break
		}
		r.end = position{s.start, s.nextLine}
		if r.err == nil {
			r.fields, r.padded = slices.Clone(s.fields), s.spaces >= max(len(s.fields)-1, 1)
		}
		for _, f := range r.fields {
			r.filled += min(len(f.text), 1)
		}
		spaced = r.filled == 0 && r.err == nil
		if !spaced {
			records = append(records, r)
		}
	}
	return records
}

// findByNames returns the first record that mostly names the schema's columns, or -1. Without a header,
// it returns the first record if just one delimiter gives that a field for each column.
func findByNames(samples []sample, options *Options, schema *messages.Schema) (best sample, at int) {
	if schema == nil {
		return best, -1
	}
	if options.NoHeader {
		fits := slices.DeleteFunc(slices.Clone(samples), func(s sample) bool {
			return len(s.records) == 0 || len(s.records[0].fields) != schema.Len()
		})
		if len(fits) != 1 {
			return best, -1
		}
		return fits[0], 0
	}
	names, most, line, at := newMatcher(schema), 0, int64(math.MaxInt64), -1
	for _, s := range samples {
		widest := 0
		for i, r := range s.records {
			known := 0
			for _, f := range r.fields {
				if names.position(headerName(f)) >= 0 {
					known++
				}
			}
			better := r.start.line < line || r.start.line == line && known > most
			if better && 2*known > r.filled && widest <= max(2, r.filled/2) && (i == 0 || options.HeaderLine == 0) {
				best, at, most, line = s, i, known, r.start.line
			}
			widest = max(widest, r.filled)
		}
	}
	return best, at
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

// mostRegular returns the sample with the most lines of one width.
func mostRegular(samples []sample, options *Options) sample {
	best, bestWidth, bestCount := samples[0], 1, 0
	for _, s := range samples {
		width, count := s.shape()
		if width < 2 || options.HeaderLine > 0 && len(s.records[0].fields) == 1 {
			continue
		}
		// On a tie the commas are more likely to be decimal ones.
		order := cmp.Or(cmp.Compare(count, bestCount), cmp.Compare(width, bestWidth))
		if order > 0 || order == 0 && best.delimiter == ',' && s.delimiter != '|' {
			best, bestWidth, bestCount = s, width, count
		}
	}
	return best
}

// findByShape returns the first full record. It passes over others only if there is a sign that they are titles.
func (s sample) findByShape(at place) (int, error) {
	width, _ := s.shape()
	columns := 1
	for _, r := range s.records {
		if len(r.fields) == width {
			columns = max(columns, r.filled)
		}
	}
	first := max(slices.IndexFunc(s.records, func(r record) bool { return !r.isTitle(columns) }), 0)
	heads, value := s.compare(first)
	if first > 0 && !s.records[first].spaced && (!heads || value != nil) {
		// A spreadsheet saves a title as wide as its table.
		if above := s.records[first-1]; columns < 3 || above.filled > 1 || len(above.fields) != width {
			return 0, nil // which refuses the first row that does not fit it
		}
	}
	at.line = s.records[first].start.line
	if !heads && value != nil {
		return 0, at.invalid("the line looks like a row and not like column names, as it has %s: "+
			"give --no-header, or --header-line %d if these are names", shown(value), at.line)
	}
	// Above a table of two columns, "Exported,Monday" is as wide as the header.
	for i := first + 1; columns == 2 && !heads && i < min(len(s.records), first+10); i++ {
		if heads, value := s.compare(i); heads && value == nil && s.records[i].spaced {
			return 0, at.invalid("the column names may be here or on line %d: "+
				"give --header-line %d or --header-line %[1]d", s.records[i].start.line, at.line)
		}
	}
	return first, nil
}

// isTitle reports whether a record is too sparse to be the header of so many columns.
func (r record) isTitle(columns int) bool {
	unnamedIndex := len(r.fields) == columns && r.filled == columns-1 && len(r.fields[0].text) == 0
	return r.filled < columns && r.filled <= max(2, columns/2) && !unnamedIndex
}

// compare looks at the columns that have no text below a record. It reports whether the record has a name
// for one of them, and returns a field of it that is a value like those below.
func (s sample) compare(header int) (heads bool, value []byte) {
	scratch := newConventions(&Options{}, 0).of("") // so that the file's own conventions learn nothing
	for column, name := range s.records[header].fields {
		var above, below profile
		years := false
		for _, r := range s.records[header+1:] {
			if column < len(r.fields) {
				below.addField(r.fields[column], scratch, new(parsed))
				years = years || isYear(r.fields[column].text)
			}
		}
		above.addField(name, scratch, new(parsed))
		switch {
		case above.forms == 0, below.texts > 0, below.values == 0 && header+1 < len(s.records):
		case above.texts > 0, isYear(name.text) && !years, name.quoted && below.unquoted:
			heads = heads || below.values > 0
		case below.forms == 0, above.forms&below.forms != 0:
			value = name.text
		}
	}
	return heads, value
}

// isYear tells the numbers that are common as names.
func isYear(text []byte) bool {
	digits, rest := cutDigits(text)
	return len(rest) == 0 && len(digits) == 4 && "1800" <= string(digits) && string(digits) <= "2200"
}
