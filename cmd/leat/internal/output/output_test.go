package output

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

func batchOf(t *testing.T, rows string) *messages.Batch {
	t.Helper()
	schema, err := messages.NewSchema(
		messages.Column{Name: "text", Type: messages.Type{Kind: messages.KindText}},
		messages.Column{Name: "=n", Type: messages.Type{Kind: messages.KindBigInt}})
	if err != nil {
		t.Fatal(err)
	}
	batch, err := messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(rows)))
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func checkPrinted(t *testing.T, format Format, rows, want string) {
	t.Helper()
	batch := batchOf(t, rows)
	var out strings.Builder
	batches := func(yield func(*messages.Batch, error) bool) { yield(batch, nil) }
	if err := Rows(&out, format, batch.Schema(), batches); err != nil {
		t.Fatal(err)
	}
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestATableAlignsByDisplayWidthAndEscapes(t *testing.T) {
	const rows = `{"text":"日本語","=n":1} {"text":"e\u0301","=n":-100} {"text":"\u001b[2J\n"} {"text":"\u202e","=n":2}`
	checkPrinted(t, Table, rows, ""+
		"text         =n\n"+
		"---------  ----\n"+
		"日本語        1\n"+
		"e\u0301          -100\n"+
		`\x1b[2J\n  NULL`+"\n"+
		`\u202e        2`+"\n")
}

func TestAnEmptyResultStillHasItsHeadings(t *testing.T) {
	checkPrinted(t, Table, "", "text  =n\n----  --\n")
	checkPrinted(t, CSV, "", "text,'\u2060=n\n")
	checkPrinted(t, JSONLines, "", "")
}

func TestALongTableLosesNoRow(t *testing.T) {
	const n = 2*heldRows + 1
	rows := strings.Repeat(`{"text":"x","=n":1}`, n)
	checkPrinted(t, Table, rows, "text  =n\n----  --\n"+strings.Repeat("x      1\n", n))
}

func TestCSVKeepsNullApartFromEmptyTextAndGuardsFormulas(t *testing.T) {
	const rows = `{"=n":-1} {"text":""} {"text":"a,\"b\"\n"} ` +
		`{"text":"=1+1"} {"text":"-1"} {"text":" @x"} {"text":"'=x"} {"text":"'x"}`
	checkPrinted(t, CSV, rows,
		"text,'\u2060=n\n,-1\n\"\",\n\"a,\"\"b\"\"\n\",\n'\u2060=1+1,\n-1,\n'\u2060 @x,\n'=x,\n'x,\n")
	checkPrinted(t, CSV.For(&Spreadsheet{NoGuard: true}), `{"text":"=1+1"}`, "text,=n\n=1+1,\n")
}

func TestOnlyWhatASpreadsheetWouldRunIsGuarded(t *testing.T) {
	for want, texts := range map[int64][]string{
		0: {"-5", "+5", "-1.5e-3", "-.5", "-1,234.50", "+44 20", "+44 20 7946 0958", "-", " -5", "\tx", "a=b"},
		1: {"=1", "-1+2", "+1-555-0100", "+1 (555) 0100", "-A1", "+E1", "-e5", "-1 E5", "@x", "\t=x", "\r-x", "-5\n=x"},
	} {
		for _, text := range texts {
			var sheet Spreadsheet
			if got := sheet.guard(text); sheet.Guarded != want || (got == text) != (want == 0) {
				t.Errorf("%q became %q, and %d were counted", text, got, sheet.Guarded)
			}
		}
	}
}

func TestAResultThatFailsPrintsOnlyTheRowsBeforeTheFailure(t *testing.T) {
	for rows, want := range map[string]string{"": "", `{"text":"x"}`: "text,'\u2060=n\nx,\n"} {
		batch := batchOf(t, rows)
		var out strings.Builder
		err := Rows(&out, CSV, batch.Schema(), func(yield func(*messages.Batch, error) bool) {
			_ = yield(batch, nil) && yield(nil, messages.ErrCorrupt)
		})
		if !errors.Is(err, messages.ErrCorrupt) || out.String() != want {
			t.Errorf("got %q, %v; want %q", out.String(), err, want)
		}
	}
}

func TestTheCursorFollowsALastPartThatHasNoRows(t *testing.T) {
	batch := batchOf(t, `{"text":"x"}`)
	for format, want := range map[Format]string{
		JSONLines: `"row":{"text":"x","=n":null}}` + "\n" + `{"op":"progress","cursor":"c"}` + "\n",
		CSV:       "1,9,,x,\n",
		Table:     "  x     NULL\n",
	} {
		var out strings.Builder
		changes := NewChanges(&out, format, false)
		err := errors.Join(
			changes.Encode(&messages.Commit{Marker: messages.SchemaMarker, Schema: batch.Schema()}),
			changes.Encode(&messages.Commit{Rows: batch, First: 1, Last: 9, More: true}),
			changes.Encode(&messages.Commit{Last: 9, Cursor: "c"}))
		if err != nil || !strings.HasSuffix(out.String(), want) {
			t.Errorf("%s: got %q, %v; want it to end with %q", format, out.String(), err, want)
		}
	}
}

func TestAReceiptSpellsItsTimeWithSixDigits(t *testing.T) {
	var out strings.Builder
	err := Receipt(&out, messages.Receipt{First: 1, Last: 2, Time: time.UnixMicro(1_500_000), Cursor: "c"})
	want := `{"first":1,"last":2,"ts":"1970-01-01T00:00:01.500000Z","cursor":"c"}` + "\n"
	if err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", out.String(), err, want)
	}
}

func FuzzEscapedTextIsSafeOnATerminal(f *testing.F) {
	f.Add("plain é 日本")
	f.Add("\x1b]0;title\x07\u009b\xff\u2066\ufffd")
	f.Fuzz(func(t *testing.T, text string) {
		got := Escape(text)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unsafeOnTerminal) || Escape(got) != got {
			t.Errorf("%q became %q", text, got)
		}
	})
}
