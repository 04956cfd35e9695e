package files

import (
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
)

// long returns a text that is large enough to be guessed at. Each @ in its rows is a long value.
func long(head, row, last string) string {
	row = strings.ReplaceAll(row, "@", strings.Repeat("x", 4000))
	return head + strings.Repeat(row, 5*startBytes/len(row)) + strings.ReplaceAll(last, "@", "x")
}

// unshrunk returns a gzip file that is no smaller than its text.
func unshrunk(text string) string {
	var content strings.Builder
	w, _ := gzip.NewWriterLevel(&content, gzip.NoCompression) // the level is valid, and a builder does not fail
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return content.String()
}

func TestAFailureToStoreOnARightGuessIsReturnedWithoutAnotherTry(t *testing.T) {
	for _, readsAll := range []bool{false, true} {
		set, err := inMemory(Options{}, "a.csv", long("v,pad\n", "1,@\n", ""))
		if err != nil {
			t.Fatal(err)
		}
		stores, failure := 0, errors.New("the disk is full")
		err = set.InferAndStore(t.Context(), messages.Definition{Name: "r"}, func(messages.Definition) error {
			stores++
			for _, err := range set.Rows(t.Context(), schemaOf(t, "v BIGINT; pad TEXT")) {
				if err != nil {
					t.Error(err)
				}
				if !readsAll {
					break
				}
			}
			return failure
		})
		if !errors.Is(err, failure) || stores != 1 {
			t.Errorf("got %v in %d tries", err, stores)
		}
	}
}

func TestStoringOnAGuessGivesWhatReadingEverythingFirstGives(t *testing.T) {
	csv := func(value, last string) string { return long("v,pad\n", value+",@\n", last+",@\n") }
	one := func(value, last string) []string { return []string{"a.csv", csv(value, last)} }
	json := func(last string) []string { return []string{"a.jsonl", long("", `{"v":1,"pad":"@"}`+"\n", last)} }
	rejecting := Options{Reject: func(Rejected) error { return nil }}
	const beside = "v,w,pad\n"
	for name, c := range map[string]struct {
		ingest
		stores int // how often the rows are offered
	}{
		"no surprise":               {ingest{files: one("1", "2")}, 1},
		"a remark on all rows":      {ingest{files: []string{"a.csv", long("v,pad\n", "1,@\n,\n", "")}}, 1},
		"a count of texts":          {ingest{files: []string{"a.csv", long("v,pad\nn/a,x\n", "1,@\n", "?,@\n")}}, 1},
		"a code":                    {ingest{files: one("1", "007")}, 2},
		"a first fraction":          {ingest{files: one("1", "1.5")}, 2},
		"a whole fraction":          {ingest{files: one("1", "1.0")}, 2},
		"a first value":             {ingest{files: one("", "1")}, 2},
		"an empty text":             {ingest{files: one("1", `""`)}, 2},
		"a decimal comma":           {ingest{files: one("1.234", `"1.234,5"`)}, 2},
		"the day first":             {ingest{files: one("01/02/2024", "13/02/2024")}, 2},
		"the month first":           {ingest{files: one("01.02.2024", "02.13.2024")}, 2},
		"dates that never tell":     {ingest{files: one("01/02/2024", "01/03/2024")}, 1},
		"a short row":               {ingest{files: one("1", "1,x\n2\n3")}, 1},
		"a missing key":             {ingest{files: one("1", ""), key: []string{"v"}}, 1},
		"JSON with no surprise":     {ingest{files: json(`{"v":2}`)}, 1},
		"a late column":             {ingest{files: json(`{"w":2}`)}, 2},
		"a late column of NULL":     {ingest{files: json(`{"w":null}`)}, 2},
		"a late key":                {ingest{files: json(`{"w":2}`), key: []string{"w"}}, 0},
		"a JSON array":              {ingest{files: []string{"a.json", long("[", `{"v":"@"},`+"\n", "{}]")}}, 1},
		"two files alike":           {ingest{files: append(one("1", "2"), "b.csv", csv("3", "4"))}, 1},
		"a code in the first file":  {ingest{files: append(one("1", "007"), "b.csv", csv("3", "4"))}, 2},
		"a code in the second file": {ingest{files: append(one("1", "2"), "b.csv", csv("3", "007"))}, 2},
		"another column tells": {ingest{files: []string{"a.csv",
			long(beside, "01.02.2024,2024-01-01,@\n", "01.02.2024,02/13/2024,@\n")}}, 2},
		"a late word":          {ingest{files: one("1", "n/a")}, 2},
		"a late exponent":      {ingest{files: one("1.5", "1e5")}, 2},
		"digits past a double": {ingest{files: one("1.5", "9007199254740993")}, 2},
		"a late nanosecond":    {ingest{files: one("2024-01-02 03:04", "2024-01-02 03:04:05.000000001")}, 2},
		"a late zone":          {ingest{files: one("2024-01-02 03:04", "2024-01-02 03:04Z")}, 2},
		"a late midnight":      {ingest{files: one("2024-01-02 03:04", "2024-01-03")}, 1},
		"a late short boolean": {ingest{files: one("true", "t")}, 2},
		"a compressed file":    {ingest{files: []string{"a.csv.gz", unshrunk(csv("1", "007"))}}, 2},
		"rejected rows":        {ingest{files: one("1", "007"), options: rejecting}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var stored string
			stores := 0
			relation := messages.Definition{Name: "r", Identity: c.key}
			store := func(s *Set, d messages.Definition) error {
				stores++
				schema, err := messages.NewSchema(d.Columns...)
				if err != nil {
					return err
				}
				sum := crc32.NewIEEE()
				for rows, err := range s.Rows(t.Context(), schema) {
					if err != nil {
						return err
					}
					sum.Write(rows.(*messages.Batch).Bytes())
				}
				stored += fmt.Sprintf("[%s: %x]", spell(schema), sum.Sum32())
				return nil
			}
			outcome := func(run func(*Set) error) string {
				stored, stores = "", 0
				set, err := inMemory(c.options, c.files...)
				if err != nil {
					t.Fatal(err)
				}
				if err := run(set); err != nil {
					return stored + err.Error()
				}
				return fmt.Sprint(stored, set.Remarks())
			}
			want := outcome(func(s *Set) error {
				definition, err := s.Infer(t.Context(), relation)
				if err != nil {
					return err
				}
				return store(s, definition)
			})
			got := outcome(func(s *Set) error {
				return s.InferAndStore(t.Context(), relation, func(d messages.Definition) error { return store(s, d) })
			})
			if got != want || stores != c.stores {
				t.Errorf("got %s in %d tries\nwant %s in %d", got, stores, want, c.stores)
			}
		})
	}
}
