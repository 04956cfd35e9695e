package assign

import (
	"errors"
	"testing"

	"github.com/leatdb/leat/messages"
)

const refused = "refused"

func typeOf(t *testing.T, name string) messages.Type {
	t.Helper()
	parsed, err := messages.ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// outcome spells a converted cell, or its refusal.
func outcome(to messages.Type, cell []byte, err error) string {
	switch {
	case errors.Is(err, messages.ErrInvalid):
		return refused
	case err != nil:
		return err.Error()
	}
	return to.Format(cell)
}

func TestOnlyAComputedNumberIsRounded(t *testing.T) {
	for _, c := range []struct{ from, value, to, passed, computed string }{
		{"DECIMAL(9,3)", "0.125", "DECIMAL(5,2)", refused, "0.13"},
		{"DECIMAL(9,3)", "-0.125", "DECIMAL(5,2)", refused, "-0.13"},
		{"DECIMAL(9,3)", "0.120", "DECIMAL(5,2)", "0.12", "0.12"},
		{"DECIMAL(9,1)", "2.5", "INTEGER", refused, "3"},
		{"DOUBLE", "2.5", "INTEGER", refused, "2"},
		{"DOUBLE[]", "[1.6]", "INTEGER[]", refused, "[2]"},
		{"DOUBLE", "1e30", "BIGINT", refused, refused},
		{"BIGINT", "7", "TEXT", refused, "7"},
		{"BIGINT", "7", "BOOLEAN", refused, refused},
		{"TIMESTAMP", "2026-01-02 12:00:00", "DATE", refused, refused},
		{"TIMESTAMP", "2026-01-02 00:00:00", "DATE", "2026-01-02", "2026-01-02"},
	} {
		from, to := typeOf(t, c.from), typeOf(t, c.to)
		given, err := from.Cell(messages.Literal(c.value))
		if err != nil {
			t.Fatal(err)
		}
		for kind, want := range map[Kind]string{Passed: c.passed, Computed: c.computed} {
			cell, err := Origin{Kind: kind}.Convert(to, from, given)
			if got := outcome(to, cell, err); got != want {
				t.Errorf("%s %s of kind %d into %s: got %s, want %s", c.from, c.value, kind, c.to, got, want)
			}
		}
	}
}

func constant(value any) Origin { return Origin{Kind: Constant, Value: value} }

func TestAValueThatIsSpelledOutIsStoredExactlyOrRefused(t *testing.T) {
	pair := []Origin{constant(Number("1")), constant(String("x"))}
	for _, c := range []struct {
		origin   Origin
		to, want string
	}{
		{constant(Number("1_000")), "INTEGER", "1000"},
		{constant(Number("0.125")), "DECIMAL(5,2)", refused},
		{constant(Number(".5")), "JSON", "0.5"},
		{constant(String(`a\x00`)), "BYTES(2)", "YQA="},
		{constant(String(`a\b`)), "BLOB", refused},
		{constant(String(`\xZZ`)), "BLOB", refused},
		{Origin{Kind: Tuple, Parts: pair}, "STRUCT(a INTEGER, b TEXT)", `{"a":1,"b":"x"}`},
		{Origin{Kind: Tuple, Parts: pair}, "STRUCT(a INTEGER)", refused},
		{Origin{Kind: Struct, Parts: pair, Names: []string{"a", "b"}}, "STRUCT(a INTEGER)", refused},
		{Origin{Kind: Struct, Parts: pair, Names: []string{"a", "a"}}, "STRUCT(a INTEGER)", refused},
	} {
		to := typeOf(t, c.to)
		cell, err := c.origin.Cell(to)
		if got := outcome(to, cell, err); got != c.want {
			t.Errorf("%v into %s: got %s, want %s", c.origin, c.to, got, c.want)
		}
	}
}

func TestAChoiceOfValuesIsComputedIfAnyOfThemIs(t *testing.T) {
	text, null, computed := constant(String("a")), constant(nil), Origin{Kind: Computed}
	for _, c := range []struct {
		choices []Origin
		want    Kind
	}{
		{[]Origin{{}, computed}, Computed},
		{[]Origin{{Kind: List, Parts: []Origin{null, computed}}}, Computed},
		{[]Origin{text, null}, Quoted},
		{[]Origin{text, constant(Number("1"))}, Passed},
		{[]Origin{null}, Null},
		{nil, Passed},
	} {
		if got := OneOf(c.choices...).Kind; got != c.want {
			t.Errorf("%v: got kind %d, want %d", c.choices, got, c.want)
		}
	}
}
