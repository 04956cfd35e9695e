package rewrite

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// tableFunctions are all that a query may call. Each makes rows from its arguments
// alone. DuckDB's others read files, run SQL from a string, change settings or show
// its catalog.
var tableFunctions = []string{"generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "unnest"}

func checkTableFunction(name []string) error {
	if len(name) == 1 && slices.Contains(tableFunctions, messages.FoldName(name[0])) {
		return nil
	}
	return messages.ErrInvalid.Errorf("the table function %q is not allowed: SQL reads only relations, and %s",
		strings.Join(name, "."), strings.Join(tableFunctions, ", "))
}

// barredFunctions are the scalar functions and macros that reach beyond their
// arguments: to settings, the catalog, the rewritten text, state that outlives the
// query, or statistics, which cover rows of later moments.
var barredFunctions = []string{
	"current_connection_id", "current_query", "current_query_id", "current_setting", "current_transaction_id",
	"currval", "format_type", "get_block_size", "getenv", "getvariable", "index_key", "json_serialize_plan",
	"nextval", "pg_get_constraintdef", "pg_get_viewdef", "setseed", "setval", "stats", "txid_current", "write_log",
}

func checkFunction(name string) error {
	folded := messages.FoldName(name)
	if slices.Contains(barredFunctions, folded) || strings.HasPrefix(folded, "__internal") {
		return messages.ErrInvalid.Errorf("the function %q is not allowed: "+
			"SQL cannot see or change DuckDB's own state", name)
	}
	return nil
}
