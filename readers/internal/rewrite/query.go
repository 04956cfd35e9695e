package rewrite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// DuckDB is what a rewrite asks of DuckDB.
type DuckDB interface {
	// Serialize and Deserialize are json_serialize_sql and json_deserialize_sql.
	Serialize(ctx context.Context, text string) (string, error)
	Deserialize(ctx context.Context, tree string) (string, error)
	// Columns returns the names of a query's columns.
	Columns(ctx context.Context, query string, params []any) ([]string, error)
	// All returns the result of a query that has few rows.
	All(ctx context.Context, query string, params []any) (*messages.Batch, error)
}

// Reference is one place where a query names a relation.
type Reference struct {
	Name   string
	System []string // the system columns that the query may use from it
	Terms  []Term
	At     *Point // nil for the present
}

// Source is how a reference is read.
type Source struct {
	SQL     string   // a query that gives Columns and then System
	Columns []string // the relation's own
	System  []string // those of the reference's that the relation has

	Relation string // its name
	Identity string // the types of its identity's columns, if it has one
}

// Resolver returns the source for a reference.
type Resolver func(context.Context, Reference) (Source, error)

// Query is a query that has been checked and rewritten.
type Query struct {
	duck    DuckDB
	root    node
	sources []string       // the SQL for each reference, by its number
	params  map[string]any // their values, by name
	uses    map[string]int // of each parameter
	copied  int            // how many expressions the rewrite has copied
}

// sourcePrefix starts the name of a reference's common table expression.
const sourcePrefix = "_leat_source_"

// New rewrites the query in one part of a statement's text.
func New(ctx context.Context, duck DuckDB, resolve Resolver, statementText string, at statement.Span, params []any) (*Query, error) {
	q, err := asWritten(ctx, duck, statementText, at, params)
	if err != nil {
		return nil, err
	}
	if err := q.checkCosts(ctx); err != nil {
		return nil, err
	}
	if err := q.hashLongLists(ctx); err != nil {
		return nil, err
	}
	q.countUses()
	var resolved []Source
	w := walker{Query: q, ctx: ctx, resolve: func(ctx context.Context, reference Reference) (Source, error) {
		source, err := resolve(ctx, reference)
		resolved = append(resolved, source)
		return source, err
	}}
	if err := w.query(q.root, place{}); err != nil {
		return nil, err
	}
	if err := checkIdentities(q.root, resolved); err != nil {
		return nil, err
	}
	w.keepParameters()
	return q, nil
}

// asWritten parses a query, and changes nothing in it but the INs that would not survive being printed.
func asWritten(ctx context.Context, duck DuckDB, statementText string, at statement.Span, params []any) (q *Query, err error) {
	q = &Query{duck: duck, params: statement.Parameters(params), uses: map[string]int{}}
	shortened, long := statement.TakeLists(statementText[at.Start:at.End])
	if long != nil {
		statementText = statementText[:at.Start] + shortened
	}
	if q.root, err = q.parse(ctx, statementText, at); err != nil {
		return nil, err
	}
	if err := q.spellIns(ctx, long); err != nil {
		return nil, err
	}
	q.countUses()
	return q, nil
}

func (q *Query) countUses() {
	clear(q.uses)
	for _, n := range parametersIn(q.root) {
		q.uses[parameterName(n)]++
	}
}

var errNotOneQuery = messages.ErrInvalid.Errorf("the statement is not a query: only a SELECT can follow WITH or go in parentheses, so an insert is written INSERT INTO … WITH … SELECT")

// parse returns the tree of the query in one part of whole.
func (q *Query) parse(ctx context.Context, whole string, at statement.Span) (node, error) {
	tree, err := serialize(ctx, q.duck, whole[at.Start:at.End])
	if err != nil {
		return nil, err
	}
	parsed, err := decode(tree)
	switch {
	case err != nil:
		return nil, err
	case !parsed.Error && len(parsed.Statements) == 1:
		return child(parsed.Statements[0], "node"), nil
	case !parsed.Error:
		return nil, errNotOneQuery
	case strings.HasPrefix(parsed.Message, "Only SELECT"):
		return q.parsePivots(ctx, whole[at.Start:at.End])
	case strings.Contains(parsed.Message, "expression depth"):
		return nil, messages.ErrTooLarge.Errorf("the query nests too deeply")
	}
	return nil, parsed.syntaxError(whole, at.Start)
}

// serialize is the one way to DuckDB's parser for a user's text.
func serialize(ctx context.Context, duck DuckDB, text string) (string, error) {
	if err := statement.CheckTokens(text); err != nil {
		return "", err
	}
	return duck.Serialize(ctx, text)
}

// syntaxError returns the failure to parse the part of whole that begins at start.
func (s serialized) syntaxError(whole string, start int) error {
	message := strings.Join(strings.Fields(s.Message), " ")
	if offset, err := strconv.Atoi(s.Position); err == nil {
		message += " (" + statement.Place(whole, start+offset) + ")"
	}
	return messages.ErrInvalid.Errorf("%s", message)
}

// CheckSyntax parses a statement of any kind, and does not run it.
func CheckSyntax(ctx context.Context, duck DuckDB, text string) error {
	text, _ = statement.TakeLists(text)
	tree, err := serialize(ctx, duck, text)
	if err != nil {
		return err
	}
	parsed, err := decode(tree)
	if err != nil || !parsed.Error || strings.HasPrefix(parsed.Message, "Only SELECT") {
		return err
	}
	return parsed.syntaxError(text, 0)
}

// template returns the tree of a query of our own.
func (q *Query) template(ctx context.Context, query string) (node, error) {
	return q.parse(ctx, query, statement.Span{End: len(query)})
}

// hole stands for an expression in a template.
const hole = "_leat_hole"

// fill returns a template with an expression in each of its holes.
func fill(template, expression node) node {
	filled := clone(template)
	visit(filled, func(n node) bool {
		if names := list(n, "column_names"); len(names) == 1 && names[0] == hole {
			become(n, expression)
			return false
		}
		return true
	})
	return filled
}

// expression returns the tree of an expression of our own.
func (q *Query) expression(ctx context.Context, expression string) (node, error) {
	query, err := q.template(ctx, "SELECT "+expression)
	if err != nil {
		return nil, err
	}
	return elements[node](query["select_list"])[0], nil
}

// SQL returns the text for DuckDB to run.
func (q *Query) SQL(ctx context.Context) (string, error) { return q.runnable(ctx, q.root) }

// runnable returns the text of a rewritten tree, with the sources that it refers to.
func (q *Query) runnable(ctx context.Context, query node) (string, error) {
	printed, err := q.print(ctx, query)
	if err != nil || len(q.sources) == 0 {
		return printed, err
	}
	sources := make([]string, len(q.sources))
	for i, source := range q.sources {
		sources[i] = fmt.Sprintf("%s%d AS NOT MATERIALIZED (%s)", sourcePrefix, i, source)
	}
	for _, with := range []string{"WITH RECURSIVE ", "WITH "} {
		if rest, ok := strings.CutPrefix(printed, with); ok {
			return with + strings.Join(sources, ", ") + ", " + rest, nil
		}
	}
	return "WITH " + strings.Join(sources, ", ") + " " + printed, nil
}

func (q *Query) print(ctx context.Context, query node) (string, error) {
	tree, err := json.Marshal(serialized{Statements: []node{{"node": query}}})
	if err != nil {
		return "", messages.ErrInvalid.Wrap(err)
	}
	return q.duck.Deserialize(ctx, string(tree))
}

// traces are what a rewrite leaves in the expressions that DuckDB's errors quote.
var traces = regexp.MustCompile(sourcePrefix + `\d+( AS )?| EXCLUDE \((?:(?:"(?:[^"]|"")*"|\w+)\._leat_[a-z]+(?:, )?)+\)`)

// ourColumn ends the error of a cast whose input has a name of ours, and not a system column's.
var ourColumn = regexp.MustCompile(` when casting from source column (_leat_\w*_\d+|UNNEST\(\$\d+\))$`)

// Restate returns an error from running a rewritten query in the terms of the user's.
func Restate(err error) error {
	coded, ok := errors.AsType[*messages.Error](err)
	if !ok || coded.Code == messages.ErrNotFound { // which quotes only the user's own words
		return err
	}
	restated := *coded
	restated.Message = traces.ReplaceAllString(ourColumn.ReplaceAllString(coded.Message, ""), "")
	if rest, ok := strings.CutPrefix(restated.Message, "Values list "); ok { // DuckDB's term for any table that it does not store
		restated.Message = "Table " + rest
	}
	if given := notAList.FindStringSubmatch(restated.Message); given != nil {
		restated.Message = inTakes + ", but was given " + given[1]
	}
	return &restated
}
