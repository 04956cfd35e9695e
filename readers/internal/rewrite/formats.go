package rewrite

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A width or a precision makes printf or format build as many bytes as it says. It is written in the format,
// or is an argument to which the format refers.

// formatSyntax is the patterns that find the parts of a format. Both Go and DuckDB can read them.
type formatSyntax struct {
	field    *regexp.Regexp // what an argument is put in place of, or an escape
	given    *regexp.Regexp // in a field, a width that an argument gives; its group is that argument's number
	numbered string         // in a field, the number of an argument, which may thus be used again
	first    int            // the number of the first argument after the format
}

var formatSyntaxes = map[string]formatSyntax{
	"printf": {regexp.MustCompile(`%[^a-zA-Z%]*.`), regexp.MustCompile(`\*(\d*)`), `\d\$`, 1},
	"format": {regexp.MustCompile(`\{\{|\{(?:[^{}]|\{[^{}]*\})*\}`), regexp.MustCompile(`.\{(\w*)`), `\{\w`, 0},
}

var digitRuns = regexp.MustCompile(`\d+`)

// freeWidth is the sum of widths that a format may have and not be checked.
const freeWidth = 1024

// formatCost returns the formula for the bytes that a call builds, or "" if those are surely few.
func (q *Query) formatCost(syntax formatSyntax, arguments []node) string {
	if format, isText := q.textOf(arguments[0]); isText {
		return syntax.costOf(format, len(arguments)-1)
	}
	return syntax.mostCost(len(arguments) - 1)
}

func asWidth(operand int) string {
	return fmt.Sprintf("coalesce(abs(TRY_CAST(#%d AS DOUBLE)), 0)", operand)
}

// costOf is formatCost for a format that is known, and that has some number of values after it.
func (s formatSyntax) costOf(format string, values int) string {
	written := 0.0
	uses := make([]int, values) // how often each value is a width
	next := 0
	for _, field := range s.field.FindAllString(format, -1) {
		if field == "%%" || field == "{{" {
			continue
		}
		for _, digits := range digitRuns.FindAllString(field, -1) {
			width, _ := strconv.ParseUint(digits, 10, 32) // it is the limit if there are too many
			written += float64(width)
		}
		// printf takes a field's widths before its value, and format takes them after it.
		isValueFirst := strings.HasPrefix(field, "{")
		if isValueFirst {
			next++
		}
		for _, given := range s.given.FindAllStringSubmatch(field, -1) {
			i := next
			if number, err := strconv.Atoi(given[1]); err == nil {
				i = number - s.first
			}
			if i >= 0 && i < values {
				uses[i]++
			}
			next++
		}
		if !isValueFirst {
			next++
		}
	}
	terms := []string{fmt.Sprintf("%e", written)}
	for i, count := range uses {
		if count > 0 {
			terms = append(terms, fmt.Sprintf("%d * %s", count, asWidth(i+2)))
		}
	}
	if len(terms) == 1 && written <= freeWidth {
		return ""
	}
	return strings.Join(terms, " + ")
}

// mostCost is formatCost for a format that the query computes. Any value may then be the one that a field means.
func (s formatSyntax) mostCost(values int) string {
	widths, lengths := []string{"0"}, []string{"0"}
	for i := range values {
		widths = append(widths, asWidth(i+2))
		lengths = append(lengths, fmt.Sprintf("strlen(#%d::TEXT)", i+2))
	}
	fields := fmt.Sprintf("array_to_string(regexp_extract_all(#1::TEXT, '%s'), '\n')", s.field)
	found := func(pattern any) string { return fmt.Sprintf("regexp_extract_all(%s, '%s')", fields, pattern) }
	return fmt.Sprintf("coalesce(list_sum(%s::DOUBLE[]), 0) + len(%s) * greatest(%s) + len(%s) * greatest(%s)",
		found(digitRuns), found(s.given), strings.Join(widths, ", "), found(s.numbered), strings.Join(lengths, ", "))
}
