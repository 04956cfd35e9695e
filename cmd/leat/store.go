package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/term"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// withStore runs work on the store, which must exist.
func (a *app) withStore(ctx context.Context, work func(*leat.DB) error) (err error) {
	db, err := a.reach(ctx, leat.MustExist())
	if a.isAbsent(err) {
		return amend(err, ": name one with --dir, or make one with CREATE STREAM or ingest --create")
	}
	if err != nil {
		return err
	}
	defer closeStore(db, &err)
	return work(db)
}

// open opens the store in the directory, which reports trouble on standard error unless an option says otherwise.
func (a *app) open(ctx context.Context, options ...leat.Option) (*leat.DB, error) {
	logger := slog.New(untold{slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn})})
	return leat.Open(ctx, a.dir, append([]leat.Option{leat.WithLogger(logger)}, options...)...)
}

// untold leaves out the problems that a command's own error reports, if they concern it at all.
type untold struct{ slog.Handler }

func (u untold) Handle(ctx context.Context, record slog.Record) error {
	told := []messages.ProblemKind{messages.ProblemStalled, messages.ProblemDamaged, messages.ProblemDiskFull}
	for attr := range record.Attrs {
		if attr.Key == "problem" && slices.Contains(told, messages.ProblemKind(attr.Value.String())) {
			return nil
		}
	}
	return u.Handler.Handle(ctx, record)
}

// openIfThere opens the store, or returns nil if there is none.
func (a *app) openIfThere(ctx context.Context) (*leat.DB, error) {
	db, err := a.reach(ctx, leat.MustExist())
	if a.isAbsent(err) {
		return nil, nil
	}
	return db, err
}

// isAbsent reports whether reaching the store failed because its directory has none.
func (a *app) isAbsent(err error) bool { return a.url == "" && errors.Is(err, messages.ErrNotFound) }

// withNewStore makes the store and runs work on it. If that fails and has created
// nothing, the store is removed, with the directories that were made for it.
func (a *app) withNewStore(ctx context.Context, work func(*leat.DB) error, options ...leat.Option) (err error) {
	var made []string
	for path := filepath.Join(a.dir, disk.FolderName); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
			break
		}
		made = append(made, path)
	}
	defer func() {
		for i := 0; err != nil && i < len(made); i++ {
			_ = os.Remove(made[i]) // only if it is empty
		}
	}()
	db, err := a.open(ctx, options...)
	if err != nil {
		return err
	}
	defer closeStore(db, &err)
	err = work(db)
	if err == nil || errors.Is(err, messages.ErrOutcomeUnknown) {
		return err
	}
	relations, listErr := db.Relations(context.WithoutCancel(ctx))
	if listErr == nil && len(relations) == 0 {
		_ = disk.Remove(a.dir) // at worst an empty store stays
	}
	return err
}

// closeStore closes a store, if there is one, and sets *failure unless it is set already.
func closeStore(db *leat.DB, failure *error) {
	if db == nil {
		return
	}
	if err := db.Close(); *failure == nil {
		*failure = err
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
