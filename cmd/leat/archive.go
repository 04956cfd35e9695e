package main

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	_ "github.com/leatdb/leat/journal/archive/s3" // for s3:// locations
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// archiveFlags are those of leat archive.
type archiveFlags struct {
	window, cache       string
	sync, takeOver, off bool
}

func (a *app) archiveCommand() *cobra.Command {
	var f archiveFlags
	command := &cobra.Command{
		Use:   "archive [URL]",
		Short: "Keep a copy of the store in a bucket or a folder, or show how far that has got",
		Example: `  leat archive s3://bucket/prefix --window 30d
  leat archive file:///mnt/archives/shop
  leat archive --sync`,
		Args: arguments(0, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			setting, err := f.setting(args)
			if err != nil {
				return err
			}
			work := func(db *leat.DB) error { return a.archive(ctx, db, f, setting) }
			if setting.URL == "" {
				return a.withStore(ctx, work)
			}
			return a.withAnyStore(ctx, work)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&f.window, "window", "",
		"how far back a moment can be restored, as a `duration` such as 36h or 30d; 7d at first")
	flags.StringVar(&f.cache, "cache", "",
		"the `size` of the archived files that stay on this disk, such as 20GB; all at first")
	flags.BoolVar(&f.sync, "sync", false, "first wait until all is shipped, and a restored store has copied all")
	flags.BoolVar(&f.takeOver, "take-over", false, "take the archive from another copy of this store")
	flags.BoolVar(&f.off, "off", false, "stop shipping, and leave the archive as it is")
	return command
}

func (f archiveFlags) setting(args []string) (setting leat.Archive, err error) {
	if f.off && (len(args) > 0 || f != archiveFlags{off: true}) {
		return setting, usagef("--off takes no URL, and no other flag of archive")
	}
	if len(args) > 0 {
		if setting.URL = args[0]; setting.URL == "" {
			return setting, usagef("the URL is empty")
		}
	}
	ok := true
	if f.cache == "all" {
		setting.Cache = messages.NoCacheLimit
	} else if f.cache != "" {
		setting.Cache, ok = parseSize(f.cache)
	}
	if !ok {
		return setting, usagef("--cache is a whole number with a unit, such as 20GB or 512MiB, or all")
	}
	if f.window != "" {
		setting.Window, err = parseWindow(f.window)
	}
	return setting, err
}

// parseSize wants a unit, since 20 is far more likely a slip than twenty bytes.
func parseSize(text string) (int64, bool) {
	size, ok := statement.ParseSize(text)
	return size, ok && strings.ContainsFunc(text, unicode.IsLetter)
}

func parseWindow(text string) (time.Duration, error) {
	count, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(count, 10, 16); err == nil && inDays {
		text = strconv.FormatUint(24*days, 10) + "h"
	}
	window, err := time.ParseDuration(text)
	if err != nil || window <= 0 {
		return 0, usagef("--window is a duration above 0, such as 90m, 36h or 30d")
	}
	return window, nil
}

// withAnyStore runs work on the store, which is made if it is not there.
func (a *app) withAnyStore(ctx context.Context, work func(*leat.DB) error) (err error) {
	db, err := a.openIfThere(ctx)
	if err != nil {
		return err
	}
	if db == nil {
		return a.withNewStore(ctx, work)
	}
	defer closeStore(db, &err)
	return work(db)
}

func (a *app) archive(ctx context.Context, db *leat.DB, f archiveFlags, setting leat.Archive) (err error) {
	if a.scoped { // its status has no archive, which would read as off
		return messages.ErrUnauthorized.Errorf("a scoped token is told nothing of the archive")
	}
	changes := f.takeOver || setting != leat.Archive{}
	switch {
	case f.off:
		err = db.StopArchive(ctx)
	case f.takeOver:
		err = db.TakeOverArchive(ctx, setting)
	case changes:
		err = db.SetArchive(ctx, setting)
	}
	if err != nil {
		return err
	}
	if f.sync || changes {
		err = a.timed("shipping", func() error { return db.SyncArchive(ctx) })
	}
	if err != nil && changes && !errors.Is(err, leat.ErrConflict) {
		return messages.ErrOutcomeUnknown.Errorf("the store has the archive, but has not shipped all to it (%v): "+
			"it goes on whenever it is open, and `leat archive --sync` waits for that", err)
	}
	if err != nil {
		return err
	}
	status, err := db.Status(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(output.Archive(a.stdout, a.format, status.Archive), fencedError(status.Archive))
}

func fencedError(status *messages.ArchiveStatus) error {
	if status != nil && status.State == messages.ArchiveFenced {
		return errProblems
	}
	return nil
}

// tellWindowRestarted says what an erasure has cost, if the store has an archive.
func (c *interpreter) tellWindowRestarted(ctx context.Context) {
	status, _ := c.db.Status(ctx) // without it, the erasure stands all the same
	if status.Archive != nil && status.Archive.URL != "" {
		c.tell("-- the archive's window restarts here: no earlier moment can be restored")
	}
}
