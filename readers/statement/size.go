package statement

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// DuckDB's parser takes kilobytes for each token, outside its memory limit, and applies
// its own limit on depth only after it has read the whole text. So we measure text first.
const (
	// MaxDepth is how deeply brackets and CASE expressions may nest, counting each join or set operation
	// of a chain as a level.
	MaxDepth = 1000
	// MaxTokens is how many words, values and symbols DuckDB's parser is given at once.
	MaxTokens = 100_000
)

// chainWords each put what comes before them a level deeper.
var chainWords = []string{"JOIN", "UNION", "EXCEPT", "INTERSECT"}

// level is a bracket or a CASE expression that is open.
type level struct {
	isCase   bool
	isNullIf bool
	start    int // the count of tokens when it opened
	chained  int // the count of joins and set operations when it opened
	operand  int // the tokens between CASE and its first WHEN, or -1 before that
}

// meter measures a text that is known to lex, a token at a time.
type meter struct {
	lexer
	open     []level
	previous string
	chained  int // joins and set operations within the brackets that are open
	// DuckDB's parser copies some parts of a query, and nested copies multiply, so tokens counts every copy.
	tokens int
}

// step takes the next token, and reports whether there was one.
func (m *meter) step() bool {
	t, err := m.next()
	if err != nil || t.kind == endToken {
		return false
	}
	spelling := m.text[t.start:t.end]
	isName := m.previous == "." || m.previous == "$" || strings.EqualFold(m.previous, "AS")
	inCase := len(m.open) > 0 && m.open[len(m.open)-1].isCase
	m.tokens++
	switch {
	case spelling == "(", spelling == "[", spelling == "{":
		isNullIf := strings.EqualFold(strings.Trim(m.previous, `"`), "NULLIF")
		m.open = append(m.open, level{isNullIf: isNullIf, start: m.tokens, chained: m.chained})
	case spelling == ")", spelling == "]", spelling == "}":
		m.closeBracket()
	case isName:
	case strings.EqualFold(spelling, "CASE"):
		m.open = append(m.open, level{isCase: true, start: m.tokens, operand: -1})
	case slices.ContainsFunc(chainWords, func(word string) bool { return strings.EqualFold(spelling, word) }):
		m.chained++
	case inCase && strings.EqualFold(spelling, "WHEN"):
		m.when(&m.open[len(m.open)-1])
	case inCase && strings.EqualFold(spelling, "END"):
		m.open = m.open[:len(m.open)-1]
	}
	m.previous = spelling
	return true
}

// when counts the copy of a CASE's operand that each WHEN after the first gets.
func (m *meter) when(open *level) {
	if open.operand < 0 {
		open.operand = m.tokens - open.start - 1
		return
	}
	m.tokens += open.operand
}

// closeBracket also ends any CASE inside the bracket, which must then have been a name.
func (m *meter) closeBracket() {
	for len(m.open) > 0 {
		closed := m.open[len(m.open)-1]
		m.open = m.open[:len(m.open)-1]
		if closed.isNullIf {
			m.tokens += m.tokens - closed.start
		}
		if !closed.isCase {
			m.chained = closed.chained
			return
		}
	}
}

// checkDepth refuses a statement that nests deeper than [MaxDepth].
func checkDepth(text string) error {
	m := meter{lexer: lexer{text: text}}
	for m.step() {
		if len(m.open)+m.chained > MaxDepth {
			return messages.ErrTooLarge.Errorf("the statement nests too deeply: the limit is %d levels of brackets, "+
				"CASE, joins and set operations", MaxDepth)
		}
	}
	return nil
}

// CheckTokens refuses text that has more than [MaxTokens]. That also bounds the chains of
// operators and casts, which nest with no brackets.
func CheckTokens(text string) error {
	m := meter{lexer: lexer{text: text}}
	for m.step() {
		if m.tokens > MaxTokens {
			return messages.ErrTooLarge.Errorf("the query is too long or nests too deeply: "+
				"the limit is %d words, values and symbols, so pass many values as one list parameter", MaxTokens)
		}
	}
	return nil
}
