package rewrite

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// The database's casts from text to an integer, a decimal or a date refuse to round, so that those which DuckDB adds
// to a comparison lose nothing. A cast that the user wrote is meant to round. So its text goes by way of a
// second name for a type, which has DuckDB's own casts.

// roundingPrefix starts such a name.
const roundingPrefix = "_leat_rounding_"

// roundedBy gives each of those types, by its folded name, the type that text goes by way of.
// For a decimal or a date, whose second name could not be cast back, it is the text that is renamed.
var roundedBy = map[string]string{
	"tinyint": "TINYINT", "int1": "TINYINT",
	"smallint": "SMALLINT", "int2": "SMALLINT", "int16": "SMALLINT", "short": "SMALLINT",
	"integer": "INTEGER", "int": "INTEGER", "int4": "INTEGER", "int32": "INTEGER",
	"signed": "INTEGER", "integral": "INTEGER",
	"bigint": "BIGINT", "int8": "BIGINT", "int64": "BIGINT", "long": "BIGINT", "oid": "BIGINT",
	"hugeint": "HUGEINT", "int128": "HUGEINT", "uhugeint": "UHUGEINT", "uint128": "UHUGEINT",
	"utinyint": "UTINYINT", "uint8": "UTINYINT", "usmallint": "USMALLINT", "uint16": "USMALLINT",
	"uinteger": "UINTEGER", "uint32": "UINTEGER", "ubigint": "UBIGINT", "uint64": "UBIGINT",
	"decimal": "VARCHAR", "dec": "VARCHAR", "numeric": "VARCHAR",
	"date": "VARCHAR",
}

// neverText are functions that often give what is cast to a number, and never give text.
var neverText = []string{"+", "-", "*", "/", "//", "%", "count", "count_star", "sum", "avg", "round", "floor", "ceil"}

func refusesToRound(t node) bool { return roundedBy[messages.FoldName(text(t, "type_name"))] != "" }

func hasClock(spelling string) bool { return strings.Contains(spelling, ":") }

// mayRoundText reports whether an expression is a cast that may have to round text.
func (q *Query) mayRoundText(n node) bool {
	if n["class"] != "CAST" || !contains(n["type_expr"], refusesToRound) {
		return false
	}
	switch x := child(n, "child"); x["class"] {
	case "CONSTANT", "PARAMETER":
		if refusesToRound(child(n, "type_expr")) {
			spelling, _ := q.textOf(x)
			return q.hasFraction(x) || hasClock(spelling)
		}
		texts, _ := textsIn(q.params[parameterName(x)])
		_, isText := q.textOf(x)
		mayBeRounded := func(spelling string) bool { return parseNumeral(spelling).scale > 0 || hasClock(spelling) }
		return isText || slices.ContainsFunc(texts, mayBeRounded)
	case "CAST":
		from := child(x, "type_expr")
		return !refusesToRound(from) && !strings.HasPrefix(text(from, "type_name"), roundingPrefix)
	default:
		return !isCallOf(x, neverText...)
	}
}

// keepRounding rewrites such a cast. Unless its operand is plainly text, it becomes
// a CASE on typeof, which DuckDB settles when it plans the query.
func (w *walker) keepRounding(cast node) error {
	x, target, try := child(cast, "child"), child(cast, "type_expr"), cast["try_cast"] == true
	between := clone(target)
	visit(between, func(t node) bool {
		if refusesToRound(t) {
			name := roundingPrefix + roundedBy[messages.FoldName(text(t, "type_name"))]
			t["type_name"], t["qualified_name"], t["children"] = name, node{"path": []any{name}}, []any{}
		}
		return true
	})
	rewritten := castOf(castOf(x, between, try), target, try)
	if !isUntyped(x) && !isCallOf(x, "->>", "json_extract_string") {
		written := aliased(cast, "")
		err := w.keepOffsets(written)
		if err != nil {
			return err
		}
		// The types that are left out would not survive being text.
		const choice = `CASE WHEN regexp_matches(typeof(#1), '(^|[ (])VARCHAR') ` +
			`AND NOT regexp_matches(typeof(#1), '[ (](BOOLEAN|FLOAT|DOUBLE|JSON)') THEN #2 ELSE #3 END`
		rewritten, err = w.formula(w.ctx, choice, x, rewritten, written)
		if err != nil {
			return err
		}
	}
	become(cast, rewritten)
	w.edits++
	return nil
}
