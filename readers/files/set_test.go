package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
)

// schemaOf reads "name TYPE[!]; …", where ! is NOT NULL.
func schemaOf(t testing.TB, text string) *messages.Schema {
	t.Helper()
	var columns []messages.Column
	for declaration := range strings.SplitSeq(text, "; ") {
		name, spelling, _ := strings.Cut(declaration, " ")
		spelling, notNull := strings.CutSuffix(spelling, "!")
		parsed, err := messages.ParseType(spelling)
		if err != nil {
			t.Fatal(err)
		}
		columns = append(columns, messages.Column{Name: name, Type: parsed, NotNull: notNull})
	}
	schema, err := messages.NewSchema(columns...)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func spell(schema *messages.Schema) string {
	var declarations []string
	for _, c := range schema.Columns() {
		declaration := c.Name + " " + c.Type.String()
		if c.NotNull {
			declaration += "!"
		}
		declarations = append(declarations, declaration)
	}
	return strings.Join(declarations, "; ")
}

func jsonLines(b *messages.Batch) (lines []string) {
	for i := range b.Len() {
		lines = append(lines, string(b.AppendJSON(nil, i)))
	}
	return lines
}

// inMemory returns the set of files given as name, content, name, content, ….
func inMemory(options Options, files ...string) (*Set, error) {
	s := &Set{options: options}
	for pair := range slices.Chunk(files, 2) {
		f := &file{name: pair[0], data: strings.NewReader(pair[1]), size: int64(len(pair[1])), close: func() {}}
		r, err := detect(f, s.options)
		if err != nil {
			return nil, err
		}
		s.files, s.readers = append(s.files, f), append(s.readers, r)
	}
	return s, nil
}

type ingest struct {
	files   []string // name, content, name, content, …
	into    string   // a schema, or nothing to infer one
	key     []string
	options Options
}

type ingested struct {
	schema  string
	rows    string // JSON objects between spaces
	remarks []string
}

func (in ingest) run(t testing.TB) (ingested, error) {
	t.Helper()
	set, err := inMemory(in.options, in.files...)
	if err != nil {
		return ingested{}, err
	}
	if in.into != "" {
		return readAll(t, set, schemaOf(t, in.into))
	}
	return inferAndReadAll(t, set, in.key)
}

func inferAndReadAll(t testing.TB, set *Set, key []string) (ingested, error) {
	t.Helper()
	definition, err := set.Infer(t.Context(), messages.Definition{Name: "r", Identity: key})
	if err != nil {
		return ingested{}, err
	}
	schema, err := messages.NewSchema(definition.Columns...)
	if err != nil {
		t.Fatal(err)
	}
	return readAll(t, set, schema)
}

func readAll(t testing.TB, set *Set, schema *messages.Schema) (ingested, error) {
	t.Helper()
	var lines []string
	for rows, err := range set.Rows(t.Context(), schema) {
		if err != nil {
			return ingested{schema: spell(schema)}, err
		}
		lines = append(lines, jsonLines(rows.(*messages.Batch))...)
	}
	return ingested{spell(schema), strings.Join(lines, " "), set.Remarks()}, nil
}

func (in ingest) gives(t *testing.T, schema, rows string) {
	t.Helper()
	got, err := in.run(t)
	if err != nil || got.schema != schema || got.rows != rows {
		t.Errorf("%.200q\n got %s: %.300s (%v)\nwant %s: %.300s", in.files, got.schema, got.rows, err, schema, rows)
	}
}

func (in ingest) isRefused(t *testing.T, code messages.Code, mentions ...string) {
	t.Helper()
	_, err := in.run(t)
	checkRefusal(t, err, code, mentions...)
}

func checkRefusal(t *testing.T, err error, code messages.Code, mentions ...string) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Errorf("got %v, want %s with %q", err, code, mentions)
		return
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("%v\ndoes not mention %s", err, mention)
		}
	}
}

func TestColumnsAndTypesComeFromAllFiles(t *testing.T) {
	files := []string{
		"a.csv", "id,x\n1,1\n",
		"b.tsv", "X\tid\tnote\n2.5\t2\thi\n",
		"c.jsonl", `{"id":3,"ok":true}`,
	}
	ingest{files: files, key: []string{"ID"}}.gives(t,
		"id BIGINT!; x DOUBLE; note TEXT; ok BOOLEAN",
		`{"id":1,"x":1,"note":null,"ok":null} {"id":2,"x":2.5,"note":"hi","ok":null} `+
			`{"id":3,"x":null,"note":null,"ok":true}`)
}

func TestAKeyNeedsAValueInEveryRow(t *testing.T) {
	key := []string{"id"}
	ingest{files: []string{"a.csv", "id,x\n1,1\n,2\n"}, key: key}.
		isRefused(t, messages.ErrInvalid, `a.csv, line 3, column "id"`, "NULL")
	ingest{files: []string{"a.jsonl", "{\"x\":1}\n{\"id\":1}"}, key: key}.
		isRefused(t, messages.ErrInvalid, `a.jsonl, line 1, column "id"`)
	ingest{files: []string{"a.csv", "x,y\n1,2\n"}, key: key}.
		isRefused(t, messages.ErrInvalid, `"id" is not among the columns`)
}

func TestALongIntegerKeyIsText(t *testing.T) {
	const id = "123456789012345678901234"
	ingest{files: []string{"a.csv", "id\n" + id}, key: []string{"id"}}.gives(t, "id TEXT!", `{"id":"`+id+`"}`)
}

func TestFormatsAreRecognisedWithoutAnExtension(t *testing.T) {
	for _, content := range []string{"a,b\n1,2", "a\tb\n1\t2", ` [ {"a":1,"b":2}]`, byteOrderMark + `{"a":1,"b":2}`} {
		ingest{files: []string{"data", content}}.gives(t, "a BIGINT; b BIGINT", `{"a":1,"b":2}`)
	}
	ingest{files: []string{"data", "[a],PAR1\n1,2"}}.gives(t, "[a] BIGINT; PAR1 BIGINT", `{"[a]":1,"PAR1":2}`)
	ingest{files: []string{"data", "PAR1,b\n1,2"}}.gives(t, "PAR1 BIGINT; b BIGINT", `{"PAR1":1,"b":2}`)
}

func TestFilesThatAreNotTextAreRefusedByName(t *testing.T) {
	for content, cause := range map[string]string{
		"\xff\xfe\x00\x00": "UTF-32",
		"\x00\x00\x00\x00": "NUL",
		"\x1f\x8b\x08\x00": "gzip",
		"PK\x03\x04":       "zip",
	} {
		ingest{files: []string{"a.csv", content}}.isRefused(t, messages.ErrInvalid, "a.csv", cause)
		ingest{files: []string{"a.json", content}}.isRefused(t, messages.ErrInvalid, "a.json", cause)
	}
}

func TestOpenReadsPathsAndPipesTwice(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(path, []byte("n\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := Open(t.Context(), []string{path, "-"}, strings.NewReader("n\n2\n"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	if got, err := inferAndReadAll(t, set, nil); err != nil || got.rows != `{"n":1} {"n":2}` {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = Open(t.Context(), []string{path + "x"}, nil, Options{})
	checkRefusal(t, err, messages.ErrNotFound, "a.csvx")
	_, err = Open(t.Context(), []string{filepath.Dir(path)}, nil, Options{})
	checkRefusal(t, err, messages.ErrInvalid, "directory")
}

func manyRows(n int) string {
	var text strings.Builder
	text.WriteString("id,price,day,at,note\n")
	for i := range n {
		fmt.Fprintf(&text, "%d,%d.25,2024-01-31,2024-01-31T01:02:03Z,\"a \"\"note\"\",\r\nnumber %d\"\r\n", i, i, i)
	}
	return text.String()
}

func TestALargeFileComesInChunksWithFewAllocations(t *testing.T) {
	const n = 150_000
	set, err := inMemory(Options{}, "a.csv", manyRows(n))
	if err != nil {
		t.Fatal(err)
	}
	schema := schemaOf(t, "id BIGINT; price DOUBLE; day DATE; at TIMESTAMPTZ; note TEXT")
	var chunks []*messages.Batch
	allocations := testing.AllocsPerRun(1, func() {
		if _, err := set.Infer(t.Context(), messages.Definition{Name: "r"}); err != nil {
			t.Fatal(err)
		}
		chunks = nil
		for rows, err := range set.Rows(t.Context(), schema) {
			if err != nil {
				t.Fatal(err)
			}
			chunks = append(chunks, rows.(*messages.Batch))
		}
	})
	if allocations > n/100 {
		t.Errorf("%v allocations for %d rows", allocations, n)
	}
	seen := 0
	for _, chunk := range chunks {
		if size := len(chunk.Bytes()); size > 2*chunkBytes {
			t.Errorf("a chunk has %d bytes", size)
		}
		for i := range chunk.Len() {
			if got, want := string(chunk.Cell(i, 4)), fmt.Sprint("a \"note\",\r\nnumber ", seen); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
			seen++
		}
	}
	if seen != n || len(chunks) < 2 {
		t.Errorf("got %d rows in %d chunks", seen, len(chunks))
	}
	for _, err := range set.Rows(t.Context(), schema) {
		if err != nil {
			t.Fatal(err)
		}
		break // a further yield would panic
	}
}

func TestCancellationEndsAPass(t *testing.T) {
	set, err := inMemory(Options{}, "a.csv", "a\n1\n")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := set.Infer(ctx, messages.Definition{Name: "r"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkInferAndLoadCSV(b *testing.B) {
	text := manyRows(200_000)
	set, err := inMemory(Options{}, "a.csv", text)
	if err != nil {
		b.Fatal(err)
	}
	schema := schemaOf(b, "id BIGINT; price DOUBLE; day DATE; at TIMESTAMPTZ; note TEXT")
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := set.Infer(b.Context(), messages.Definition{Name: "r"}); err != nil {
			b.Fatal(err)
		}
		for _, err := range set.Rows(b.Context(), schema) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}
