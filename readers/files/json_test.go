package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/jsonscan"
)

func jsonOf(content string) ingest { return ingest{files: []string{"a.json", content}} }

func TestJSONLayoutsGiveTheSameRows(t *testing.T) {
	for _, content := range []string{
		`[{"a":1,"b":"}\""},{"a":2}]`,
		"{\"a\":1,\"b\":\"}\\\"\"}\r\n\r\n{\"b\":null,\"A\":2}",
		byteOrderMark + "[\n  {\n    \"\\u0061\" : 1 ,\n    \"b\": \"}\\\"\"\n  } ,\n  {\"a\": 2\n}\n]\n",
	} {
		jsonOf(content).gives(t, "a BIGINT; b TEXT", `{"a":1,"b":"}\""} {"a":2,"b":null}`)
	}
	jsonOf("[]").to("a BIGINT").gives(t, "a BIGINT", "")
}

func TestJSONInferenceChangesNoValue(t *testing.T) {
	for _, c := range []struct{ values, kind, want string }{
		{"9007199254740993|null", "BIGINT", "9007199254740993|null"},
		{"1|2.5|1e3", "DOUBLE", "1|2.5|1000"},
		{"0.5|9007199254740993", "DECIMAL(38,1)", `"0.5"|"9007199254740993.0"`},
		{"1e999", "TEXT", `"1e999"`},
		{"1|NaN|-Infinity|Infinity", "DOUBLE", `1|"NaN"|"-Infinity"|"Infinity"`},
		{"9007199254740993|NaN", "TEXT", `"9007199254740993"|"NaN"`},
		{`"Up"|1917|1.10|null`, "TEXT", `"Up"|"1917"|"1.10"|null`},
		{`"2024-01-02"|5`, "TEXT", `"2024-01-02"|"5"`},
		{`1|"x"|[2]`, "JSON", `1|"x"|[2]`},
		{`"1"|"true"|"2024-01-02"|""`, "TEXT", `"1"|"true"|"2024-01-02"|""`},
		{`"2024-01-02T03:04:05"|"2001/01/01 00:47"`, "TIMESTAMP", `"2024-01-02T03:04:05Z"|"2001-01-01T00:47:00Z"`},
		{`"03\/04\/2024"|"31/12/2024"|"Jan 1 2000"`, "DATE", `"2024-04-03"|"2024-12-31"|"2000-01-01"`},
		{`"2024-01-02T03:04:05+01:00"`, "TIMESTAMPTZ", `"2024-01-02T02:04:05Z"`},
		{`"2024-01-02T03:04:05Z"|"soon"`, "TEXT", `"2024-01-02T03:04:05Z"|"soon"`},
		{`1|"1"|true`, "TEXT", `"1"|"1"|"true"`},
		{`{"x":[1,{"y":"]"}]}|[]`, "JSON", `{"x":[1,{"y":"]"}]}|[]`},
		{"true|false", "BOOLEAN", "true|false"},
		{"null", "TEXT", "null"},
	} {
		objects := func(values string) string { return `{"v":` + strings.ReplaceAll(values, "|", `} {"v":`) + "}" }
		jsonOf(objects(c.values)).gives(t, "v "+c.kind, objects(c.want))
	}
}

func TestBrokenJSONIsRefusedWithItsLine(t *testing.T) {
	for content, mentions := range map[string][]string{
		"{\"a\":1}\n{\"a\":}\n":          {"line 2", "broken JSON"},
		"{\"a\":1}\n{\"a\":2\n{\"a\":3}": {"line 3", "starts on line 2"},
		"[{\"a\":1},\n{\"a\":2}":         {"line 2", "ends inside the array"},
		"[{\"a\":1},\n]":                 {"line 2", `found "]"`},
		"[{\"a\":1}\n{\"a\":2}]":         {"line 2", `expected "," or "]"`},
		`{"a\ud800":1}`:                  {"line 1", `\ud800 is a lone surrogate`},
		`{"b":"cut \ud83d"}`:             {`line 1, column "b"`, `\ud83d is a lone surrogate`},
		"{\"a\":1}\n{\"a\":":             {"line 2", "ends inside the object"},
		"[1,2]":                          {"line 1", "an object"},
		"{\"a\":1}\nthe end":             {"line 2", "the end"},
		"{\"a\":Nan}":                    {"line 1", "broken JSON"},
		"{\"a\":1,\"a\":2}":              {"line 1", "twice"},
		"{\"a\":1,\n\"b\":\"\xff\"}":     {`line 2, column "b"`, "UTF-8"},
		"{\"a\":1}\n{\"_leat_id\":1}":    {"line 2", "reserved"},
	} {
		for _, into := range []string{"", "a BIGINT; b TEXT"} {
			jsonOf(content).to(into).isRefused(t, messages.ErrInvalid, append(mentions, "a.json")...)
		}
	}
	jsonOf("").isRefused(t, messages.ErrInvalid, "no columns")
}

func TestJSONIntoADeclaredSchemaNamesTheValuesLine(t *testing.T) {
	const schema = "a INTEGER!; b TEXT"
	jsonOf("[{\"a\":1},\n{\"b\":\"x\",\n\"a\":1.5}]").to(schema).
		isRefused(t, messages.ErrInvalid, `a.json, line 3, column "a"`, "1.5")
	jsonOf("{\"a\":1}\n{\"b\":\"x\"}").to(schema).isRefused(t, messages.ErrInvalid, `line 2, column "a"`, "missing")
	jsonOf("{\"a\":1,\"c\":1}").to(schema).isRefused(t, messages.ErrInvalid, `line 1, column "c"`, "no such column")
}

func TestOversizedAndDeepJSONIsRefused(t *testing.T) {
	for _, size := range []int{1500, 1 << 20} {
		for _, into := range []string{"", "a TEXT"} {
			in := jsonOf("{\"a\":\"x\"}\n{\"a\":\"" + strings.Repeat("x", size) + `"}`).to(into)
			in.options.Limits.Row = 1000
			in.isRefused(t, messages.ErrTooLarge, "line 2")
		}
	}
	deep := `{"a":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}"
	for _, into := range []string{"", "a JSON"} {
		jsonOf(deep).to(into).isRefused(t, messages.ErrTooLarge, "line 1", "nest")
	}
}

// each calls visit after each call of next, up to the end or an error.
func each(next, visit func() error) error {
	for {
		err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit()
		}
		if err != nil {
			return err
		}
	}
}

func FuzzJSONScannerAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`[{"a":1},{"b":"\"}","c":[{}]}]`, `[]`, `[{} , { "a" : -1e3 , "b":null } ]`, `[{"a":1},]`, `{"a":"\\"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var got []map[string]json.RawMessage
		s := jsonScanner{window: newWindow("a.json", iotest.OneByteReader(bytes.NewReader(text)), 1<<20), line: 1}
		err := each(s.next, func() error {
			if !json.Valid(s.object) && !json.Valid(jsonscan.QuoteNonFinite(s.object)) {
				t.Fatalf("%q was taken for a row", s.object)
			}
			members := map[string]json.RawMessage{}
			for member := range jsonscan.Members(s.object) {
				key, value := member.Name, member.Value
				members[unquote(key)] = bytes.Clone(value)
			}
			got = append(got, members)
			return nil
		})
		var want []map[string]json.RawMessage
		if json.Unmarshal(text, &want) != nil || bytes.Contains(text, []byte("null")) && err != nil {
			return
		}
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
		for i := range got {
			if !maps.EqualFunc(got[i], want[i], func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
				t.Fatalf("got %s, want %s", got[i], want[i])
			}
		}
	})
}

func FuzzAnyTextIsReadOrRefusedWithACode(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\n", "a\tb\n\n,\n",
		`[{"a":1.5,"b":{"c":[]}}]`, "{\"a\":\"2024-01-02T03:04:05Z\"}\n{}", "a;b\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, into := range []string{"", "a BIGINT; b TEXT"} {
			_, err := ingest{files: []string{"data", content}, into: into}.run(t)
			if _, coded := errors.AsType[*messages.Error](err); err != nil && !coded {
				t.Fatalf("%v has no code", err)
			}
		}
	})
}
