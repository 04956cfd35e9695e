package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/peterh/liner"

	"github.com/leatdb/leat/messages"
)

func relation(name string, columns ...string) (r messages.Relation) {
	r.Name = name
	for _, column := range columns {
		r.Columns = append(r.Columns, messages.Column{Name: column})
	}
	return r
}

func TestTabOffersWhatFitsThere(t *testing.T) {
	relations := []messages.Relation{
		relation("logs", "session_id", "body"),
		relation("My Orders", "order", "bonus"),
		relation("l\x1b[2J", "n"),
	}
	for line, want := range map[string]string{
		"sel|":                                 "select",
		"SHOW TAB|":                            "TABLE,TABLES",
		"FROM |":                               `"My Orders",logs`,
		"FROM l|":                              "logs",
		`DESCRIBE "my |`:                       `"My Orders"`,
		"SELECT bod|":                          "body",
		"SELECT bon| FROM logs":                "bon ",
		"FROM logs l\nWHERE l.|":               "body,session_id",
		`FROM logs, "My Orders" o ON logs.bo|`: "body",
		`FROM "My Orders" o WHERE o.or|`:       `"order"`,
		"FROM logs WHERE _leat_s|":             "_leat_seq",
		// A pasted tab changes no word.
		"|":                    " ",
		"SELECT * FROM\n|":     " ",
		"SELECT 1 AS bod|":     "bod ",
		"SELECT|":              "SELECT ",
		"SELECT a,\n|":         " ",
		"CREATE STREAM s (id|": "id ",
		"SELECT 'bod|":         " ",
	} {
		before, after, _ := strings.Cut(line, "|")
		if _, choices := complete(before, after, relations); strings.Join(choices, ",") != want {
			t.Errorf("%q offers %q, want %s", line, choices, want)
		}
	}
}

func TestAStatementGoesOnUntilItsSemicolon(t *testing.T) {
	var notes strings.Builder
	s := NewPlain(&notes, strings.NewReader("-- a note\n\\d\nSELECT ';\nexit\n';\nDROP STREAM s\n"))
	if text, err := s.Read(t.Context(), false); err != nil || text != "SELECT ';\nexit\n';\n" {
		t.Errorf("it read %q, %v", text, err)
	}
	if text, err := s.Read(t.Context(), false); !errors.Is(err, io.EOF) {
		t.Errorf("it read %q, %v", text, err)
	}
	if !strings.Contains(notes.String(), "SHOW TABLES") || !strings.Contains(notes.String(), "was not run") {
		t.Errorf("the notes are %q", notes.String())
	}
}

func TestHistoryKeepsTheNewestEntriesThatAreSafeToShow(t *testing.T) {
	h := history(filepath.Join(t.TempDir(), "new", "history"))
	var entries []string
	for i := range 2 * liner.HistoryLimit {
		entries = append(entries, fmt.Sprintf("SELECT %d;", i))
	}
	h.add(strings.Join(entries, "\n"))
	h.add("SELECT '\x1b[2J';")
	want := entries[liner.HistoryLimit:]
	if got := h.load(); !slices.Equal(got, want) {
		t.Errorf("it loaded %d entries, the last %q", len(got), got[len(got)-1])
	}
	if text, err := os.ReadFile(string(h)); err != nil || strings.Count(string(text), "\n") != len(want) {
		t.Errorf("the file was not cut down: %v", err)
	}
}
