package files

import (
	"bytes"
	"encoding/json"
	"errors"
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

	names      *matcher     // nil until a row needs it
	converters []*converter // by position in the schema
	respelled  []byte
}

func (j *jsonRows) remarks() []string { return nil }

func (j *jsonRows) survey(found *survey) error {
	type keyed struct {
		*finding
		evidence *evidence
	}
	bySpelling := map[string]keyed{}
	return each(j.next, func() error {
		at, object := j.at, j.object
		for member := range jsonscan.Members(object) {
			key, value := member.Name, member.Value
			column, ok := bySpelling[string(key)]
			if !ok {
				var err error
				if column.finding, err = surveyKey(found, key, at); err != nil {
					return err
				}
				column.evidence = j.conventions.of(column.name)
				// One name has many spellings, in case and escapes.
				if len(bySpelling) < 4*messages.MaxColumns {
					bySpelling[string(key)] = column
				}
			}
			switch {
			case column.namedIn == found.row:
				return at.in(column.name).invalid("the row has the column twice (names match in any case)")
			case !utf8.Valid(value):
				return notUTF8(memberPlace(at, object, column.name), value)
			case value[0] != 'n':
				column.addJSON(value, column.evidence)
				column.sample(&at, bytes.Trim(value, `"`))
				column.filledIn = found.row
			}
			column.namedIn = found.row
		}
		found.endRow(at)
		if int64(len(object)) > j.options.Limits.Row {
			return j.checkSize(at, object)
		}
		return nil
	})
}

// checkSize refuses a row whose strings alone are over the limit, whatever types its columns get.
func (j *jsonRows) checkSize(at place, object []byte) error {
	size := 0
	for member := range jsonscan.Members(object) {
		if member.Value[0] == '"' {
			size += len(unquote(member.Value))
		}
	}
	if int64(size) > j.options.Limits.Row {
		return at.rowTooLarge(j.options.Limits)
	}
	return nil
}

func surveyKey(found *survey, key []byte, at place) (*finding, error) {
	if !isText(key) {
		return nil, notUTF8(at, key)
	}
	return found.column(unquote(key), at)
}

// isText reports whether a JSON string has neither bad UTF-8 nor half of a surrogate pair.
// unquote would replace either without a word.
func isText(quoted []byte) bool { return jsonscan.Check(quoted) == nil }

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
	err := messages.JSON(j.object).AppendTo(b)
	if errors.Is(err, messages.ErrInvalid) {
		if err := j.respell(); err != nil {
			return err
		}
		err = messages.JSON(j.respelled).AppendTo(b)
	}
	// While the conventions are still being looked for, a refusal may come from a wrong guess at them.
	if err != nil && !j.conventions.looking {
		return refuseJSON(j.at, j.object, err)
	}
	return nil
}

// respell writes the row again with the schema's names, and with the numbers and times in its strings
// in their standard spelling.
func (j *jsonRows) respell() error {
	if j.names == nil {
		j.names = newMatcher(j.schema)
		for _, column := range j.schema.Columns() {
			evidence := j.conventions.of(column.Name)
			j.converters = append(j.converters, &converter{to: column.Type, evidence: evidence})
		}
	}
	row := j.respelled[:0]
	row = append(row, '{')
	for member := range jsonscan.Members(j.object) {
		key, value := member.Name, member.Value
		name := unquote(key)
		position := j.names.position(name)
		switch {
		case !isText(key) || !utf8.Valid(value):
			return notUTF8(memberPlace(j.at, j.object, name), slices.Concat(key, []byte{':'}, value))
		case position < 0 && j.options.SkipUnknown:
			continue
		case position < 0:
			return j.names.unknown(memberPlace(j.at, j.object, name))
		}
		if to := j.converters[position]; value[0] == '"' && to.pair() != 0 {
			text := []byte(unquote(value))
			// A string that is a number as JSON writes it has a decimal point, whatever the file's convention.
			var n number
			if !n.parse(text) {
				plain, err := to.respell(text)
				if err != nil {
					return memberPlace(j.at, j.object, name).refuse(err)
				}
				value = quote(string(plain))
			}
		}
		if column := j.schema.Column(position).Name; column != name {
			key = quote(column)
		}
		row = append(append(append(append(row, key...), ':'), value...), ',')
	}
	j.respelled = append(bytes.TrimSuffix(row, []byte{','}), '}')
	return nil
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // no string fails
	return quoted
}

// refuseJSON locates a builder's refusal of a row that starts at a place, and may span lines.
func refuseJSON(at place, object []byte, err error) error {
	if column := messages.ErrInvalid.Wrap(err).Column; column != "" {
		at = memberPlace(at, object, column)
	}
	return at.refuse(err)
}

// memberPlace returns the place of a column's value in a valid object.
func memberPlace(at place, object []byte, column string) place {
	for member := range jsonscan.Members(object) {
		if messages.FoldName(unquote(member.Name)) == messages.FoldName(column) {
			at.line += countLines(object[:member.At])
			break
		}
	}
	return at.in(column)
}

// brokenJSON says where and why a row that starts at a place is not valid JSON, in the words of encoding/json.
func brokenJSON(at place, text []byte) error {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok {
		return at.invalid("broken JSON: the row is not closed")
	}
	if strings.Contains(syntax.Error(), "exceeded max depth") {
		return at.errorf(messages.ErrTooLarge, "the row's JSON nests too deeply")
	}
	end := min(int(syntax.Offset), len(text))
	start := at.line
	at.line += countLines(text[:max(end-1, 0)])
	near := shown(text[max(end-30, 0):end])
	if at.line > start {
		return at.invalid("broken JSON in the row that starts on line %d: %v, at the end of %s", start, syntax, near)
	}
	return at.invalid("broken JSON: %v, at the end of %s", syntax, near)
}
