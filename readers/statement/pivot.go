package statement

import (
	"slices"
	"strings"
)

// ClosePivots returns a query with "IN values" after each column of a PIVOT … ON that
// has no IN of its own. DuckDB parses such a PIVOT only as part of running it.
func ClosePivots(query, values string) string {
	type insertion struct {
		at   int
		text string
	}
	var insertions []insertion
	p := parser{lexer: lexer{text: query}}
	p.advance()
	for ; p.token.kind != endToken; p.advance() {
		if p.is("PIVOT", "PIVOT_WIDER") {
			for _, column := range p.openPivotColumns() {
				insertions = append(insertions, insertion{column.Start, "("}, insertion{column.End, ") IN " + values})
			}
		}
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return a.at - b.at })
	var closed strings.Builder
	copied := 0
	for _, i := range insertions {
		closed.WriteString(query[copied:i.at] + i.text)
		copied = i.at
	}
	return closed.String() + query[copied:]
}

var pivotEnds = []string{")", "USING", "GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT"}

// openPivotColumns looks ahead from a PIVOT for the columns of its ON that have no IN.
func (p *parser) openPivotColumns() []Range {
	ahead := *p
	ahead.advance()
	ahead.skipTo(func() bool { return ahead.is("ON", "JOIN", ",") || ahead.is(pivotEnds...) })
	var open []Range
	for more := ahead.take("ON"); more; more = ahead.take(",") {
		start := ahead.token.start
		listed := false
		end := ahead.skipTo(func() bool {
			listed = listed || ahead.is("IN")
			return ahead.is(",") || ahead.is(pivotEnds...)
		})
		if !listed && start < end {
			open = append(open, Range{start, end})
		}
	}
	return open
}
