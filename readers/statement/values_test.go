package statement

import (
	"slices"
	"testing"
)

func TestOnlyAListOfPlainValuesIsRead(t *testing.T) {
	for text, want := range map[string][]Value{
		"values (-1.5e-3, 'a''b'), /* , */ (Null, True,)": {{NumberValue, "-1.5e-3"}, {StringValue, "a'b"}, {}, {BooleanValue, "true"}},
		"VALUES ($1, DEFAULT), ($2, 7)":                   {{Kind: ParameterValue}, {}, {Kind: ParameterValue}, {NumberValue, "7"}},

		"VALUES (1, 2), (3)": nil, "VALUES (1, 2) LIMIT 0": nil, "VALUES (1, 2),": nil, "VALUES (1,": nil, "SELECT (1, 2)": nil,
		"VALUES (1, 2 + 3)": nil, "VALUES (1, 2e)": nil, "VALUES (1, 2.)": nil, "VALUES (1, -)": nil, "VALUES (1, a)": nil,
		"VALUES (1, 'a' 'b')": nil, `VALUES (1, E'\n')`: nil, "VALUES (1, $$a$$)": nil,
		"VALUES ($2, $1)": nil, "VALUES ($1, $1)": nil, "VALUES (1, $ 1)": nil, "VALUES (1, $": nil, "VALUES (1, ?1)": nil,
	} {
		if got := (Query{Span{End: len(text)}}).Values(text, 2); !slices.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", text, got, want)
		}
	}
}
