package rewrite

import (
	"context"
	"encoding/json"
	"fmt"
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
	// Information is set if the name is that of a table of information_schema. No query that lasts has one.
	Information bool
}

// Source is how a reference is read.
type Source struct {
	SQL     string          // a query that gives Columns and then System
	Columns []string        // the relation's own
	System  []string        // those of the reference's that the relation has
	Types   []messages.Type // of Columns

	Relation string           // its name
	Schema   *messages.Schema // its own columns at present
	Identity string           // the types of its identity's columns, if it has one
	View     *View            // set if it is a view that may hold keys
}

// Resolver returns the source for a reference.
type Resolver func(context.Context, Reference) (Source, error)

// Query is a query that has been checked and rewritten.
type Query struct {
	duck    DuckDB
	root    node
	sources []string           // the SQL for each reference, by its number
	schemas []*messages.Schema // of each reference's relation
	params  map[string]any     // their values, by name
	uses    map[string]int     // of each parameter
	copied  int                // how many expressions the rewrite has copied
}

// sourcePrefix starts the name of a reference's common table expression.
const sourcePrefix = "_leat_source_"

// New rewrites the query in one part of a statement's text.
func (views Views) New(
	ctx context.Context, duck DuckDB, resolve Resolver, statementText string, at statement.Range, params []any,
) (*Query, error) {
	q, err := views.parse(ctx, duck, statementText, at, params, 0)
	if err != nil {
		return nil, err
	}
	if err := q.rewrite(ctx, resolve, nil); err != nil {
		return nil, err
	}
	return q, nil
}

// rewrite makes a query that is as it was written ready to run. It breaks ties if it is given functions.
func (q *Query) rewrite(ctx context.Context, resolve Resolver, functions Functions) error {
	if err := q.checkCosts(ctx); err != nil {
		return err
	}
	if err := q.hashLongLists(ctx); err != nil {
		return err
	}
	q.countUses()
	w := walker{Query: q, ctx: ctx, functions: functions}
	resolved, err := w.run(resolve)
	if err != nil {
		return err
	}
	if err := q.checkIdentities(ctx, resolved); err != nil {
		return err
	}
	for _, source := range resolved {
		q.schemas = append(q.schemas, source.Schema)
	}
	w.keepParameters()
	return nil
}

// run rewrites the whole query, and returns the source of each reference by its number.
func (w *walker) run(resolve Resolver) ([]Source, error) {
	var resolved []Source
	w.resolve = func(ctx context.Context, reference Reference) (Source, error) {
		source, err := resolve(ctx, reference)
		resolved = append(resolved, source)
		return source, err
	}
	err := w.query(w.root, place{})
	return resolved, err
}

// asWritten parses a query, and changes nothing in it but the INs that would not survive being printed.
func asWritten(
	ctx context.Context, duck DuckDB, statementText string, at statement.Range, params []any,
) (q *Query, err error) {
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
