//go:build cgo && unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStoreThatDoesNotOpenNamesSalvageWhichKeepsItsSegments(t *testing.T) {
	dir, dest := t.TempDir(), t.TempDir()
	expect := func(o outcome, status int, words string) {
		t.Helper()
		if o.status != status || !strings.Contains(o.stdout+o.stderr, words) {
			t.Fatalf("got %+v, and not status %d with %q", o, status, words)
		}
	}
	expect(runIn(dir, "", "sql", "CREATE STREAM logs (line TEXT); INSERT INTO logs VALUES ('kept')"), 0, "")
	expect(runIn(dir, "", "seal", "logs"), 0, "")
	if err := os.WriteFile(filepath.Join(dir, "leat.db"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect(runIn(dir, "", "ls"), exitFailure, "leat salvage DEST")
	expect(runIn(dir, "", "salvage", dest), 0, `"status":"damaged"`)
	expect(runIn(dest, "", "sql", "SELECT line FROM logs"), 0, "kept")
}
