package files

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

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
		"n,s,x\n1,a,0.5,\n2,b,1.5,\n", ",n,s,,x\n,1,a,,0.5\n,2,b,,1.5\n",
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
			contents = append(contents, encoded(t, unicode.UTF16(order, unicode.UseBOM), text),
				encoded(t, unicode.UTF16(order, unicode.IgnoreBOM), text))
		}
		for _, content := range contents {
			ingest{files: []string{"data", content}}.givesBothWays(t, schema, rows)
			ingest{files: []string{"data.gz", gzipped(content)}}.givesBothWays(t, schema, rows)
		}
		unquoted := strings.NewReplacer("“", "", "”", "").Replace(text)
		ingest{files: []string{"data", encoded(t, charmap.ISO8859_15, unquoted)}}.
			with(Options{Encoding: charmap.ISO8859_15}).givesBothWays(t, schema, `{"né":1,"s":"Zoë 5 €"}`)
	}
	csvOf(encoded(t, charmap.Windows1252, table)).givesBothWays(t, schema, rows)
}

func TestAGzipFileCutShortIsRefused(t *testing.T) {
	content := gzipped("a,b\n" + strings.Repeat("1,2\n", 1000))
	csvOf(content[:len(content)-4]).isRefused(t, messages.ErrInvalid, "a.csv", "cut short")
}
