package rewrite

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/leatdb/leat/messages"
)

// DuckDB's JSON reader drops a time's offset unless the type that it reads has a zone, and its casts cannot be
// replaced as those of text are. So wherever JSON is read as a type that holds a timestamp without a zone,
// this file has it read as the same type with zones, and casts the result. The session's zone is UTC.

// withZones gives each type of timestamp that has no zone, by its folded name, one that has a zone and holds it.
var withZones = map[string]string{
	"timestamp": "TIMESTAMPTZ", "datetime": "TIMESTAMPTZ", "timestamp_us": "TIMESTAMPTZ",
	"timestamp_s": "TIMESTAMPTZ", "timestamp_ms": "TIMESTAMPTZ", "timestamp_ns": "TIMESTAMPTZ_NS",
}

// coarseAsText has the timestamps that a cast of another timestamp would round up, where one of text rounds down.
var coarseAsText = map[string]string{"timestamp_s": "VARCHAR", "timestamp_ms": "VARCHAR"}

// These are SQL strings with patterns that find a type, or a part of one, in what typeof gives.
const (
	holdsJSONPattern     = `'(^|[ (])JSON($|[,)\[])'`
	holdsZonelessPattern = `'(^|[ (])TIMESTAMP(_S|_MS|_NS)?($|[,)\[])'`
)

// jsonReaders are the functions that read JSON as the type that their second argument describes.
var jsonReaders = []string{"from_json", "from_json_strict", "json_transform", "json_transform_strict"}

// keepOffsets rewrites an expression if it may read JSON as a timestamp without a zone. Its parts have been rewritten.
func (w *walker) keepOffsets(n node) error {
	switch name := functionName(n); {
	case w.castsJSONToTime(n):
		return w.castWithZones(n)
	case n["class"] == "FUNCTION" && slices.Contains(jsonReaders, name):
		return w.readWithZones(n)
	case n["class"] == "FUNCTION" && name == "cast_to_type":
		return w.refuseCastToZoneless(n)
	}
	return nil
}

func (q *Query) castsJSONToTime(n node) bool {
	return n["class"] == "CAST" && holdsAny(child(n, "type_expr"), withZones) && q.mayHoldJSON(child(n, "child"))
}

// castWithZones rewrites such a cast. Only DuckDB knows its operand's type, so it becomes
// a CASE on typeof, which DuckDB settles when it plans the query.
func (w *walker) castWithZones(cast node) error {
	x, target, try := child(cast, "child"), child(cast, "type_expr"), cast["try_cast"] == true
	var err error
	if contains(target, hasPrecision) { // DuckDB spells DATETIME(9) as TIMESTAMP_NS
		target, err = w.typeTree(castOf(null(), target, false))
		if err != nil {
			return err
		}
	}
	rewritten := withoutZones(castOf(x, retyped(target, withZones), try), target)
	if x["class"] != "PARAMETER" { // which is known to hold JSON, and takes its type from the first cast
		const choice = "CASE WHEN regexp_matches(typeof(#1), " + holdsJSONPattern + ") THEN #2 ELSE #3 END"
		rewritten, err = w.formula(w.ctx, choice, x, rewritten, cast)
		if err != nil {
			return err
		}
	}
	become(cast, rewritten)
	w.edits++
	return nil
}

func hasPrecision(n node) bool {
	return withZones[messages.FoldName(text(n, "type_name"))] != "" && len(list(n, "children")) > 0
}

// mayNameTimestamp matches any JSON that describes a type with a timestamp in it.
var mayNameTimestamp = regexp.MustCompile(`(?i)timestamp|datetime|\\u`)

// readWithZones rewrites a call of one of the jsonReaders.
func (w *walker) readWithZones(written node) error {
	call := clone(written)
	unchainColumn(call)
	arguments := elements[node](call["arguments"])
	if len(arguments) != 2 {
		return nil // DuckDB refuses the call
	}
	structure := child(arguments[1], "expression")
	if sameName(text(arguments[0], "name"), "structure") {
		structure = child(arguments[0], "expression")
	}
	literal := child(structure, "literal")
	if literal != nil && !mayNameTimestamp.MatchString(text(literal, "text")) {
		return nil
	}
	sample := callOf("from_json", constant("STRING", "null"), structure)
	if hasClass(structure, "COLUMN_REF", "SUBQUERY") { // such as another item's alias, which only DuckDB can resolve
		return w.refuseZoneless(written, callOf("json_object"), sample, "write the structure in the call")
	}
	target, err := w.typeTree(sample)
	if err != nil || !holdsAny(target, withZones) {
		return err
	}
	zoned, err := w.typeName(castOf(null(), retyped(target, withZones), false))
	if err != nil {
		return err
	}
	described, err := json.Marshal(zoned) // a structure may be the name of any type
	if err != nil {
		return messages.ErrInvalid.Wrap(err)
	}
	w.removed = append(w.removed, parametersIn(clone(structure))...)
	become(structure, constant("STRING", string(described)))
	become(written, withoutZones(aliased(call, ""), target))
	w.edits++
	return nil
}

// typeTree returns the tree of a constant expression's type.
func (w *walker) typeTree(expression node) (node, error) {
	name, err := w.typeName(expression)
	if err != nil {
		return nil, err
	}
	cast, err := w.expression(w.ctx, "CAST(NULL AS "+name+")")
	return child(cast, "type_expr"), err
}

// typeName returns the type of a constant expression, as DuckDB spells it.
func (w *walker) typeName(expression node) (string, error) {
	query, err := w.text(w.ctx, selectFrom(node{"type": "EMPTY"}, callOf("typeof", expression)))
	if err != nil {
		return "", err
	}
	name, err := w.duck.All(w.ctx, query.SQL, query.Params)
	if err != nil {
		return "", err
	}
	return string(name.Cell(0, 0)), nil
}

// refuseCastToZoneless makes cast_to_type(x, like) fail where it would drop an offset.
func (w *walker) refuseCastToZoneless(written node) error {
	call := clone(written)
	unchainColumn(call)
	arguments := argumentsOf(call)
	if len(arguments) != 2 || !w.mayHoldJSON(arguments[0]) {
		return nil
	}
	return w.refuseZoneless(written, arguments[0], arguments[1], "write the cast with its type")
}

// refuseZoneless makes a call fail if from's type holds JSON and to's holds a timestamp without
// a zone. It is for a call whose type is not in the query's text, and so cannot be given zones.
func (w *walker) refuseZoneless(call, from, to node, cure string) error {
	const guard = "CASE WHEN regexp_matches(typeof(#1), " + holdsJSONPattern + ") " +
		"AND regexp_matches(typeof(#2), " + holdsZonelessPattern + ") THEN error(#3) ELSE #4 END"
	refusal := constant("STRING", functionName(call)+" would drop the offset of a time in JSON: "+cure)
	guarded, err := w.formula(w.ctx, guard, from, to, refusal, call)
	if err != nil {
		return err
	}
	become(call, guarded)
	w.edits++
	return nil
}

// withoutZones casts a value, whose type is the target's with zones, to the target.
func withoutZones(zoned, target node) node {
	if holdsAny(target, coarseAsText) {
		zoned = castOf(zoned, retyped(target, coarseAsText), false)
	}
	return castOf(zoned, target, false)
}

// holdsAny reports whether a type, or any part of it, is among the keys of names.
func holdsAny(target node, names map[string]string) bool {
	return contains(target, func(n node) bool { return names[messages.FoldName(text(n, "type_name"))] != "" })
}

// retyped returns a copy of a type in which each part that is among the keys of names has that key's value.
func retyped(target node, names map[string]string) node {
	target = clone(target)
	visit(target, func(n node) bool {
		if name := names[messages.FoldName(text(n, "type_name"))]; name != "" {
			n["type_name"], n["qualified_name"] = name, node{"path": []any{name}}
		}
		return true
	})
	return target
}
