package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup DEST",
		Short:   "Copy the store to a directory that is absent or empty",
		Example: "  leat backup backups/monday --dir data",
		Args:    arguments(1, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			return a.withStore(ctx, func(db *leat.DB) error { return a.backup(ctx, db, args[0]) })
		}),
	}
}

func (a *app) backup(ctx context.Context, db *leat.DB, path string) (err error) {
	if a.throughDirectory && path != "" { // the server has a working directory of its own
		if path, err = filepath.Abs(path); err != nil {
			return err
		}
	}
	backup := func() error {
		_, err := db.Backup(ctx, path)
		return err
	}
	if a.url != "" { // neither directory is on this machine
		err = a.timed("copying", backup)
	} else {
		err = a.copying(a.dir, path, backup)
	}
	if errors.Is(err, leat.ErrUnauthorized) {
		return amend(err, "; run backup with --dir on the server's machine, which works while it serves")
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "restore SRC",
		Short:   "Make the store from a backup, in a directory that is absent or empty",
		Example: "  leat restore backups/monday --dir data",
		Args:    arguments(1, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			const advice = "restore to a new directory with --dir, and then serve that"
			if err := a.needDirectory("restore", advice); err != nil {
				return err
			}
			return a.copying(args[0], a.dir, func() error { return leat.Restore(ctx, args[0], a.dir) })
		}),
	}
}
