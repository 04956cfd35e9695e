package rewrite

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// Functions is what a live query's planner must know of DuckDB's functions, by name.
type Functions map[string]trait

type trait uint8

const (
	varies     trait = 1 << iota // may give another answer for the same rows
	aggregates                   // is an aggregate, or a macro with one
	spreads                      // makes several rows of one
	sequential                   // an aggregate of its rows in their order
	tied                         // an aggregate that picks one of the rows that tie
	estimates                    // an aggregate whose estimate depends on the order of its rows
)

// clockWords are the keywords that parse as a column, and mean a function if there is none.
const clockWords = "current_date current_time current_timestamp localtime localtimestamp"

// steady are the functions that DuckDB's catalog marks as varying, though here they cannot. It marks
// error only so that it is not evaluated early, and no statement can change the database or the schema.
const steady = "error current_database current_schema current_schemas in_search_path"

// unlisted are the traits that DuckDB's catalog does not record.
var unlisted = map[trait]string{
	varies:  clockWords + " current_localtime current_localtimestamp",
	spreads: "unnest unlist",
	sequential: "any_value arbitrary first last list array_agg string_agg group_concat listagg " +
		"variant_group_object combine_aggr",
	tied: "arg_max arg_max_null arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last " +
		"argmax argmin max_by min_by mode",
	estimates: "approx_quantile approx_top_k reservoir_quantile lttb",
}

// called finds the functions in a macro's definition.
var called = regexp.MustCompile(`(\w+)"?\(|\b(` + strings.ReplaceAll(clockWords, " ", "|") + `)\b`)

// ListFunctions reads DuckDB's catalog, which takes tens of milliseconds.
func ListFunctions(ctx context.Context, duck DuckDB) (Functions, error) {
	// A table macro may have the name of another function, as histogram does.
	rows, err := duck.All(ctx, `SELECT DISTINCT lower(function_name), function_type = 'aggregate',
		coalesce(stability <> 'CONSISTENT', false), lower(macro_definition) FROM duckdb_functions()
		WHERE function_type NOT IN ('table', 'table_macro', 'pragma')`, nil)
	if err != nil {
		return nil, err
	}
	f, macros := Functions{}, map[string][]string{}
	for t, names := range unlisted {
		for name := range strings.FieldsSeq(names) {
			f[name] |= t
		}
	}
	for i := range rows.Len() {
		name := string(rows.Cell(i, 0))
		if isAggregate := rows.Cell(i, 1)[0] != 0; isAggregate {
			f[name] |= aggregates
		}
		if isVolatile := rows.Cell(i, 2)[0] != 0; isVolatile {
			f[name] |= varies
		}
		for _, match := range called.FindAllStringSubmatch(string(rows.Cell(i, 3)), -1) {
			macros[name] = append(macros[name], match[1]+match[2])
		}
	}
	for name := range strings.FieldsSeq(steady) {
		f[name] &^= varies
	}
	for grown := true; grown; { // a macro has the traits of what it calls, which may be a macro
		grown = false
		for name, callees := range macros {
			for _, callee := range callees {
				grown = grown || f[callee]&^f[name] != 0
				f[name] |= f[callee]
			}
		}
	}
	return f, nil
}

// is reports whether a node calls a function that has any of some traits, and not over a window.
func (f Functions) is(n node, traits trait) bool {
	return n["class"] == "FUNCTION" && f[functionName(n)]&traits != 0
}

// calls reports whether expressions call such a function, outside their subqueries.
func (f Functions) calls(expressions any, traits trait) (found bool) {
	visit(expressions, func(n node) bool {
		found = found || f.is(n, traits)
		return !found && n["cte_map"] == nil
	})
	return found
}

// The window functions that go by a row's place: in its partition, and in its frame.
var (
	placeWindows = []string{"row_number", "ntile", "lag", "lead"}
	valueWindows = []string{"first_value", "last_value", "nth_value"}
)

// peerWindows are those that go by which rows tie, and ignore their frame unless they have an order of their own.
var peerWindows = []string{"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist", "fill"}

func framedByRows(window node) bool {
	return strings.HasSuffix(text(window, "start"), "_ROWS") || strings.HasSuffix(text(window, "end"), "_ROWS")
}

// countsRows reports whether a window's answer depends on the order of rows that are peers.
func countsRows(window node) bool {
	return hasName(slices.Concat(placeWindows, valueWindows), functionName(window)) || framedByRows(window)
}
