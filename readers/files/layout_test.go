package files

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/leatdb/leat/messages"
)

func (in ingest) with(options Options) ingest {
	in.options = options
	return in
}

// givesBothWays checks the rows with an inferred schema, and with the same one declared.
func (in ingest) givesBothWays(t *testing.T, schema, rows string) {
	t.Helper()
	in.gives(t, schema, rows)
	in.to(schema).gives(t, schema, rows)
}

func (in ingest) isRefusedBothWays(t *testing.T, schema string, mentions ...string) {
	t.Helper()
	in.isRefused(t, messages.ErrInvalid, mentions...)
	in.to(schema).isRefused(t, messages.ErrInvalid, mentions...)
}

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	content, err := as.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func gzipped(text string) string {
	var content bytes.Buffer
	w := gzip.NewWriter(&content)
	_, _ = w.Write([]byte(text)) // a buffer does not fail
	_ = w.Close()
	return content.String()
}

func TestLayoutsGiveTheSameRows(t *testing.T) {
	const table = "n,s,x\n1,a,0.5\n2,b,1.5\n"
	for _, content := range []string{
		"n;s;x\n1;a;0,5\n2;b;1,5\n", "n|s|x\n1|a|0.5\n2|b|1.5\n", "sep=;\r\nn;s;x\r\n1;a;0.5\r\n2;b;1.5\r\n",
		"n, s, x\n1, \"a\", 0.5\n2, b, 1.5\n", "n,s,x,\n1,a,0.5,\n2,b,1.5,\n",
		",n,s,,x\n,1,a,,0.5\n,2,b,,1.5\n",
		"Sales\n" + table, "Sales,,\n,,\n" + table, "\"Q1\" sales; all\n\n" + table,
		"By,Jo\nOn,2024-01-31\nRows,2\n\n" + table,
		"Sales, 2024\nn;s;x\n1;a;0,5\n2;b;1,5\n",
	} {
		csvOf(content).givesBothWays(t, "n BIGINT; s TEXT; x DOUBLE", `{"n":1,"s":"a","x":0.5} {"n":2,"s":"b","x":1.5}`)
	}
	csvOf(",a,b\n0,x,y\n").givesBothWays(t, "column1 BIGINT; a TEXT; b TEXT", `{"column1":0,"a":"x","b":"y"}`)
}

func TestOptionsSettleALayout(t *testing.T) {
	csvOf("Report\na,b\nx,y\n").with(Options{HeaderLine: 2}).givesBothWays(t, "a TEXT; b TEXT", `{"a":"x","b":"y"}`)
	csvOf("tags\na;b\nc;d\n").with(Options{HeaderLine: 1}).
		givesBothWays(t, "tags TEXT", `{"tags":"a;b"} {"tags":"c;d"}`)
	csvOf("x\n1,5\n").with(Options{Delimiter: ';'}).givesBothWays(t, "x DOUBLE", `{"x":1.5}`)
	csvOf("a,n\nx,NA\ny,2\n").with(Options{Null: []string{"NA"}}).
		givesBothWays(t, "a TEXT; n BIGINT", `{"a":"x","n":null} {"a":"y","n":2}`)
	csvOf("a,n\nx,1\nTotal,1\n,\n").with(Options{Total: SkipTotal}).
		givesBothWays(t, "a TEXT; n BIGINT", `{"a":"x","n":1}`)
	csvOf("a,n\nTotal,1\n").with(Options{Total: KeepTotal}).givesBothWays(t, "a TEXT; n BIGINT", `{"a":"Total","n":1}`)
	csvOf("a,d\n\"1,2\",03/04/2024\n").with(Options{Text: []string{"A", "d"}}).
		gives(t, "a TEXT; d TEXT", `{"a":"1,2","d":"03/04/2024"}`)
}

func TestNamesMatchInAnySpacing(t *testing.T) {
	const schema, rows = "order_id BIGINT; été TEXT", `{"order_id":1,"été":"x"}`
	csvOf("ÉTÉ , Order ID\nx, 1\n").to(schema).gives(t, schema, rows)
	jsonOf(`{"OrderId":1,"Été":"x"}`).to(schema).gives(t, schema, rows)
	csvOf("order id,order-id\n1,2\n").to(schema).isRefused(t, messages.ErrInvalid, "both")
	for _, in := range []ingest{csvOf("order_id,été,more\n1,x,y\n"), jsonOf(`{"order_id":1,"été":"x","more":[]}`)} {
		in.to(schema).isRefused(t, messages.ErrInvalid, `column "more"`, "--skip-unknown")
		in.to(schema).with(Options{SkipUnknown: true}).gives(t, schema, rows)
	}
}

func TestEncodingsGiveTheSameRows(t *testing.T) {
	const schema, rows = "né BIGINT; s TEXT", `{"né":1,"s":"“Zoë” 5 €"}`
	const table = "né\ts\r\n1\t“Zoë” 5 €\r\n"
	for _, text := range []string{table, rows} {
		contents := []string{text}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			contents = append(contents, encoded(t, unicode.UTF16(order, unicode.UseBOM), text))
			unmarked := unicode.UTF16(order, unicode.IgnoreBOM)
			in := ingest{files: []string{"data", encoded(t, unmarked, text)}}
			in.isRefused(t, messages.ErrInvalid, "--encoding utf-16")
			in.with(Options{Encoding: unmarked}).givesBothWays(t, schema, rows)
		}
		for _, content := range contents {
			ingest{files: []string{"data", content}}.givesBothWays(t, schema, rows)
			ingest{files: []string{"data.gz", gzipped(content)}}.givesBothWays(t, schema, rows)
		}
		unquoted := strings.NewReplacer("“", "", "”", "").Replace(text)
		ingest{files: []string{"data", encoded(t, charmap.ISO8859_15, unquoted)}}.
			with(Options{Encoding: charmap.ISO8859_15}).givesBothWays(t, schema, `{"né":1,"s":"Zoë 5 €"}`)
	}
	wide := encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), table)
	for _, marked := range []string{byteOrderMark + table, wide} {
		csvOf(marked).with(Options{Encoding: charmap.Windows1252}).givesBothWays(t, schema, rows)
	}
}

func TestTextThatIsNotUTF8NeedsItsEncodingNamed(t *testing.T) {
	in := csvOf(encoded(t, charmap.Windows1250, "town,n\nTřebíč,1\n"))
	in.isRefusedBothWays(t, "town TEXT; n BIGINT", "line 2", "--encoding windows-1252")
	in.with(Options{Encoding: charmap.Windows1250}).givesBothWays(t, "town TEXT; n BIGINT", `{"town":"Třebíč","n":1}`)
}

func TestCompressedTextIsReadWholeOrRefused(t *testing.T) {
	const table = "a,b\n1,2\n"
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"gzip": gzipped(table),
		"zstd": string(encoder.EncodeAll([]byte(table), nil)),
		// Go has no writer for this one.
		"bzip2": "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xbf\x87\x40\x7f\x00\x00\x03\x59\x00\x00\x10\x00\x04" +
			"\x30\x00\x30\x00\x20\x00\x30\xc0\x08\x69\xb2\x88\x23\x27\x8b\xb9\x22\x9c\x28\x48\x5f\xc3\xa0\x3f\x80",
	} {
		csvOf(content).givesBothWays(t, "a BIGINT; b BIGINT", `{"a":1,"b":2}`)
		for length := signatureBytes; length < len(content); length++ {
			csvOf(content[:length]).isRefused(t, messages.ErrInvalid, "a.csv", name, "cut short")
		}
	}
}

func TestAFileWithoutAHeaderLosesNoRow(t *testing.T) {
	const inferred, declared = "column1 BIGINT; column2 TEXT", "n BIGINT; s TEXT"
	for _, content := range []string{"7,x\n8,y\n", "\"7\",\"x\"\n\"8\",\"y\"\n", "7;x\n8;y", "7\tx\r\n8\ty\r\n"} {
		csvOf(content).isRefusedBothWays(t, declared, "line 1", "--no-header")
		in := csvOf(content).with(Options{NoHeader: true})
		in.givesBothWays(t, inferred, `{"column1":7,"column2":"x"} {"column1":8,"column2":"y"}`)
		in.to(declared).gives(t, declared, `{"n":7,"s":"x"} {"n":8,"s":"y"}`)
		in.to("n BIGINT").isRefused(t, messages.ErrInvalid, "column2", "--skip-unknown")
	}
	for _, content := range []string{"7,x\n", "x,2020\ny,2021\n", "1,1\n2,3\n", "1,x\n2.5,y\n"} {
		csvOf(content).isRefused(t, messages.ErrInvalid, "line 1", "--no-header")
	}
	csvOf("x,y\nu,v\n").to("a TEXT; b TEXT").isRefused(t, messages.ErrInvalid, "line 1", "--no-header")
}

func TestARowHasExactlyTheHeadersFields(t *testing.T) {
	csvOf("id,who,town\n1,Roe, Jo,\n").isRefusedBothWays(t, "id BIGINT; who TEXT; town TEXT", "line 2", "4 fields")
	in := csvOf("tags\nab;cd;ef\ngh;ij;kl\n")
	in.isRefused(t, messages.ErrInvalid, "line 2", "--delimiter")
	in.with(Options{Delimiter: ','}).givesBothWays(t, "tags TEXT", `{"tags":"ab;cd;ef"} {"tags":"gh;ij;kl"}`)
}

func TestRepeatedNamesAreNoFaultIfTheyAreSkipped(t *testing.T) {
	in := csvOf("n,note,Note\n1,x,y\n").with(Options{SkipUnknown: true})
	in.to("n BIGINT").gives(t, "n BIGINT", `{"n":1}`)
	in.to("n BIGINT; note TEXT").isRefused(t, messages.ErrInvalid, "line 1", "both")
}

func TestADelimiterAtTheEndOfTheHeaderOrTheRowsAlone(t *testing.T) {
	const schema, rows = "a TEXT; n BIGINT", `{"a":"x","n":1} {"a":"y","n":null}`
	csvOf("a,n,\nx,1\ny,\n").givesBothWays(t, schema, rows)
	csvOf("a,n,\nx,1\ny,z,\n").isRefusedBothWays(t, schema, "line 3", "3 fields")
	csvOf("a,n,\nx,1,\ny,\n").isRefusedBothWays(t, schema, "line 3", "2 fields")
	trailing := Options{TrailingDelimiter: true}
	for _, content := range []string{"a,n\nx,1,\ny,,\n", "a;n\r\nx;1;\r\ny;;", "a\tn\nx\t1\ny\t\t\n"} {
		csvOf(content).isRefusedBothWays(t, schema, "3 fields", "--trailing-delimiter")
		csvOf(content).with(trailing).givesBothWays(t, schema, rows)
	}
	csvOf("a,n\nx,1,\ny,2,3\n").with(trailing).isRefusedBothWays(t, schema, "line 3", "3 fields")
	trailing.NoHeader = true
	csvOf("x,1,\ny,,\n").with(trailing).to(schema).gives(t, schema, rows)
}

func TestATitleAboveATableOfTextIsRefusedWithTheLineOfTheNames(t *testing.T) {
	for title, line := range map[string]int64{"Staff\n": 2, "Staff\nBy Jo\n": 3, "Staff,north,all\n": 2} {
		in := csvOf(title + "a,b\nx,y\nu,v\n")
		in.isRefused(t, messages.ErrInvalid, fmt.Sprintf("--header-line %d if line 1 is a title", line))
		in.with(Options{HeaderLine: line}).gives(t, "a TEXT; b TEXT", `{"a":"x","b":"y"} {"a":"u","b":"v"}`)
	}
}
