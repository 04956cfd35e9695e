package statement

import (
	"fmt"
	"strings"
	"testing"
)

func TestAValuesListIsSplitIntoItsValues(t *testing.T) {
	kinds := []string{"null", "default", "boolean", "number", "string", "parameter", "typed", "expression"}
	for text, want := range map[string]string{
		"values (-1.5e-3, 'a''b'), /* , */ (Null, True,),": "number -1.5e-3, string a'b; null, boolean true",
		"VALUES (date 'a', 'b'::UUID, 'c'::DATE + 1)":      "typed a, typed b, expression 'c'::DATE + 1",
		"VALUES (CAST('a' AS DATE), CAST('b' AS DATE[]))":  "typed a, expression CAST('b' AS DATE[])",
		"WITH c AS (SELECT ?) VALUES (f(?, [1, ?]), ?)":    "expression f(?, [1, ?]) $2 $3, parameter $4",

		"(VALUES ($2, DEFAULT), (?, ?1), ($Name))": "parameter $2, default; " +
			"parameter $3, parameter $1; parameter $name",

		"VALUES (2e, 2., 'a' 'b', $$,$$, 'a'::DATE[])": "expression 2e, expression 2., expression 'a' 'b', " +
			"expression $$,$$, expression 'a'::DATE[]",

		"VALUES (1, 2) LIMIT 0": "", "VALUES (1,": "", "VALUES (1,,2)": "", "VALUES (1])": "", "(VALUES (1)": "",
		"SELECT (1, 2)": "", "WITH c AS (VALUES (1)) FROM c UNION VALUES (2)": "",
	} {
		var rows []string
		if list, ok := (Query{Range{End: len(text)}}).ValueList(text); ok {
			for row := range list.Rows {
				var values []string
				for _, v := range row {
					if v.Kind == ExpressionValue {
						v.Text = text[v.Start:v.End]
					}
					spelled := strings.TrimSpace(kinds[v.Kind] + " " + v.Text)
					for _, use := range v.Uses {
						spelled += fmt.Sprint(" $", use.Name)
					}
					values = append(values, spelled)
				}
				rows = append(rows, strings.Join(values, ", "))
			}
		}
		if got := strings.Join(rows, "; "); got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}
