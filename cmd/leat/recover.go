package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
)

const recoverWarning = "recover is for when a majority of the nodes is lost for good. It makes this node a new " +
	"cluster, and each other node must then join with an empty directory. Commits that had not reached this node " +
	"are lost, even acknowledged ones, so choose the survivor that is furthest on."

func (a *app) recoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "recover",
		Short:   "Make a stopped node a new cluster, after a majority is lost for good",
		Example: "  leat cluster recover --dir a --accept-loss",
		Args:    arguments(0, 0),
	}
	accepted := command.Flags().Bool("accept-loss", false, "give up the commits that had not reached this node")
	command.RunE = a.runE(func(ctx context.Context, _ []string) error {
		if !*accepted {
			return usagef("%s To go on, add --accept-loss", recoverWarning)
		}
		if err := a.needDirectory("recover", "stop the node first"); err != nil {
			return err
		}
		done, err := leat.RecoverCluster(ctx, a.dir)
		if err != nil {
			return err
		}
		a.tell("start the node again at " + done.Address + ", then the others with --join and empty directories")
		return output.Recovered(a.stdout, a.format, done.Address, done.Moment, done.Fenced)
	})
	return command
}
