package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/progress"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify [URL]",
		Short:   "Check the whole store or an archive, and list any damage",
		Example: "  leat verify --dir data\n  leat verify s3://bucket/prefix",
		Args:    arguments(0, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			place, err := a.placeToVerify(args)
			if err != nil {
				return err
			}
			report, err := a.verify(ctx, place)
			if err != nil && !errors.Is(err, leat.ErrCorrupt) {
				return err
			}
			if n := len(report.SetAside); n > 0 {
				const format = "%d files that the store does not list are in the folder %s"
				a.remark([]string{fmt.Sprintf(format, n, disk.SetAsideName)})
			}
			// Damage comes first, so that a closed pipe cannot turn it into success.
			return cmp.Or(err, output.Report(a.stdout, a.format, report))
		}),
	}
}

func (a *app) placeToVerify(args []string) (string, error) {
	switch {
	case len(args) == 0 && bucket.IsLocation(a.url):
		return a.url, nil
	case len(args) == 0:
		return a.dir, a.needDirectory("verify", "stop the server, or make a backup and verify that")
	case !bucket.IsLocation(args[0]):
		return "", usagef("verify takes an archive's URL, such as s3://bucket/prefix: name a store with --dir")
	}
	return args[0], nil
}

// verify returns at once on Ctrl-C, even during the check of a large file. The check writes nothing,
// so it is safe to leave it running.
func (a *app) verify(ctx context.Context, place string) (messages.Report, error) {
	meter := progress.New(a.stderr)
	defer meter.Close()
	meter.Step("verifying", progress.Time, 0)
	var report messages.Report
	ended := make(chan error, 1)
	go func() {
		var err error
		report, err = leat.Verify(ctx, place)
		ended <- err
	}()
	select {
	case err := <-ended:
		return report, err
	case <-ctx.Done():
		return messages.Report{}, ctx.Err()
	}
}
