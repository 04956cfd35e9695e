package rewrite

import (
	"strings"

	"github.com/leatdb/leat/messages"
)

// This file has the tables that describe other things: those of information_schema, and SUMMARIZE.

// The tables of information_schema that a [Reference] may name.
const (
	InformationTables  = "tables"
	InformationColumns = "columns"
)

// inInformationSchema reports whether a part of a FROM clause names a table of information_schema.
func inInformationSchema(n node) bool {
	parts := path(n)
	if len(parts) == 3 && hasName([]string{"memory", "system"}, parts[0]) {
		parts = parts[1:]
	}
	return n["type"] == "BASE_TABLE" && len(parts) == 2 && sameName(parts[0], "information_schema")
}

func checkInformation(table node) error {
	switch name := text(table, "table_name"); {
	case !hasName([]string{InformationTables, InformationColumns}, name):
		return messages.ErrUnsupported.Errorf("%.300q is not supported: information_schema has only tables and columns",
			strings.Join(path(table), "."))
	case table["at_clause"] != nil:
		return messages.ErrInvalid.Errorf("AT applies to a relation, and not to information_schema: " +
			"leat_catalog has the history of each definition")
	}
	return nil
}

// checkLasting refuses what only a query that is run once may read.
func checkLasting(query node) error {
	if contains(query, inInformationSchema) {
		return messages.ErrUnsupported.Errorf("information_schema is not supported in a live query, a view or " +
			"a transform: read it in a plain SELECT, or follow leat_catalog")
	}
	return nil
}

func isSummary(n node) bool { return n["show_type"] == "SUMMARY" && child(n, "query") != nil }

// summary rewrites a SUMMARIZE, and makes it a subquery, since DuckDB takes no WITH clause before one.
func (w *walker) summary(n node, at place) error {
	if !isSummary(n) {
		return messages.ErrUnsupported.Errorf("SHOW and DESCRIBE cannot be part of a query: read information_schema")
	}
	if err := w.parts(n, at.intoTable()); err != nil {
		return err
	}
	become(n, subquery(selectFrom(clone(n), star(""))))
	return nil
}
