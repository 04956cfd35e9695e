//go:build cgo

package readers

import (
	"context"
	"os"
	"path/filepath"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/copies"
	"github.com/leatdb/leat/readers/internal/duck"
)

// spillFactor times the memory limit is the most that SQL spills. Without a bound, one
// query could fill the disk that the store commits to.
const spillFactor = 16

// database is a running DuckDB, and the copies of relations in it.
type database struct {
	*duck.DB
	copies *copies.Cache
}

// start returns the database, and starts it if that has not been done. After a failure the
// next statement tries again.
func (e *engine) start() (*database, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, messages.ErrClosed.Errorf("the store is closed")
	}
	if e.db != nil {
		return e.db, nil
	}
	db, err := e.openDuckDB()
	if err != nil {
		return nil, err
	}
	e.db = &database{DB: db}
	e.db.copies = copies.NewCache(e.options.Memory/2, e.db.exec, e.options.Logger)
	return e.db, nil
}

func (e *engine) openDuckDB() (*duck.DB, error) {
	if e.options.Simulated {
		return sharedDuckDB()
	}
	if err := e.prepareSpillDir(); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot prepare the folder that SQL spills to: %w", err)
	}
	const maxSpill = 1 << 62 // so that the product cannot overflow
	return duck.Open(duck.Config{
		Memory:   e.options.Memory,
		Spill:    min(e.options.Memory, maxSpill/spillFactor) * spillFactor,
		SpillDir: e.makeSpillDir(),
		FileDir:  e.options.SegmentDir,
	})
}

// stop frees all that the engine has in DuckDB.
func (db *database) stop(shared bool) {
	if shared {
		db.copies.EvictAll()
	}
	db.copies.Close()
	if !shared {
		db.Close()
	}
}

// running returns the database, or nil if it has not been started.
func (e *engine) running() *database {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.db
}

// exec runs a script of our own on any connection.
func (db *database) exec(script string) error {
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Release()
	return conn.Exec(context.Background(), script)
}

// prepareSpillDir removes what a crashed process left. It makes the path absolute, so
// that DuckDB expands nothing in it and a change of directory does not move it.
func (e *engine) prepareSpillDir() error {
	if e.options.SpillDir == "" {
		return nil
	}
	dir, err := filepath.Abs(e.options.SpillDir)
	if err != nil {
		return err
	}
	e.options.SpillDir = dir
	return os.RemoveAll(dir)
}

// makeSpillDir returns the folder that DuckDB may spill to, or "" if it cannot be made. Left to
// itself, DuckDB would make one that every user of the machine can read.
func (e *engine) makeSpillDir() string {
	if e.options.SpillDir == "" {
		return ""
	}
	if err := os.Mkdir(e.options.SpillDir, 0o700); err != nil {
		e.options.Logger.Warn("SQL cannot spill to disk, so its queries must fit in memory", "error", err)
		return ""
	}
	keepFilesPrivate(e.options.SpillDir)
	return e.options.SpillDir
}
