package rewrite

import "slices"

// zonelessTypes are the names of the timestamps into which DuckDB's JSON reader drops an offset.
var zonelessTypes = []string{"TIMESTAMP", "DATETIME", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_US", "TIMESTAMP_NS"}

// castsJSONToTime reports whether an expression casts to such a type what may be JSON, or a part of it.
func castsJSONToTime(n node) bool {
	if n["class"] != "CAST" || !hasName(zonelessTypes, text(child(n, "type_expr"), "type_name")) {
		return false
	}
	x := child(n, "child")
	mayBeJSON := slices.Contains([]string{"COLUMN_REF", "LAMBDA", "ARRAY_EXTRACT", "STRUCT_EXTRACT"}, text(x, "type")) ||
		isCallOf(x, "json_extract", "json_extract_path") || sameName(text(child(x, "type_expr"), "type_name"), "JSON")
	return mayBeJSON && len(starsOf(x)) == 0
}

// castThroughText makes such a cast take JSON as text, whose casts keep the offset. Those of JSON cannot be replaced.
func (w *walker) castThroughText(cast node) error {
	x, ofText := child(cast, "child"), aliased(cast, "")
	contents, err := w.formula(w.ctx, "json_extract_string(#1::VARCHAR, '$')", x)
	if err != nil {
		return err
	}
	ofText["child"] = contents
	become(cast, caseOf([]any{node{"when_expr": hasType(x, "JSON"), "then_expr": ofText}}, aliased(cast, "")))
	w.edits++
	return nil
}
