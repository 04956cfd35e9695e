package rows

import (
	"runtime"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

func TestJSONTakesAnObjectAnArrayOrLines(t *testing.T) {
	s := schemaOf("a BIGINT NOT NULL", "b TEXT", "c DOUBLE")
	for _, text := range []string{
		`[{"a":1,"b":"x"}, {"c":"NaN","A":"2"}]`,
		"\ufeff{\"b\":\"\\u0078\",\"\\u0061\":1.0}\r\n\n{ \"a\" : 2 , \"b\":null, \"c\":\"NaN\" }\n",
	} {
		wantJSON(t, encode(t, s, JSON([]byte(text))), `{"a":1,"b":"x","c":null}`, `{"a":2,"b":null,"c":"NaN"}`)
	}
	for _, text := range []string{"", " \n", "[ ]"} {
		wantJSON(t, encode(t, s, JSON([]byte(text))))
	}
}

func TestJSONIsExactBothWays(t *testing.T) {
	s := schemaOf(
		"i BIGINT",
		"d DECIMAL(38,2)",
		"t TEXT",
		"b BLOB",
		"at TIMESTAMPTZ",
		"j JSON",
		"s STRUCT(x INT, y TEXT[])",
	)
	in := `{"i":9007199254740993,"d":999999999999999999999999999999999999.99,
		"t":"\u0000\"\ud83d\ude00\u001b\u009b\u2028\/",
		"b":"AAE=","at":"2024-01-02T03:04:05.000006Z","j":{ "n" : 123456789012345678901234567890.10,
		"s": " \" " },"s":{"y":["a"],"x":1}}`
	wantJSON(t, encode(t, s, JSON([]byte(in))),
		`{"i":9007199254740993,"d":"999999999999999999999999999999999999.99","t":"\u0000\"😀\u001b\u009b\u2028/",`+
			`"b":"AAE=","at":"2024-01-02T03:04:05.000006Z",`+
			`"j":{"n":123456789012345678901234567890.10,"s":" \" "},"s":{"x":1,"y":["a"]}}`)
}

func TestJSONNullIsAValueOnlyWhereNullIsNotAllowed(t *testing.T) {
	batch := encode(t, schemaOf("a JSON", "b JSON NOT NULL"), JSON([]byte(`{"a":null,"b":null}`)))
	if a, b := batch.Cell(0, 0), batch.Cell(0, 1); a != nil || string(b) != "null" {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestJSONRefusalsNameTheRowAndColumn(t *testing.T) {
	s := schemaOf("a INTEGER NOT NULL", "t TEXT", "j JSON", "m MAP(TEXT, INT)", "s STRUCT(x INT)")
	for line, says := range map[string]string{
		`{"a":1.5}`:                  `row 2, column "a": INTEGER cannot hold the number 1.5`,
		`{"a":1e999999999}`:          `row 2, column "a": INTEGER cannot hold`,
		`{"a":null}`:                 `row 2, column "a": the column is NOT NULL`,
		`{"t":"x"}`:                  `row 2, column "a": the column is NOT NULL and is missing`,
		`{"a":1,"A":2}`:              `row 2, column "a": it is given twice`,
		`{"a":1,"z":2}`:              `row 2, column "z": there is no such column`,
		`{"a":1,"_LEAT_seq":2}`:      `reserved`,
		`{"a":1,"t":1}`:              `column "t": TEXT cannot hold the number 1`,
		`{"a":1,"t":true}`:           `column "t": TEXT cannot hold the boolean`,
		`{"a":1,"t":[]}`:             `column "t": TEXT cannot hold a JSON array`,
		"{\"a\":1,\"t\":\"\xff\"}":   `column "t": the text is not valid UTF-8`,
		"{\"a\":1,\"t\":\"a\nb\"}":   `column "t": the JSON has`,
		`{"a":1,"t":"\udc00\ud800"}`: `surrogate`,
		`{"a":1,"t":"\x"}`:           `not a valid escape`,
		`{"a":1,"j":[1,]}`:           `column "j": the JSON has "]}"`,
		`{"a":1,"m":{"k":1,"k":2}}`:  `column "m": the map has the key "k" twice`,
		`{"a":1,"m":[{"value":1}]}`:  `column "m": a map's key cannot be NULL`,
		`{"a":1,"s":{"x":1,"x":2}}`:  `column "s": field "x": it is given twice`,
		`{"a":1,"s":{"y":1}}`:        `column "s": the struct has no field "y"`,
		`{"a":01}`:                   `row 2: the JSON has "1}"`,
		`{"a":1,}`:                   `row 2: the JSON has "}"`,
		`{"a":1`:                     `row 2: the JSON ends`,
		`7`:                          `row 2: the JSON has "7" where it needs an object`,
		"\x00":                       `row 2: the JSON has`,
	} {
		t.Run(line, func(t *testing.T) {
			b := NewBuilder(s, roomy)
			wantError(t, JSON([]byte(`{"a":0}`+"\n"+line)).AppendTo(b), fault.ErrInvalid, says)
			if err := JSON([]byte(`{"a":3}`)).AppendTo(b); err != nil {
				t.Fatal(err)
			}
			wantSameRows(t, "a refusal", b.Batch(), encode(t, s, JSON([]byte(`[{"a":0},{"a":3}]`))))
		})
	}
	wantRefused(t, s, JSON([]byte(`[{"a":1}] x`)), fault.ErrInvalid, "its end")
	deep := strings.Repeat("[", 100_000)
	wantRefused(t, s, JSON([]byte(`{"j":`+deep)), fault.ErrTooLarge, "nests deeper")
	wantRefused(t, s, JSON([]byte(deep)), fault.ErrInvalid, "needs an object")
}

func TestRepeatedNamesLoseNoColumn(t *testing.T) {
	s := schemaOf("a INT", "A INT", "a_1 INT", "a INT")
	batch := encode(t, s, JSON([]byte(`{"a":1,"a_2":2,"a_1":3,"a_3":4}`)))
	wantJSON(t, batch, `{"a":1,"A_2":2,"a_1":3,"a_3":4}`)
	wantSameRows(t, "Row", encode(t, s, Structs([]codec.Row{batch.Row(0)})), batch)
	wantSameRows(t, "Arrow", encode(t, s, Arrow(batch.Arrow())), batch)
}

func TestAnOversizedValueIsRefusedBeforeItIsCopied(t *testing.T) {
	huge := strings.Repeat("A", 8<<20)
	s := schemaOf("t TEXT", "b BLOB", "j JSON", "l INT[]")
	source := encode(t, s, Structs([]codec.Row{{"t": huge}}))
	for name, rows := range map[string]Rows{
		"JSON text":    JSON([]byte(`{"t":"` + huge + `"}`)),
		"JSON escapes": JSON([]byte(`{"t":"\n` + huge + `"}`)),
		"JSON base64":  JSON([]byte(`{"b":"` + huge + `"}`)),
		"JSON value":   JSON([]byte(`{"j":"` + huge + `"}`)),
		"JSON list":    JSON([]byte(`{"l":[` + strings.Repeat("1,", 1<<20) + `1]}`)),
		"struct":       Structs([]struct{ T string }{{huge}}),
		"Row":          Structs([]codec.Row{{"b": []byte(huge)}}),
		"batch":        source,
		"Arrow":        Arrow(source.Arrow()),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Encode(s, Limits{Row: 1024, Commit: roomy.Commit}, rows)
		runtime.ReadMemStats(&after)
		wantError(t, err, fault.ErrTooLarge, "row 1")
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
			t.Errorf("%s allocated %d bytes", name, allocated)
		}
	}
}
