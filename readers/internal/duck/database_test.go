//go:build cgo

package duck

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat/messages"
)

func connect(t *testing.T, config Config) (*DB, *Conn) {
	t.Helper()
	config.Memory = 256 << 20
	db, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := db.Connect()
	if err != nil {
		t.Fatal(err)
	}
	return db, conn
}

func TestACancelledCallerLeavesACallThatCannotBeInterrupted(t *testing.T) {
	db, conn := connect(t, Config{})
	ctx, cancel := context.WithCancel(t.Context())
	finish := make(chan struct{})
	err := conn.guardOrAbandon(ctx, func() error {
		cancel()
		<-finish
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	if err := conn.Exec(t.Context(), "SELECT 1"); !errors.Is(err, messages.ErrUnavailable) {
		t.Errorf("a busy connection took a statement: %v", err)
	}
	var cleaned atomic.Bool
	conn.whenIdle(func() { cleaned.Store(true) })
	conn.Release()
	if cleaned.Load() {
		t.Error("the cleanup ran during the call")
	}
	close(finish)
	db.Close()
	if !cleaned.Load() {
		t.Error("Close did not wait for the call")
	}
}

func TestNothingIsKeptOfTheFilesThatWereRead(t *testing.T) {
	dir := t.TempDir()
	db, conn := connect(t, Config{FileDir: dir})
	defer db.Close()
	defer conn.Release()
	for i := range 3 {
		path := filepath.Join(dir, fmt.Sprint(i, ".parquet"))
		script := "COPY (FROM range(10)) TO " + quoteText(path) + "; FROM " + ReadParquet([]string{path})
		if err := conn.Exec(t.Context(), script); err != nil {
			t.Fatal(err)
		}
	}
	rows, err := conn.Query(t.Context(), "FROM duckdb_memory() WHERE tag LIKE '%CACHE' AND memory_usage_bytes > 0", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	page, err := rows.Next()
	if err != nil {
		t.Fatal(err)
	}
	if page != nil {
		t.Errorf("DuckDB has cached something: %v", page.Row(0))
	}
}
