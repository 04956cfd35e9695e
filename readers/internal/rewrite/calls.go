package rewrite

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

func functionName(call node) string { return messages.FoldName(text(call, "function_name")) }

// isCallOf reports whether a node calls a function by one of some names, with no qualifier.
func isCallOf(n node, names ...string) bool {
	return n["class"] == "FUNCTION" && len(path(n)) == 1 && hasName(names, path(n)[0])
}

func argumentsOf(call node) []node {
	var arguments []node
	for _, argument := range elements[node](call["arguments"]) {
		arguments = append(arguments, child(argument, "expression"))
	}
	return arguments
}

// unchainColumn turns column.f(x) into f(column, x). It leaves a name that is qualified by DuckDB's schema.
func unchainColumn(n node) {
	parts := path(n)
	column := parts[:len(parts)-1]
	if !slices.ContainsFunc(column, func(part string) bool { return !hasName(schemaNames, part) }) {
		return
	}
	moveIntoArguments(n, columnNamed(column...))
}

// moveIntoArguments turns receiver.f(x) into f(receiver, x).
func moveIntoArguments(call, receiver node) {
	call["catalog"], call["schema"] = "", ""
	call["qualified_name"] = node{"path": []any{text(call, "function_name")}}
	call["arguments"] = slices.Insert(list(call, "arguments"), 0, any(node{"name": "", "expression": receiver}))
}

var schemaNames = []string{"main", "system", "memory", "temp", "pg_catalog"}
