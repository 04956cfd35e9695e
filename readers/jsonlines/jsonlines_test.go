package jsonlines

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
)

func batchOf(t *testing.T, rows string) *messages.Batch {
	t.Helper()
	column := messages.Column{Name: "n", Type: messages.Type{Kind: messages.KindBigInt}, NotNull: true}
	schema, err := messages.NewSchema(column)
	if err != nil {
		t.Fatal(err)
	}
	batch, err := messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(rows)))
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func TestOnlyTheLastLineOfACommitCarriesItsCursor(t *testing.T) {
	rows := batchOf(t, `{"n":1} {"n":9007199254740993}`)
	at := time.Date(2026, 1, 2, 4, 4, 5, 60_000, time.FixedZone("", 3600))
	var out strings.Builder
	encoder := NewEncoder(&out)
	for _, c := range []messages.Commit{
		{Marker: messages.SchemaMarker, Schema: rows.Schema()},
		{Rows: rows, Seqs: []uint64{2, 5}, Last: 6, Time: at, Cursor: "a"},
		{Rows: rows.Slice(0, 1), First: 7, Last: 9, Time: at, More: true},
		{Last: 9, Time: at, Cursor: "b"},
		{Marker: messages.CaughtUp, Cursor: "b"},
	} {
		if err := encoder.Encode(&c); err != nil {
			t.Fatal(err)
		}
	}
	const want = `{"op":"schema","columns":[{"name":"n","type":"BIGINT","not_null":true}]}
{"op":"insert","seq":2,"commit":6,"ts":"2026-01-02T03:04:05.000060Z","row":{"n":1}}
{"op":"insert","seq":5,"commit":6,"ts":"2026-01-02T03:04:05.000060Z","row":{"n":9007199254740993},"cursor":"a"}
{"op":"insert","seq":7,"commit":9,"ts":"2026-01-02T03:04:05.000060Z","row":{"n":1}}
{"op":"progress","cursor":"b"}
{"op":"caught_up","cursor":"b"}
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

type writes [][]byte

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, bytes.Clone(p))
	return len(p), nil
}

func TestALargeCommitIsWrittenInPiecesOfWholeLines(t *testing.T) {
	const n = 5000
	var got writes
	step := messages.Commit{Rows: batchOf(t, strings.Repeat(`{"n":1}`, n)), First: 1, Last: n}
	if err := NewEncoder(&got).Encode(&step); err != nil {
		t.Fatal(err)
	}
	lines := 0
	for _, piece := range got {
		if len(piece) > 128<<10 || piece[len(piece)-1] != '\n' {
			t.Fatalf("a piece has %d bytes, and ends in %q", len(piece), piece[len(piece)-1])
		}
		lines += bytes.Count(piece, []byte{'\n'})
	}
	if lines != n {
		t.Errorf("got %d lines", lines)
	}
}

func TestPiecesHaveTheLinesOfTheWholeStep(t *testing.T) {
	var rows, old strings.Builder
	step := messages.Commit{Last: 9000, Cursor: "a"}
	for i := range 3 * pieceRows {
		step.Ops, step.Seqs = append(step.Ops, messages.Op(i%3)), append(step.Seqs, uint64(2*i+1))
		fmt.Fprintf(&rows, `{"n":%d}`, i)
		if step.Op(i) == messages.Update {
			fmt.Fprintf(&old, `{"n":%d}`, -i)
		}
	}
	step.Rows, step.Old = batchOf(t, rows.String()), batchOf(t, old.String())
	var got writes
	whole, err := new(Speller).Append(nil, &step)
	if err := errors.Join(err, NewEncoder(&got).Encode(&step)); err != nil {
		t.Fatal(err)
	}
	if len(got) != 3 || !bytes.Equal(bytes.Join(got, nil), whole) {
		t.Errorf("%d pieces differ from the whole", len(got))
	}
}

func TestQuotingReachesEveryWideIntegerAndNothingElse(t *testing.T) {
	for _, c := range []struct{ kind, value, want string }{
		{"BIGINT", `-9223372036854775808`, `"-9223372036854775808"`},
		{"BIGINT", `null`, `null`},
		{"UBIGINT[][]", `[[18446744073709551615,null],[],null]`, `[["18446744073709551615",null],[],null]`},
		{"STRUCT(a INTEGER, b BIGINT, c TEXT)", `{"a":1,"b":2,"c":""}`, `{"a":1,"b":"2","c":""}`},
		{"MAP(BIGINT, BIGINT)", `{"10":1,"9":2}`, `{"10":"1","9":"2"}`},
		{"DOUBLE", `7`, `7`},
		{"JSON", `{"n":7}`, `{"n":7}`},
	} {
		kind, err := messages.ParseType(c.kind)
		if err != nil {
			t.Fatal(err)
		}
		schema, _ := messages.NewSchema(messages.Column{Name: "v", Type: kind})
		rows, err := messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(`{"v":`+c.value+`}`)))
		if err != nil {
			t.Fatal(err)
		}
		step := messages.Commit{Rows: rows, Old: rows, Ops: []messages.Op{messages.Update}, First: 1, Last: 2}
		got, err := (&Speller{Quote: true}).Append(nil, &step)
		want := `{"op":"update","seq":"1","commit":"2","row":{"v":` + c.want + `},"old":{"v":` + c.want + "}}\n"
		if err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", c.kind, got, err)
		}
	}
}
