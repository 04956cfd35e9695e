package files

import (
	"bytes"
	stdcsv "encoding/csv"
	"errors"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

func csvOf(content string) ingest { return ingest{files: []string{"a.csv", content}} }

func (in ingest) to(schema string) ingest {
	in.into = schema
	return in
}

func TestInferenceChangesNoValue(t *testing.T) {
	for _, c := range []struct{ values, kind, want string }{
		{"1|-9223372036854775808|9223372036854775807", "BIGINT", "1|-9223372036854775808|9223372036854775807"},
		{"1|18446744073709551615", "UBIGINT", "1|18446744073709551615"},
		{"-1|18446744073709551615", "DECIMAL(38,0)", `"-1"|"18446744073709551615"`},
		{strings.Repeat("9", 39), "TEXT", `"` + strings.Repeat("9", 39) + `"`},
		{"1|2.5|1e-05|1.5E3|-0", "DOUBLE", "1|2.5|0.00001|1500|-0"},
		{"0.30000000000000004", "DOUBLE", "0.30000000000000004"},
		{"0.5|9007199254740993", "DECIMAL(38,1)", `"0.5"|"9007199254740993.0"`},
		{"0.10000000000000004", "DECIMAL(38,17)", `"0.10000000000000004"`},
		{"0.10000000000000001|1.2345678901234567e-05|1.000000000000000056e-01", "DOUBLE",
			"0.1|0.000012345678901234568|0.1"},
		{".5|-.25", "DOUBLE", "0.5|-0.25"},
		{"NaN|1|inf|-Infinity", "DOUBLE", `"NaN"|1|"Infinity"|"-Infinity"`},
		{"nan|inf", "TEXT", `"nan"|"inf"`},
		{"NaN|true", "TEXT", `"NaN"|"true"`},
		{"NaN|9007199254740993", "TEXT", `"NaN"|"9007199254740993"`},
		{"1.0e+999", "TEXT", `"1.0e+999"`},
		{"1.0e-999", "TEXT", `"1.0e-999"`},
		{"1|007", "TEXT", `"1"|"007"`},
		{"0E0|0E8", "TEXT", `"0E0"|"0E8"`},
		{"1|NA|null|NaN", "TEXT", `"1"|"NA"|"null"|"NaN"`},
		{"+15550100|1", "TEXT", `"+15550100"|"1"`},
		{"1| 2 ", "BIGINT", "1|2"},
		{"x| 2", "TEXT", `"x"|" 2"`},
		{"1||2", "BIGINT", "1|null|2"},
		{`1|""`, "TEXT", `"1"|""`},
		{`"1"|""`, "BIGINT", "1|null"},
		{`x||""`, "TEXT", `"x"|null|""`},
		{"", "TEXT", "null"},
		{"true|FALSE", "BOOLEAN", "true|false"},
		{"true|1", "TEXT", `"true"|"1"`},
		{"2024-02-29|1969-12-31", "DATE", `"2024-02-29"|"1969-12-31"`},
		{"2023-02-29", "TEXT", `"2023-02-29"`},
		{"2024-01-02 03:04|2024-01-02T03:04:05.5", "TIMESTAMP", `"2024-01-02T03:04:00Z"|"2024-01-02T03:04:05.5Z"`},
		{"2024-01-02T03:04:05+01:30|2024-01-02 03:04:05-02", "TIMESTAMPTZ",
			`"2024-01-02T01:34:05Z"|"2024-01-02T05:04:05Z"`},
		{"2024-01-02T03:04:05.123456789Z", "TIMESTAMP_NS", `"2024-01-02T03:04:05.123456789Z"`},
		{"9999-01-02T03:04:05.123456789Z", "TEXT", `"9999-01-02T03:04:05.123456789Z"`},
		{"2024-01-02T03:04:05Z|2024-01-02T03:04:05", "TEXT", `"2024-01-02T03:04:05Z"|"2024-01-02T03:04:05"`},
	} {
		content := "k,v\nr," + strings.ReplaceAll(c.values, "|", "\nr,")
		rows := `{"k":"r","v":` + strings.ReplaceAll(c.want, "|", `} {"k":"r","v":`) + "}"
		csvOf(content).gives(t, "k TEXT; v "+c.kind, rows)
	}
}

func TestAColumnThatTurnsToTextOnItsLastRowIsText(t *testing.T) {
	got, err := csvOf("n\n" + strings.Repeat("1\n", 200_000) + "x\n").run(t)
	if err != nil || got.schema != "n TEXT" {
		t.Errorf("got %q, %v", got.schema, err)
	}
}

func TestOrdinaryWaysOfSavingGiveTheSameRows(t *testing.T) {
	for _, content := range []string{
		"a,b\n1,x\n2,y\n", "a,b\n1,x\n2,y", "a,b\r\n1,x\r\n2,y\r\n", "a,b\r1,x\r2,y\r",
		byteOrderMark + "a,b\n1,x\n2,y\n",
		"\n\na,b\n\n1,x\n  \n2,y\n\n\n", "a,b\n1,x\n,\n2,y\n,\n", "\"a\",\"b\"\n\"1\",\"x\"\n\"2\",\"y\"\n",
		"a\tb\n1\tx\n2\ty\n", "a ,b \n1,x\n2,y\n",
	} {
		csvOf(content).gives(t, "a BIGINT; b TEXT", `{"a":1,"b":"x"} {"a":2,"b":"y"}`)
	}
}

func TestQuotedTextIsKeptExactly(t *testing.T) {
	csvOf("a,b\n\"x,\"\"y\"\"\r\nz\",5\" pipe\n").gives(t, "a TEXT; b TEXT", `{"a":"x,\"y\"\r\nz","b":"5\" pipe"}`)
}

func TestLinesWithoutValuesAreRemarkedOn(t *testing.T) {
	for content, want := range map[string]ingested{
		"a\n1\n\n2\n\n": {"a BIGINT", `{"a":1} {"a":null} {"a":2}`, []string{
			"a.csv: empty lines read as NULL, because there is one column: 1",
		}},
		"a,b\n1,2\n,\n,\n": {"a BIGINT; b BIGINT", `{"a":1,"b":2}`, []string{
			"a.csv: rows skipped because they have no values at all: 2",
		}},
	} {
		got, err := csvOf(content).run(t)
		if err != nil || got.rows != want.rows || !slices.Equal(got.remarks, want.remarks) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestValuesThatMayNotBeDataAreRemarkedOn(t *testing.T) {
	for content, want := range map[string][]string{
		"a,b\n,$\nx,1\ny,2\n": {
			`a, line 2, column "b": the column is TEXT because of "$"; values that are text: 1 of 3`,
		},
		`{"b":1} {"b":"n/a"}`: {
			`a, line 1, column "b": the column is TEXT because of "n/a"; values that are text: 1 of 2`,
		},
		"a,b\nTotal,1\nShell,2\n76,3\n": nil,
	} {
		if got, err := (ingest{files: []string{"a", content}}).run(t); err != nil || !slices.Equal(got.remarks, want) {
			t.Errorf("%q: got %q, %v; want %q", content, got.remarks, err, want)
		}
	}
}

func TestCSVThatIsNotUnderstoodIsRefused(t *testing.T) {
	for content, mentions := range map[string][]string{
		"":                                  {"empty"},
		"a,b\n1,\"x\ny\"\n3\n":              {"line 4", "1 fields", "has 2"},
		"a,b\n1,2,3\n":                      {"line 2", "3 fields"},
		"Report\na,b\nx,y\n":                {"line 2", "--header-line"},
		"name\nDoe, Al, Jr\nRoe, Jo, Sr\n":  {"line 2", "--delimiter"},
		"\xff\xfea\x00\n\x00x\x00y":         {"cannot be decoded"},
		"a,,c\nx,y,z\n":                     {"line 2", "field 2", "no name"},
		"a,b\nx,y,z\nu,v,w\n":               {"line 2", "3 fields"},
		"a,b\n1,x\n2,y,\n":                  {"line 3", "3 fields"},
		"By,Jo\n\na,b\nx,1\n":               {"--header-line 1", "--header-line 3"},
		"a,b\nx,1\nTotal:,1\n\n":            {"line 3", "--total"},
		"a,b\n1,\"open\n2,x\n":              {"line 2", "never closed"},
		"a,b\n1,\"x\"y\n":                   {"line 2", `"y" after its closing quote`},
		"a,A\n1,2\n":                        {"line 1", `two columns named "A"`},
		"a,_LEAT_seq\n1,2\n":                {"line 1", "reserved"},
		"a,b\né,caf\xe9\n":                  {`line 2, column "b"`, `"caf\xe9"`, "UTF-8"},
		"a,caf\xe9\n1,é\n":                  {"line 1", "--encoding windows-1252"},
		"a,b\n1,\xcf\xf0\xe8\xe2\xe5\xf2\n": {"line 2", "--encoding"},
		"a,b\n1,2\na,b\n3,4\n":              {"line 3", "repeats the header"},
		"7,x,2.5\n8,y,3.5\n":                {"line 1", "looks like a row"},
		"x,2024-01-01\ny,2024-01-02":        {"line 1", "looks like a row"},
	} {
		csvOf(content).isRefused(t, messages.ErrInvalid, append(mentions, "a.csv")...)
	}
}

func TestNumbersCanBeColumnNames(t *testing.T) {
	csvOf("land,1990\nx,5\n").gives(t, "land TEXT; 1990 BIGINT", `{"land":"x","1990":5}`)
	csvOf("\"land\",\"7\"\nx,5\n").gives(t, "land TEXT; 7 BIGINT", `{"land":"x","7":5}`)
}

func TestCSVIntoADeclaredSchemaIsExactOrRefused(t *testing.T) {
	const schema = "id INTEGER!; total DECIMAL(6,2); tags TEXT[]; raw BLOB; note TEXT"
	csvOf("Total,ID,tags,raw\n-1.5,1,\"[\"\"a\"\"]\",AAE=\n\"\",2,,\"\"\n").to(schema).gives(t, schema,
		`{"id":1,"total":"-1.50","tags":["a"],"raw":"AAE=","note":null} `+
			`{"id":2,"total":null,"tags":null,"raw":"","note":null}`)
	for content, mentions := range map[string][]string{
		"id\n1\nx\n":                        {`line 3, column "id"`, `"x"`},
		"id\n1.5\n":                         {`line 2, column "id"`, "1.5"},
		"id\n2147483648\n":                  {`line 2, column "id"`, "2147483648"},
		"id,total\n1,0.125\n":               {`line 2, column "total"`, "0.125"},
		"id,total\n1,10000\n":               {`line 2, column "total"`, "10000"},
		"id,note\n,x\n":                     {`line 2, column "id"`, "NULL"},
		byteOrderMark + "id,note\n1,\xff\n": {`line 2, column "note"`, `"\xff"`},
		"id,other\n1,2\n":                   {`line 1, column "other"`, "no such column"},
		"note\nx\n":                         {`line 1, column "id"`, "NOT NULL"},
	} {
		csvOf(content).to(schema).isRefused(t, messages.ErrInvalid, mentions...)
	}
}

func TestOversizedCSVRowsAreRefused(t *testing.T) {
	for _, into := range []string{"", "a TEXT; b TEXT"} {
		for _, value := range []string{strings.Repeat("x", 1500), `"` + strings.Repeat("x", 1<<20)} {
			in := csvOf("a,b\nx,y\nx," + value + "\n").to(into)
			in.options.Limits.Row = 1000
			in.isRefused(t, messages.ErrTooLarge, "line 3")
		}
	}
	csvOf("a,b\n"+strings.Repeat("x,", 2000)).isRefused(t, messages.ErrTooLarge, "line 2", "fields")
}

func scanCSV(source io.Reader) (records [][]string, err error) {
	s := newCSVScanner(newWindow("a.csv", source, 1<<20), ',', &Options{})
	err = each(s.next, func() error {
		var record []string
		for _, f := range s.fields {
			record = append(record, string(f.text))
		}
		if len(s.fields) > 1 || !s.fields[0].null() {
			records = append(records, record)
		}
		return nil
	})
	return records, err
}

func FuzzCSVScannerAgreesWithTheStandardLibrary(f *testing.F) {
	seeds := []string{"a,b\n1,2\n", "\"a\"\"\",\"\"\r\n,\r", "\"x\ny\",z", "a,\"b", "\"a\"b", ",\n\n\"\"\n"}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, err := scanCSV(strings.NewReader(text))
		trickled, trickledErr := scanCSV(iotest.OneByteReader(strings.NewReader(text)))
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return
		}
		if (err == nil) != (trickledErr == nil) || !slices.EqualFunc(whole, trickled, slices.Equal) {
			t.Fatalf("whole: %q, %v; a byte at a time: %q, %v", whole, err, trickled, trickledErr)
		}
		reference := stdcsv.NewReader(strings.NewReader(strings.TrimPrefix(text, byteOrderMark)))
		reference.FieldsPerRecord = -1
		want, wantErr := reference.ReadAll()
		// encoding/csv rewrites carriage returns.
		if wantErr != nil || strings.Contains(text, "\r") || errors.Is(err, messages.ErrTooLarge) {
			return
		}
		if err != nil || !slices.EqualFunc(whole, want, slices.Equal) {
			t.Fatalf("got %q, %v; want %q", whole, err, want)
		}
	})
}

var spellings = []string{
	"0", "-0", "-12", "2147483648", "999999999999999999", "9223372036854775808",
	"12.50", "-0.01", "1e-05", "0E0", "4.9e-324", "1.7976931348623157e+308",
	"9007199254740993", "0.1234567890123456789", "true", "FALSE",
	"2024-02-29", "0001-01-01", "1969-12-31 23:59:59.9999999", "2024-01-02T03:04Z",
	"2024-01-02T03:04:05.123456789-07:00", "9999-12-31T23:59:59+23", "2261-01-01 00:00",
}

func FuzzPlainSpellingsConvertAsLiteralsDo(f *testing.F) {
	for _, seed := range spellings {
		f.Add([]byte(seed))
	}
	schema := schemaOf(f, "a BOOLEAN; b INTEGER; c BIGINT; d UBIGINT; e DOUBLE; f DECIMAL(4,2); g DECIMAL(38,10); "+
		"h DATE; i TIMESTAMP; j TIMESTAMPTZ; k TIMESTAMP_NS")
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, column := range schema.Columns() {
			c := converter{to: column.Type}
			if got := c.plain(text, nil); got != nil {
				if want, err := column.Type.Cell(messages.Literal(text)); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%q as %s: got %x, want %x (%v)", text, column.Type, got, want, err)
				}
			}
		}
	})
}

func FuzzAnInferredTypeHoldsItsValues(f *testing.F) {
	for i, seed := range spellings {
		f.Add(seed, spellings[(i+1)%len(spellings)])
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		var p profile
		e := newText(Options{Decimal: DecimalPoint, Dates: DayFirst}, nil).conventions.of("v")
		p.addField(field{text: []byte(first)}, e, new(parsed))
		p.addField(field{text: []byte(second)}, e, new(parsed))
		if e.shown&(DecimalComma|MonthFirst) != 0 || e.twoWays != 0 {
			return // only the end of a survey gives these their type
		}
		c := converter{to: p.inferred(false), evidence: e}
		for _, text := range []string{first, second} {
			cell, err := c.cell(field{text: []byte(text)})
			if err != nil {
				t.Fatalf("%s does not hold %q: %v", c.to, text, err)
			}
			var n number
			if !n.parse([]byte(text)) || c.to.Kind == messages.KindText || max(n.exponent, -n.exponent) > 1000 {
				continue
			}
			want, _ := new(big.Rat).SetString(text)
			printed := c.to.Format(cell)
			if digits, _ := n.significant(nil); c.to.Kind == messages.KindDouble && len(digits) > 15 {
				// The double must give the text back when it is printed with as many digits, unless the text
				// has an exponent and no more digits than a double is printed with.
				long := strconv.FormatFloat(c.to.Value(cell).(float64), 'e', len(digits)-1, 64)
				if got, _ := new(big.Rat).SetString(long); got.Cmp(want) == 0 || n.signedExponent && len(digits) <= 17 {
					continue
				}
			}
			if got, _ := new(big.Rat).SetString(printed); got.Cmp(want) != 0 {
				t.Fatalf("%s changes %s to %s", c.to, text, c.to.Format(cell))
			}
		}
	})
}
