package files

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/jsonscan"
)

func jsonWith(options Options, content string) ingest {
	in := jsonOf(content)
	in.options = options
	return in
}

func TestRowsInsideAnObjectNeedTheirPath(t *testing.T) {
	for path, content := range map[string]string{
		"Records":    `{"Records":[{"id":1},{"id":2}]}`,
		"data.items": "{\"id\":7,\n\"data\": {\"tags\":[{}], \"items\": [{\"id\":1},\n{\"id\":2}]},\"n\":2}\n",
		"hits.all":   `{"hits.all":[{"id":1},{"id":2}]}`,
	} {
		jsonOf(content).isRefused(t, messages.ErrInvalid, "--rows "+path+",")
		for _, skip := range []bool{false, true} {
			jsonWith(Options{SkipUnknown: skip}, content).to("id BIGINT").
				isRefused(t, messages.ErrInvalid, "--rows "+path+",")
		}
		jsonWith(Options{Rows: path}, content).gives(t, "id BIGINT", `{"id":1} {"id":2}`)
		jsonWith(Options{Rows: path}, content+content).gives(t, "id BIGINT", `{"id":1} {"id":2} {"id":1} {"id":2}`)
	}
}

func TestAnObjectWithRowsInsideCanBeARow(t *testing.T) {
	const order, schema = `{"id":1,"items":[{"n":2}]}`, "id BIGINT; items JSON"
	jsonWith(Options{Rows: "."}, order).gives(t, schema, order)
	jsonOf("["+order+"]").gives(t, schema, order)
	jsonOf(order+order).gives(t, schema, order+" "+order)
	jsonOf(order).to(schema).gives(t, schema, order)
	ingest{files: []string{"a.jsonl", order}}.gives(t, schema, order)
	jsonWith(Options{SkipUnknown: true}, order).to("id BIGINT").gives(t, "id BIGINT", `{"id":1}`)
}

func TestAWrongPathOrABrokenWrapperIsRefused(t *testing.T) {
	for content, mention := range map[string]string{
		`{"other":[{"id":1}]}`:            `no object with an array at --rows "r"`,
		`{"r":{"id":1}}`:                  "no object with an array",
		`[{"id":1}]`:                      "no object with an array",
		`{"r":[{"id":1}],"r":[{"id":2}]}`: `"r" twice`,
		`{"r":[{"id":1}]`:                 "the file ends",
		"{\"r\":[{\"id\":1}],\nx}":        "line 2",
	} {
		jsonWith(Options{Rows: "r"}, content).isRefused(t, messages.ErrInvalid, mention)
	}
}

func TestRowsInsideAnObjectAreReadOneAtATime(t *testing.T) {
	const rows = 1000
	content := `{"a": {"n":12, "b" : [` + strings.Repeat(`{"x":-Infinity},`, rows-1) + `{}] ,"m":34} }`
	source := iotest.OneByteReader(strings.NewReader(content))
	s := jsonScanner{window: newWindow("a.json", source, 100), path: &jsonscan.Path{Dotted: "a.b"}, line: 1}
	s.ready = func() bool { return false }
	if err := each(s.next, func() error { return nil }); err != nil || s.count != rows {
		t.Errorf("read %d rows, %v", s.count, err)
	}
}

func TestTablesAsPandasSavesThemAreNotTakenForOneRow(t *testing.T) {
	for content, mention := range map[string]string{
		`{"id":{"0":1,"1":2},"name":{"0":"a","1":"b"}}`:                                     `orient="records"`,
		`{"0":{"id":1,"name":"a"},"1":{"id":2,"name":"b"}}`:                                 `orient="records"`,
		`{"columns":["id","name"],"index":[0,1],"data":[[1,"a"],[2,"b"]]}`:                  `orient="records"`,
		`{"id":[1,2],"name":["a","b"]}`:                                                     `orient="records"`,
		`{"schema":{"fields":[{"name":"id","type":"integer"}]},"data":[{"id":1},{"id":2}]}`: "--rows data,",
		`[[1,"a"],[2,"b"]]`: "an object in braces",
	} {
		for _, into := range []string{"", "id BIGINT; name TEXT", "id TEXT; name TEXT"} {
			for _, skip := range []bool{false, true} {
				jsonWith(Options{SkipUnknown: skip}, content).to(into).isRefused(t, messages.ErrInvalid, mention)
			}
		}
	}
}

func TestNamesThatDifferOnlyInCaseAreColumnsOfTheirOwn(t *testing.T) {
	const schema = "e TEXT; E__2 BIGINT"
	const content, want = `{"e":"trade","E":17} {"E":18} {"e":"quote"}`,
		`{"e":"trade","E__2":17} {"e":null,"E__2":18} {"e":"quote","E__2":null}`
	jsonOf(content).gives(t, schema, want)
	jsonOf(content).to(schema).gives(t, schema, want)
	jsonOf(want).to(schema).gives(t, schema, want)
	jsonOf(`{"ab":1,"Ab":2,"AB":3}`).gives(t, "ab BIGINT; Ab__2 BIGINT; AB__3 BIGINT", `{"ab":1,"Ab__2":2,"AB__3":3}`)
	jsonOf(`{"E":1,"e":2}`).to("e BIGINT").isRefused(t, messages.ErrInvalid, "twice")
	jsonWith(Options{SkipUnknown: true}, `{"E":1,"e":2}`).to("e BIGINT").gives(t, "e BIGINT", `{"e":2}`)
}

func TestTextKeepsAJSONValueAsItIsTyped(t *testing.T) {
	asText := Options{Text: []string{"V"}}
	jsonWith(asText, `{"v":1.10} {"v":1e3}`).gives(t, "v TEXT", `{"v":"1.10"} {"v":"1e3"}`)
	jsonWith(asText, `[{"v":[NaN, 1]}]`).gives(t, "v TEXT", `{"v":"[NaN, 1]"}`)
	jsonOf(`{"v":1.10}`).to("v TEXT").gives(t, "v TEXT", `{"v":"1.10"}`)
	jsonOf(`[{"v":[1]}]`).to("v TEXT").isRefused(t, messages.ErrInvalid, `column "v"`)
}

func TestNaNInsideAValueFillsFloatsButNotJSON(t *testing.T) {
	const content = `[{"v":[NaN,-Infinity,1]}]`
	jsonOf(content).to("v DOUBLE[]").gives(t, "v DOUBLE[]", `{"v":["NaN","-Infinity",1]}`)
	jsonOf(content).isRefused(t, messages.ErrInvalid, "NaN", "--text")
	jsonOf(`{"v":NaN}`).to("v BIGINT").isRefused(t, messages.ErrInvalid, "NaN")
}
