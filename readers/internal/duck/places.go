//go:build cgo

package duck

import (
	"cmp"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// DuckDB suggests one type for all the uses of a parameter. It also stops binding at the first use
// that needs a value, such as "$1 IS NULL", and suggests nothing for any later one. Text is then
// left to its own cast, which knows no base64, and a time gets no unit or day. So we ask again about
// such uses, with constants for the other parameters, and split a parameter whose places differ.

// placing is a query whose parameters have been given the types of their places.
type placing struct {
	text   string
	added  int              // how many parameters were split off
	places map[string]place // by folded name; DuckDB's own suggestion holds for the rest
	unsure bool             // some place is not known, so the query must not run
}

// place is how a parameter of a [placing] gets its value.
type place struct {
	from     string // the parameter as the user gave it
	expected messages.Type
}

// A question is one trial preparation of the query, and costs its length and a fixed part. The budget
// allows some hundreds of questions, and a few however long the query is.
// Past it, a query is refused if a parameter might be misread.
const (
	inquiryBudget = 3 << 20
	freeQuestions = 4
	questionCost  = 8 << 10
)

var errUnsurePlaces = messages.ErrTooLarge.Errorf("the query has too many parameters whose types its text " +
	"leaves open: pass them as one list, or as values of the types that they stand for")

// inquiry finds the types that the uses of a query's parameters suggest.
type inquiry struct {
	conn   *Conn
	text   string
	values map[string]any
	uses   []statement.Use
	found  map[int]messages.Type // by the index of a use
	spent  int
	unsure bool // the budget ran out on a value that might be misread
}

// place returns a prepared query as it should be run with some values.
func (c *Conn) place(text string, prepared capi.PreparedStatement, params []any) placing {
	values := statement.Parameters(params)
	if int(capi.NParams(prepared)) != len(params) || !slices.ContainsFunc(params, dependsOnPlace) {
		return placing{text: text}
	}
	q := inquiry{conn: c, text: text, values: values, uses: statement.Uses(text), found: map[int]messages.Type{}}
	suggested := suggestions(prepared)
	counts := map[string]int{}
	for _, use := range q.uses {
		counts[use.Name]++
	}
	var open []int
	for i, use := range q.uses {
		undecided := counts[use.Name] > 1 || suggested[use.Name].Kind == 0 && !use.Listed
		if len(q.uses) > 1 && undecided && dependsOnPlace(values[use.Name]) {
			open = append(open, i)
		}
	}
	q.settle(open)
	if q.unsure {
		return placing{text: text, unsure: true}
	}
	return q.split(open, suggested)
}

// dependsOnPlace reports whether a value may mean something else in a place that suggests no type.
func dependsOnPlace(value any) bool {
	if named, ok := value.(sql.NamedArg); ok {
		value = named.Value
	}
	switch v := plainValue(reflect.ValueOf(value)); {
	case !v.IsValid(), v.Type() == reflect.TypeFor[Typed]():
		return false
	case hasLiteral(v), hasDuration(v):
		return true
	case v.Kind() == reflect.String: // as bytes, DuckDB would read escapes in it
		return strings.ContainsFunc(v.String(), func(r rune) bool { return r == '\\' || r >= utf8.RuneSelf })
	default:
		if at, ok := as[time.Time](v); ok {
			_, offset := at.Zone()
			return offset != 0 || at.Nanosecond()%1000 != 0
		}
		return v.Kind() == reflect.Struct && leafType(v).Kind == 0
	}
}

// mayBeMisread reports whether a value that depends on its place could be taken for another, and not
// refused, if it is bound with no suggested type. A string is misread only for its escapes.
func mayBeMisread(value any) bool {
	v := plainValue(reflect.ValueOf(value))
	if hasDuration(v) && !hasLiteral(v) { // as a number it is refused where an interval is wanted
		return false
	}
	return hasLiteral(v) || v.Kind() != reflect.String || strings.Contains(v.String(), `\`)
}

func suggestions(prepared capi.PreparedStatement) map[string]messages.Type {
	types := map[string]messages.Type{}
	for index := range capi.NParams(prepared) {
		types[messages.FoldName(capi.ParameterName(prepared, index+1))] = expectedType(prepared, index+1)
	}
	return types
}

// settle asks about some uses together, and then about each half of those that got no type.
func (q *inquiry) settle(open []int) {
	if len(open) == 0 {
		return
	}
	if q.spent > max(inquiryBudget, freeQuestions*len(q.text)) {
		isAtRisk := func(i int) bool { return mayBeMisread(q.values[q.uses[i].Name]) }
		q.unsure = q.unsure || slices.ContainsFunc(open, isAtRisk)
		return
	}
	question := q.rewritten(func(i int) string {
		if n, asked := slices.BinarySearch(open, i); asked {
			return fmt.Sprint("$", n+1)
		}
		return standIn(q.values[q.uses[i].Name])
	})
	q.spent += questionCost + len(question)
	var answers map[string]messages.Type
	if prepared, err := q.conn.prepare(question); err == nil {
		answers = suggestions(prepared)
		capi.DestroyPrepare(&prepared)
	}
	var rest []int
	for n, i := range open {
		if t := answers[strconv.Itoa(n+1)]; t.Kind != 0 {
			q.found[i] = t
		} else {
			rest = append(rest, i)
		}
	}
	if len(open) > 1 {
		q.settle(rest[:len(rest)/2])
		q.settle(rest[len(rest)/2:])
	}
}

// standIn returns a constant that binds as a value would.
func standIn(value any) string {
	a, err := newArgument(value, messages.Type{})
	switch {
	case err != nil, a.cell == nil, hasLiteral(reflect.ValueOf(value)) && a.t.Kind != messages.KindText:
		return "NULL"
	case a.t.Kind == messages.KindText:
		return quoteText(strings.ReplaceAll(string(a.cell), "\x00", " "))
	case reflect.TypeOf(value).Kind() == reflect.Int:
		return "(" + a.t.Format(a.cell) + ")"
	case isNumber(a.t):
		return "CAST(" + quoteText(a.t.Format(a.cell)) + " AS " + TypeSQL(a.t) + ")"
	}
	return "CAST(NULL AS " + TypeSQL(inMicroseconds(a.t)) + ")" // nanoseconds do not compare with a TIMESTAMPTZ
}

// rewritten returns the text with each use of a parameter spelled anew.
func (q *inquiry) rewritten(spell func(use int) string) string {
	var text strings.Builder
	end := 0
	for i, use := range q.uses {
		text.WriteString(q.text[end:use.Start] + spell(i))
		end = use.End
	}
	return text.String() + q.text[end:]
}

// split gives a parameter one name for each type and cell that its value is bound as.
// The first of those keeps the parameter's own name.
func (q *inquiry) split(open []int, suggested map[string]messages.Type) placing {
	p := placing{places: map[string]place{}}
	type reading struct{ parameter, sqlType, cell string }
	nameOf := map[reading]string{}
	hasReading := map[string]bool{} // by the parameter's own name
	respelled := map[int]string{}   // by the index of a use
	for _, i := range open {
		from := q.uses[i].Name
		expected, found := q.found[i]
		// A time must not take the type of another of its places, which would round it or move it to a date.
		_, isTime := as[time.Time](plainValue(reflect.ValueOf(q.values[from])))
		if !found && !isTime {
			expected = suggested[from]
		}
		a, _ := newArgument(q.values[from], expected) // binding reports any error
		read := reading{from, a.t.String(), string(a.cell)}
		name, known := nameOf[read]
		if !known {
			name = from
			if hasReading[from] {
				p.added++
				name = strconv.Itoa(len(q.values) + p.added)
				if from[0] > '9' { // DuckDB does not allow numbered parameters beside named ones
					name = "_leat_use_" + name
				}
			}
			hasReading[from] = true
			nameOf[read] = name
			p.places[name] = place{from, expected}
		}
		if name != from {
			respelled[i] = "$" + name
		}
	}
	p.text = q.rewritten(func(i int) string { return cmp.Or(respelled[i], q.text[q.uses[i].Start:q.uses[i].End]) })
	return p
}
