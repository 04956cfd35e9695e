package statement

import (
	"fmt"
	"regexp"
	"strings"
)

// longList is the number of values above which an IN list is kept from DuckDB's parser.
const longList = 10_000

// ListMark is the function whose call stands for a [List]. Its argument is the list's index.
const ListMark = "_leat_long_list"

// List is a long IN list of literals that are all written alike.
type List struct {
	Values  []string // the numerals, or the strings' contents
	Numbers bool
	Type    string // of strings that are written as in DATE '…' or '…'::DATE, in upper case
	HasNull bool
}

// TakeLists returns a query with a call of [ListMark] in place of the values of each long IN
// list, and those lists. The rest of the text stays at its offsets.
func TakeLists(query string) (string, []List) {
	if len(query) < 2*longList {
		return query, nil
	}
	var lists []List
	rest := []byte(query)
	p := parser{lexer: lexer{text: query}}
	p.advance()
	for p.token.kind != endToken {
		if !p.take("IN") {
			p.advance()
			continue
		}
		start := p.token.end
		ahead := p
		list, ok := ahead.literalList()
		if !ok {
			continue
		}
		mark := fmt.Sprintf("%s(%d)", ListMark, len(lists))
		copy(rest[start:], mark+strings.Repeat(" ", ahead.token.start-start-len(mark)))
		lists = append(lists, list)
		p = ahead
	}
	return string(rest), lists
}

// literalList reads up to the bracket that closes a list, and reports whether that is a [List].
func (p *parser) literalList() (List, bool) {
	var list List
	if !p.take("(") && !p.take("[") {
		return list, false
	}
	count := 0
	for more := true; more && !p.is(")", "]"); more = p.take(",") {
		count++
		if p.take("NULL") {
			list.HasNull = true
			continue
		}
		value, ok := p.listValue()
		if len(list.Values) == 0 {
			list.Numbers, list.Type = value.isNumber, value.typeName
		}
		if !ok || value.isNumber != list.Numbers || value.typeName != list.Type {
			return list, false
		}
		list.Values = append(list.Values, value.text)
	}
	return list, count > longList && len(list.Values) > 0 && p.is(")", "]")
}

type listValue struct {
	text     string
	isNumber bool
	typeName string
}

var (
	listNumeral = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	listTypes   = []string{"DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS", "UUID", "BLOB"}
)

func (p *parser) listValue() (listValue, bool) {
	numeral := listNumeral.FindString(p.text[p.token.start:])
	if numeral != "" && p.token.kind != endToken {
		p.at = p.token.start + len(numeral) // a numeral with a sign in it is several tokens
		p.advance()
		return listValue{text: numeral, isNumber: true}, true
	}
	value := listValue{typeName: p.listType()}
	quoted := p.spelling()
	if !strings.HasPrefix(quoted, "'") {
		return value, false
	}
	value.text = strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'")
	p.advance()
	if value.typeName == "" && p.take(":", ":") {
		value.typeName = p.listType()
		return value, value.typeName != ""
	}
	return value, true
}

// listType steps over the name of a type, if one comes next, and returns it.
func (p *parser) listType() string {
	if !p.is(listTypes...) {
		return ""
	}
	name := p.keyword()
	p.advance()
	return name
}
