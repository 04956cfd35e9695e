//go:build cgo

package readers

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/statement"
)

// spillFactor times the memory limit is the most that SQL spills. Without a bound, one
// query could fill the disk that the store commits to.
const spillFactor = 16

// NewSQL returns SQL on DuckDB. It does nothing until its first statement.
func NewSQL(options Options) actors.SQL {
	options.Memory = messages.Limits{SQLMemory: options.Memory}.OrDefaults().SQLMemory
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &engine{options: options}
}

type engine struct {
	options Options
	turns   turns

	mu     sync.Mutex
	cache  *cache // with its DuckDB; nil until a query needs them
	closed bool
}

func (e *engine) Run(ctx context.Context, s actors.Statement) (actors.Result, error) {
	parsed, err := statement.Parse(s.Text)
	if err != nil {
		return actors.Result{}, err
	}
	var result actors.Result
	switch parsed := parsed.(type) {
	case statement.Query:
		result.Rows, err = e.query(ctx, s, parsed)
	case statement.Explain:
		result.Rows, err = e.explain(ctx, s, parsed)
	case statement.Live:
		err = errLiveQuery
	case statement.ExplainLive:
		result.Rows, err = e.explainLive(ctx, s, parsed.Live)
	case statement.ShowTables:
		result.Rows, err = showTables(s)
	case statement.Describe:
		result.Rows, err = describe(s, parsed.Name)
	case statement.DescribeQuery:
		result.Rows, err = e.describeQuery(ctx, s, parsed.Query)
	case statement.Insert:
		result.Receipt, err = e.insert(ctx, s, parsed)
	case statement.Revise:
		result.Receipt, err = e.revise(ctx, s, parsed)
	case statement.Define:
		err = e.define(ctx, s, parsed.Request)
	case statement.Alter:
		err = alter(ctx, s, parsed)
	}
	return result, restate(s, err)
}

var errSnapshotWrite = messages.ErrInvalid.Errorf("a snapshot only reads: run the statement on the store")

// start returns the cache, and starts DuckDB if it has not been. After a failure the
// next statement tries again.
func (e *engine) start() (*cache, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, messages.ErrClosed.Errorf("the store is closed")
	}
	if e.cache != nil {
		return e.cache, nil
	}
	if err := e.prepareSpillDir(); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot prepare the folder that SQL spills to: %w", err)
	}
	const most = 1 << 62 / spillFactor
	db, err := duck.Open(duck.Config{
		Memory: e.options.Memory, Spill: min(e.options.Memory, most) * spillFactor,
		SpillDir: e.makeSpillDir(), FileDir: e.options.SegmentDir,
	})
	if err != nil {
		return nil, err
	}
	e.cache = newCache(db, e.options.Memory/2, e.options.Logger)
	return e.cache, nil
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

func (e *engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	if e.cache != nil {
		e.cache.close()
		e.cache = nil
	}
	if err := os.RemoveAll(e.options.SpillDir); err != nil {
		return messages.ErrUnavailable.Errorf("cannot remove the folder that SQL spills to: %w", err)
	}
	return nil
}
