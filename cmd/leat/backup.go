package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/readers/selector"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup DEST",
		Short:   "Copy the store to a new directory, or bring an earlier backup up to date",
		Example: "  leat backup backups/monday --dir data",
		Args:    arguments(1, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			if err := bucket.CheckPath(args[0]); err != nil {
				return err
			}
			reached := false
			err := a.withStore(ctx, func(db *leat.DB) error {
				reached = true
				return a.backup(ctx, db, args[0])
			})
			if !reached && errors.Is(err, leat.ErrLocked) {
				return amend(err, "; to back it up while it is open, have that program call db.Backup, "+
					"or give web.ServeDirectory() to its web handler")
			}
			return err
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
		return amend(err, "; run backup with --dir on the server's machine, which works with leat serve, "+
			"and with a program that gives web.ServeDirectory() to its web handler")
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	var at, before, copied string
	command := &cobra.Command{
		Use:   "restore SRC",
		Short: "Make the store from a backup or an archive, in a directory that is absent or empty",
		Example: `  leat restore backups/monday --dir data
  leat restore s3://bucket/prefix --at 2026-01-02T03:04:05Z --dir data`,
		Args: arguments(1, 1),
	}
	command.RunE = a.runE(func(ctx context.Context, args []string) error {
		options, err := restoreOptions(command.Flags().Changed, at, before)
		if err != nil {
			return err
		}
		const advice = "restore to a new directory with --dir, and then serve that"
		if err := a.needDirectory("restore", advice); err != nil {
			return err
		}
		if command.Flags().Changed("copy") {
			limit, err := parseCopy(copied)
			if err != nil {
				return err
			}
			options = append(options, leat.CopyUpTo(limit))
		}
		return a.restore(ctx, args[0], options)
	})
	flags := command.Flags()
	flags.StringVar(&at, "at", "", "from an archive, every commit up to this `time`, and nothing later")
	flags.StringVar(&before, "before", "", "the same, without the commit at this `time`")
	flags.StringVar(&copied, "copy", "32MiB",
		"copy an archive's files now if they take at most this `size`; all and none are sizes too")
	return command
}

func (a *app) restore(ctx context.Context, source string, options []leat.RestoreOption) error {
	var remarks []string
	options = append(options, leat.OnUncopied(func(bytes int64, until time.Time) {
		remarks = []string{
			fmt.Sprintf("%d bytes are still only in the archive, which may delete them from %s, or after an erasure",
				bytes, until.UTC().Format(time.RFC3339)),
			"the store copies them while it is open: to keep it, run `leat archive --sync` on it now",
		}
	}))
	restore := func() error { return leat.Restore(ctx, source, a.dir, options...) }
	if !bucket.IsLocation(source) {
		return a.copying(source, a.dir, restore)
	}
	if err := a.timed("restoring", restore); err != nil {
		return err
	}
	a.remark(remarks)
	return nil
}

func parseCopy(text string) (int64, error) {
	switch text {
	case "all":
		return math.MaxInt64, nil
	case "none":
		return 0, nil
	}
	if size, ok := parseSize(text); ok {
		return size, nil
	}
	return 0, usagef("--copy is a whole number with a unit, such as 20GB or 512MiB, or all, or none")
}

func restoreOptions(given func(flag string) bool, at, before string) ([]leat.RestoreOption, error) {
	switch {
	case given("at") && given("before"):
		return nil, usagef("give --at or --before, and not both")
	case given("at"):
		t, err := selector.Time(at)
		return []leat.RestoreOption{leat.AsOf(t)}, err
	case given("before"):
		t, err := selector.Time(before)
		return []leat.RestoreOption{leat.AsOf(t.Add(-time.Microsecond))}, err
	}
	return nil, nil
}

func (a *app) repairCommand() *cobra.Command {
	var backup string
	command := &cobra.Command{
		Use:     "repair --from BACKUP",
		Short:   "Put damaged or missing files back from a backup or an archive",
		Example: "  leat repair --from backups/monday --dir data",
		Args:    arguments(0, 0),
		RunE: a.runE(func(ctx context.Context, _ []string) error {
			if backup == "" {
				return usagef("name the backup with --from")
			}
			if err := a.needDirectory("repair", "stop the server first"); err != nil {
				return err
			}
			var repairs leat.Repairs
			err := a.timed("repairing", func() (err error) {
				repairs, err = leat.Repair(ctx, backup, a.dir)
				return err
			})
			if err != nil && len(repairs.Mended)+len(repairs.Lacking) == 0 {
				return err
			}
			return cmp.Or(err, output.Repairs(a.stdout, a.format, repairs.Mended, repairs.Lacking))
		}),
	}
	command.Flags().StringVar(&backup, "from", "", "the backup's `directory`, or an archive's URL")
	return command
}
