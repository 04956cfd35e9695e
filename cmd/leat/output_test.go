//go:build unix

package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/server"
)

func createFile(t *testing.T, mode os.FileMode) *os.File {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	if err := f.Chmod(mode); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestATokenIsNotPrintedToALogThatOthersMayRead(t *testing.T) {
	for mode, shown := range map[os.FileMode]bool{0o600: true, 0o640: false, 0o644: false} {
		log := createFile(t, mode)
		a, token := &app{stdout: log, stderr: log}, &ownToken{text: "secret", path: "leat.token", saved: true}
		err := a.announce(server.Addresses{URL: "http://localhost", Console: "http://localhost/"}, token)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(log.Name())
		if strings.Contains(string(text), "secret") != shown || !strings.Contains(string(text), "leat.token") {
			t.Errorf("a log with the mode %v has %q", mode, text)
		}
	}
}

var errSync = errors.New("the disk failed")

// unsyncable is a file on a disk that takes writes and then fails.
type unsyncable struct{ *os.File }

func (unsyncable) Sync() error { return errSync }

func TestOutputToAFileCountsOnlyOnceItIsSynced(t *testing.T) {
	ctx := t.Context()
	db, err := leat.Open(ctx, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	type row struct{ N int64 }
	stream, err := leat.Declare[row](ctx, db, "s")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stream.Append(ctx, []row{{7}}); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	a := &app{stdout: unsyncable{createFile(t, 0o600)}, stderr: io.Discard, format: output.JSONLines}
	if err := a.export(ctx, db, "s", "-", output.JSONLines); !errors.Is(err, errSync) {
		t.Errorf("export gave %v", err)
	}
	named := tailFlags{name: "reader", from: 1, noFollow: true, given: func(flag string) bool { return flag == "from" }}
	if err := a.tail(ctx, db, "s", nil, named); !errors.Is(err, errSync) {
		t.Errorf("tail gave %v", err)
	}
	a.stdout = &printed
	if err := a.tail(ctx, db, "s", nil, named); err != nil || !strings.Contains(printed.String(), `"op":"insert"`) {
		t.Errorf("the next tail gave %v, and printed %s", err, &printed)
	}
}
