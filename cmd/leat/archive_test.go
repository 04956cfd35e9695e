//go:build cgo

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat/journal/archive/s3/s3test"
)

func TestAStoreOutlivesItsDirectoryOnS3(t *testing.T) {
	location, lost, next := s3test.Location(t), t.TempDir(), t.TempDir()
	run := func(dir string, status int, args ...string) string {
		t.Helper()
		var out bytes.Buffer
		a := &app{stdin: strings.NewReader(""), stdout: &out, stderr: &out}
		if got := a.run(append(args, "--dir", dir)); got != status {
			t.Fatalf("%v ended with %d, want %d:\n%s", args, got, status, &out)
		}
		return out.String()
	}
	run(lost, 0, "sql", "CREATE STREAM numbers (n BIGINT); INSERT INTO numbers FROM range(100000)")
	run(lost, 0, "archive", location)
	run(lost, 0, "seal")
	run(lost, 0, "sql", "ERASE FROM numbers WHERE n >= 1000; INSERT INTO numbers VALUES (500)")
	records, err := os.ReadFile(filepath.Join(lost, "leat.db"))
	if err != nil || bytes.Contains(records, []byte(os.Getenv("AWS_SECRET_ACCESS_KEY"))) {
		t.Errorf("the store has the secret key, or cannot be read: %v", err)
	}

	run(next, 0, "restore", location)
	if got := run(next, 0, "sql", "SELECT sum(n)::BIGINT AS n FROM numbers"); got != `{"n":500000}`+"\n" {
		t.Errorf("the restored store gives %s", got)
	}
	run(next, 0, "archive", location, "--take-over")
	if got := run(lost, 1, "archive", "--sync"); !strings.Contains(got, "fenced off") {
		t.Errorf("the former owner says %s", got)
	}
}
