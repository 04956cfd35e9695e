package files

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/jsonscan"
)

// jsonRows reads JSON and JSON Lines.
type jsonRows struct {
	jsonScanner
	*text
	schema *messages.Schema

	names      *matcher
	twins      map[string]int // the positions of the columns that [twinName] named, by their members' spelling
	converters []*converter   // by position in the schema
	respelled  []byte
}

func openJSON(t *text, w *window, schema *messages.Schema) *jsonRows {
	j := &jsonRows{jsonScanner: jsonScanner{window: w, line: 1}, text: t, schema: schema}
	if path := strings.TrimPrefix(t.options.Rows, "."); path != "" {
		j.path = &jsonscan.Path{Dotted: path}
	}
	if schema == nil {
		return j
	}
	j.names, j.twins = newMatcher(schema), map[string]int{}
	for i, column := range schema.Columns() {
		j.converters = append(j.converters, &converter{to: column.Type, evidence: t.conventions.of(column.Name)})
		if match := twinNamed.FindStringSubmatch(column.Name); match != nil {
			if first := schema.Index(match[1]); first >= 0 && schema.Column(first).Name != match[1] {
				j.twins[match[1]] = i
			}
		}
	}
	return j
}

func (j *jsonRows) remarks() []string { return nil }

// shape looks at the first object, unless a flag, an array or the file's name shows it to be a row.
func (j *jsonRows) shape() shape {
	kind := extension(j.name)
	if j.count > 1 || j.opened > 0 || j.options.Rows != "" || kind == ".jsonl" || kind == ".ndjson" {
		return shape{}
	}
	return shapeOf(j.object)
}

// spelled is the column of the members whose names are written in one way.
type spelled struct {
	*finding
	evidence *evidence
}

func (j *jsonRows) survey(found *survey, learned *conventions, first func() error) error {
	bySpelling := map[string]spelled{}
	var last shape
	err := j.each(j, func() error {
		if err := first(); err != nil {
			return err
		}
		last = j.shape()
		defer found.endRow(j.at)
		return last.explain(j.surveyRow(found, learned, bySpelling))
	})
	if err == nil && last.advice != "" {
		return j.at.invalid("%s", last.advice)
	}
	return err
}

func (j *jsonRows) surveyRow(found *survey, learned *conventions, bySpelling map[string]spelled) (err error) {
	for member := range jsonscan.Members(j.object) {
		key, value := member.Name, member.Value
		column, ok := bySpelling[string(key)]
		if !ok {
			if column.finding, err = j.surveyKey(found, key); err != nil {
				return err
			}
			column.evidence = learned.of(column.name)
			// One name has many spellings, in case and escapes.
			if len(bySpelling) < 4*messages.MaxColumns {
				bySpelling[string(key)] = column
			}
		}
		if value[0] != 'n' {
			column.addJSON(value, column.evidence)
			column.sample(&j.at, bytes.Trim(value, `"`))
			column.filledIn = found.row
		}
	}
	return nil
}

// surveyKey finds the column for a new spelling. It has one of its own if the row also spells the name another way.
func (j *jsonRows) surveyKey(found *survey, key []byte) (*finding, error) {
	if err := checkText(j.at, key); err != nil {
		return nil, err
	}
	name := unquote(key)
	first := found.byName[messages.FoldName(name)]
	if first == nil || first.name == name {
		return found.column(name, j.at)
	}
	for n := 2; ; n++ {
		switch twin := found.byName[messages.FoldName(twinName(name, n))]; {
		case twin == nil && (n > 2 || j.has(first.name)), twin != nil && twin.name == twinName(name, n):
			return found.column(twinName(name, n), j.at)
		case twin == nil:
			return first, nil
		}
	}
}

// has reports whether the row has a member that is spelled exactly so.
func (j *jsonRows) has(name string) bool {
	for member := range jsonscan.Members(j.object) {
		if unquote(member.Name) == name {
			return true
		}
	}
	return false
}

// checkText refuses JSON with bad UTF-8 or half of a surrogate pair, which unquote would replace without a word.
func checkText(at place, text []byte) error {
	if escape, found := jsonscan.LoneSurrogate(text); found {
		return at.invalid("%s is a lone surrogate, which is half of a character: was the text cut short?", escape)
	}
	if !utf8.Valid(text) {
		return notUTF8(at, text)
	}
	return nil
}

// unquote decodes a valid JSON string.
func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text)
	return text
}

func (j *jsonRows) add(b *messages.Builder) error {
	// A builder matches names in any case, so it would take one twin for the other.
	if len(j.twins) == 0 && messages.JSON(j.object).AppendTo(b) == nil {
		return nil
	}
	shape := j.shape()
	if err := j.respell(); err != nil {
		return shape.explain(err)
	}
	if shape.advice != "" && j.known(j.object) <= j.known(shape.inner) && j.options.SkipUnknown {
		return j.at.invalid("%s", shape.advice)
	}
	err := messages.JSON(j.respelled).AppendTo(b)
	// While the conventions are still being looked for, a refusal may come from a wrong guess at them.
	if err != nil && !j.conventions.looking {
		return shape.explain(j.placeOf(messages.ErrInvalid.Wrap(err).Column).refuse(err))
	}
	return nil
}

// known counts the members of an object that name a column.
func (j *jsonRows) known(object []byte) (count int) {
	for member := range jsonscan.Members(object) {
		if j.names.position(unquote(member.Name)) >= 0 {
			count++
		}
	}
	return count
}

// respell writes the row again with the schema's names, and with values that a builder takes.
func (j *jsonRows) respell() error {
	row := j.respelled[:0]
	row = append(row, '{')
	for member := range jsonscan.Members(j.object) {
		key, name := member.Name, unquote(member.Name)
		position := j.position(name)
		switch err := checkText(j.at, key); {
		case err != nil:
			return err
		case position < 0 && j.options.SkipUnknown:
			continue
		case position < 0:
			return j.names.unknown(j.placeOf(name))
		}
		column := j.schema.Column(position).Name
		if column != name {
			key = quote(column)
		}
		if checkText(j.at, member.Value) != nil { // finding the place takes another scan of the row
			return checkText(j.placeOf(name), member.Value)
		}
		value, err := j.respellValue(j.converters[position], member.Value)
		if err != nil {
			return j.placeOf(name).refuse(err)
		}
		row = append(append(append(append(row, key...), ':'), value...), ',')
	}
	j.respelled = append(bytes.TrimSuffix(row, []byte{','}), '}')
	return nil
}

// position returns the place in the schema of a member's column, or -1.
func (j *jsonRows) position(name string) int {
	if position, isTwin := j.twins[name]; isTwin {
		return position
	}
	position := j.names.position(name)
	if position >= 0 && j.options.SkipUnknown {
		// Beside a member that is spelled as the column is, this one is another that the relation lacks.
		column := j.schema.Column(position).Name
		if column != name && bytes.Contains(j.object, []byte(column)) && j.has(column) {
			return -1
		}
	}
	return position
}

// respellValue gives text what was typed, and numbers and times their standard spelling.
func (j *jsonRows) respellValue(to *converter, value []byte) ([]byte, error) {
	isColumn := func(name string) bool { return messages.FoldName(name) == messages.FoldName(to.evidence.name) }
	switch {
	case value[0] == 'n', value[0] == '"' && to.pair() == 0:
		return value, nil
	case to.evidence.epoch != 0:
		plain, err := to.respell(bytes.Trim(value, `"`))
		return quote(string(plain)), err
	case value[0] == '"':
		text := []byte(unquote(value))
		// A string that is a number as JSON writes it has a decimal point, whatever the file's convention.
		var n number
		if n.parse(text) {
			return value, nil
		}
		plain, err := to.respell(text)
		return quote(string(plain)), err
	case to.to.Kind == messages.KindText && (!isNested(value) || slices.ContainsFunc(j.options.Text, isColumn)):
		return quote(string(value)), nil
	}
	switch quoted := jsonscan.QuoteNonFinite(value); {
	case quoted == nil:
		return value, nil
	case to.to.Kind == messages.KindJSON:
		return nil, messages.ErrInvalid.Errorf("a JSON column cannot hold NaN or Infinity, but --text keeps them")
	default:
		return quoted, nil
	}
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // no string fails
	return quoted
}

// placeOf returns the place of a column's value in the row, which may span lines.
func (j *jsonRows) placeOf(column string) place {
	at := j.at
	for member := range jsonscan.Members(j.object) {
		if messages.FoldName(unquote(member.Name)) == messages.FoldName(column) {
			at.line += countLines(j.object[:member.At])
			break
		}
	}
	return at.in(column)
}
