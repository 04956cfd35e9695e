package selector

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
)

var relation = messages.Definition{
	Name: "r",
	Columns: []messages.Column{
		{Name: "a"}, {Name: "Speed"}, {Name: "Speed in knots"}, {Name: "x=y"}, {Name: `say "hi"`},
	},
	Key: []string{"a", "Speed"},
}

func TestAFilterIsAColumnAnOperatorAndValues(t *testing.T) {
	for text, want := range map[string]string{
		"a>=5":                        `{"a" ">=" ["5"]}`,
		" A <> two words ":            `{"a" "!=" ["two words"]}`,
		"a==-1":                       `{"a" "=" ["-1"]}`,
		"a=x=y,z":                     `{"a" "=" ["x=y,z"]}`,
		"a=O'Hare":                    `{"a" "=" ["O'Hare"]}`,
		"a=rock and roll":             `{"a" "=" ["rock and roll"]}`,
		"a = ' it''s '":               `{"a" "=" [" it's "]}`,
		"a=''":                        `{"a" "=" [""]}`,
		"speed in knots<100":          `{"Speed in knots" "<" ["100"]}`,
		"speed in (1, 'b,c',d e)":     `{"Speed" "in" ["1" "b,c" "d e"]}`,
		"a IN 1,2":                    `{"a" "in" ["1" "2"]}`,
		`a in [9007199254740993,"x"]`: `{"a" "in" ["9007199254740993" "x"]}`,
		"x=y=1":                       `{"x=y" "=" ["1"]}`,
		`"say ""hi"""<=1`:             `{"say \"hi\"" "<=" ["1"]}`,
		"_leat_seq>3":                 `{"_leat_seq" ">" ["3"]}`,
		"a is-null":                   `{"a" "is null" []}`,
		"a IS  NOT NULL":              `{"a" "is not null" []}`,
	} {
		if filter, err := Filter(relation, text); err != nil || fmt.Sprintf("%q", filter) != want {
			t.Errorf("%s: got %q, %v; want %s", text, filter, err, want)
		}
	}
}

func TestFiltersThatAreNotUnderstood(t *testing.T) {
	for text, mention := range map[string]string{
		"b=1": "columns", "a": "columns", "ain (1)": "columns", "a like x": "columns",
		"a=": "lacks a value", "a in (1,)": "lacks a value", "a in (1": "parenthesis", "a in [null]": "JSON array",
		"a='x": "not closed", "a='x' or a='y'": "by itself", "a=1 AND speed>2": "several conditions",
		"a=>1": "operator", "a=NULL": "is null",
	} {
		_, err := Filter(relation, text)
		if !errors.Is(err, messages.ErrInvalid) || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: got %v, want a mention of %s", text, err, mention)
		}
	}
}

func TestACompositeKeyIsAJSONArrayAndAnyOtherIsPlain(t *testing.T) {
	key, err := Key(relation, `["s\u0037", 9007199254740993]`)
	if err != nil || fmt.Sprintf("%q", key) != `["s7" "9007199254740993"]` {
		t.Errorf("got %q, %v", key, err)
	}
	key, err = Key(messages.Definition{Identity: []string{"a"}}, `["x"]`)
	if err != nil || key[0] != messages.Literal(`["x"]`) {
		t.Errorf("got %q, %v", key, err)
	}
	for _, text := range []string{"s7", `["s7"]`, `["s7",null]`, `["s7",[1]]`, "[\"\xff\",1]", `["\ud800",1]`} {
		if _, err := Key(relation, text); !errors.Is(err, messages.ErrInvalid) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if _, err := Key(messages.Definition{}, "x"); !errors.Is(err, messages.ErrInvalid) {
		t.Errorf("without a key: got %v", err)
	}
}

func TestAMatchKeepsItsValuesAsTyped(t *testing.T) {
	match, err := Match(relation, []string{"A= 'x'=", "x=y="})
	if err != nil || fmt.Sprintf("%q", match) != `map["a":" 'x'=" "x=y":""]` {
		t.Errorf("got %q, %v", match, err)
	}
	for _, pairs := range [][]string{{"a"}, {"b=1"}, {"a=1", "A=2"}} {
		if _, err := Match(relation, pairs); !errors.Is(err, messages.ErrInvalid) {
			t.Errorf("%q: got %v", pairs, err)
		}
	}
}

func TestATimeKeepsItsOffsetAndIsRoundedUp(t *testing.T) {
	got, err := Time("2026-01-02T04:04:05+01:00")
	if err != nil || !got.Equal(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := Time("2026-01-02T03:04:05.0000001Z"); err != nil || got.Nanosecond() != 1000 {
		t.Errorf("got %v, %v; want the next microsecond", got, err)
	}
	if _, err := Time("yesterday"); !errors.Is(err, messages.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func FuzzAnyValueCanBeQuotedAndAnyTextIsReadOrRefused(f *testing.F) {
	for _, seed := range []string{"", "it's", "a in ('x',", `["a",1]`, "a='''"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
		filter, err := Filter(relation, "a in ("+quoted+","+quoted+")")
		if err != nil || !slices.Equal(filter.Values, []any{messages.Literal(text), messages.Literal(text)}) {
			t.Errorf("%s: got %q, %v", quoted, filter, err)
		}
		_, filterErr := Filter(relation, text)
		_, keyErr := Key(relation, text)
		_, matchErr := Match(relation, []string{text})
		for _, err := range []error{filterErr, keyErr, matchErr} {
			if err != nil && !errors.Is(err, messages.ErrInvalid) {
				t.Errorf("%q: %v", text, err)
			}
		}
	})
}
