//go:build cgo

package readers_test

import (
	"strings"
	"testing"
)

// The rewrite reads and writes these parts of DuckDB's parse tree by name. After an
// upgrade of DuckDB, a failure here says which of them has moved.
func TestDuckDBsParseTreeHasTheShapesThatTheRewriteUses(t *testing.T) {
	t.Parallel()
	conn := connect(t)
	for sql, parts := range map[string][]string{
		"FROM s.r x(c) AT (VERSION => 1)": {
			`"statements":[{"node":{"type":"SELECT_NODE"`, `"cte_map":{"map":[]}`,
			`"from_table":{"type":"BASE_TABLE","alias":"x","sample":null`, `"table_name":"r"`,
			`"column_name_alias":["c"]`, `"at_clause":{`, `"qualified_name":{"path":["s","r"]}`,
		},
		"FROM f(1)": {
			`"type":"TABLE_FUNCTION"`, `"function":{"class":"FUNCTION"`, `"function_name":"f"`,
			`"arguments":[{"name":"","expression":{`, `"qualified_name":{"path":["f"]}`,
		},
		"FROM (SELECT 1)": {
			`"type":"SUBQUERY"`, `"subquery":{"node":{`, `"from_table":{"type":"EMPTY"`,
		},
		"FROM a NATURAL SEMI JOIN b": {
			`"type":"JOIN"`, `"left":{`, `"right":{`, `"join_type":"SEMI"`, `"ref_type":"NATURAL"`,
		},
		"FROM a JOIN b USING (c)": {`"ref_type":"REGULAR"`, `"using_columns":["c"]`},
		"FROM (DESCRIBE a)":       {`"type":"SHOW_REF"`},
		"VALUES (DEFAULT, 'a', -0.50)": {
			`"type":"EXPRESSION_LIST"`, `"values":[[{"class":"DEFAULT"`, `"literal":{"kind":"STRING","text":"a"}`,
			`"literal":{"kind":"NUMERIC","text":"-0.50"}`,
		},
		"SELECT r.* EXCLUDE (a, r.b)": {
			`"class":"STAR"`, `"relation_name":"r"`, `"exclude_list":["a"]`, `"replace_list":[]`, `"rename_list":[]`,
			`"qualified_exclude_list":[{"catalog":"","schema":"","table":"r","column":"b"`,
		},
		"SELECT COLUMNS(['a'])": {`"columns":true,"expr":{`, `"function_name":"list_value"`},
		"SELECT r.c, #2, ?, f() OVER ()": {
			`"class":"COLUMN_REF"`, `"column_names":["r","c"]`, `"class":"POSITIONAL_REFERENCE"`, `"index":2`,
			`"class":"PARAMETER"`, `"class":"WINDOW"`,
		},
		"SELECT f(lambda x: x)":    {`"class":"LAMBDA"`, `"lhs":{`, `"syntax_type":"LAMBDA_KEYWORD"`},
		"SELECT 1 UNION SELECT 2":  {`"type":"SET_OPERATION_NODE"`},
		"SELECT DISTINCT ON (a) 1": {`"distinct_on_targets":[{`},
		"SELECT 1 ORDER BY ALL":    {`"orders":[{`, `"expression":{"class":"STAR"`, `"columns":true`},
		"PIVOT r ON a IN (1) GROUP BY g": {
			`"type":"PIVOT"`, `"source":{`, `"pivots":[{"pivot_expressions":[{`, `"entries":[{`, `"star_expr":`,
			`"pivot_enum":""`, `"groups":["g"]`,
		},
		"FROM r AT (VERSION => ?)": {
			`"at_clause":{"unit":"VERSION","expr":{"class":"PARAMETER"`, `"identifier":"1"`,
		},
		"FROM a POSITIONAL JOIN b":     {`"ref_type":"POSITIONAL"`},
		"FROM a ASOF JOIN b USING (c)": {`"ref_type":"ASOF"`},
		"DROP TABLE r":                 {`"error":true`, `"error_message":"Only SELECT`},
		"SELECT 'é', , 1":              {`"error":true`, `"position":"13"`},

		"WITH RECURSIVE r (n) AS (SELECT 1 UNION FROM r) FROM r": {
			`"map":[{"key":"r","value":{"aliases":["n"],"materialized":"CTE_MATERIALIZE_DEFAULT"`,
			`"query_node":{"type":"RECURSIVE_CTE_NODE"`, `"cte_name":"r"`, `"left":{`,
		},
	} {
		tree, err := conn.Serialize(t.Context(), sql)
		if err != nil {
			t.Fatal(err)
		}
		for _, part := range parts {
			if !strings.Contains(tree, part) {
				t.Errorf("the tree of %s lacks %s:\n%s", sql, part, tree)
			}
		}
	}
}
