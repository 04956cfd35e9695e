package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
)

// errProblems ends a command that has printed what is wrong with the store.
var errProblems = errors.New("the store has problems")

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show problems and lag, and exit with 3 if anything is wrong",
		Example: "  leat status --dir data",
		Args:    arguments(0, 0),
		RunE: a.runE(func(ctx context.Context, _ []string) error {
			a.stale = true // or a node with no majority could not say so
			return a.withStore(ctx, func(db *leat.DB) error {
				status, err := db.Status(ctx)
				if err != nil {
					return err
				}
				err = output.Status(a.stdout, a.format, status)
				if len(status.Problems) > 0 && (err == nil || closedPipe(err)) {
					return errProblems
				}
				return err
			})
		}),
	}
}
