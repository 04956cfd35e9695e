package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
)

func (a *app) salvageCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "salvage DEST",
		Short:   "Build a new store from all that is whole of a damaged one, and list what was lost",
		Example: "  leat salvage saved --dir data",
		Args:    arguments(1, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			if err := a.needDirectory("salvage", "stop the server first"); err != nil {
				return err
			}
			var report leat.Report
			err := a.timed("salvaging", func() (err error) {
				report, err = leat.Salvage(ctx, a.dir, args[0])
				return err
			})
			if err != nil {
				return err
			}
			for _, file := range report.SetAside {
				a.tell(fmt.Sprintf("leat: %s was not used: the store does not list it", file))
			}
			if len(report.Damage) > 0 {
				a.tell(`leat: the new store is whole, but all that is "damaged" is lost or in doubt: keep the original`)
			}
			return output.Report(a.stdout, a.format, report)
		}),
	}
}
