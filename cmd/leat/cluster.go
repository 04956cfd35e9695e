package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
)

func (a *app) clusterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Make a cluster's certificates, and see and change its nodes",
		Example: `  leat cluster certs certs
  leat serve --dir a --peer-listen host1:7422 --peer-certs certs
  leat cluster status --dir a`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return usagef("cluster needs certs, status, remove, step-down or recover")
		},
	}
	command.AddCommand(
		a.certsCommand(), a.clusterStatusCommand(), a.removeNodeCommand(), a.stepDownCommand(), a.recoverCommand(),
	)
	return command
}

func (a *app) certsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "certs DIR",
		Short:   "Make the certificates that nodes show each other, and their token",
		Example: "  leat cluster certs certs",
		Args:    arguments(1, 1),
		RunE: a.runE(func(_ context.Context, args []string) error {
			if args[0] == "" {
				return usagef("the folder's name is empty")
			}
			made, err := leat.MakeClusterCerts(args[0])
			if err != nil {
				return err
			}
			token, err := loadOwnToken(args[0])
			if err != nil {
				return err
			}
			if !token.saved {
				if err := token.save(); err != nil {
					return err
				}
				made = append(made, tokenFileName)
			}
			for _, name := range made {
				fmt.Fprintln(a.stdout, output.Escape(filepath.Join(args[0], name)))
			}
			a.tell("give each node a copy, as --peer-certs, and keep it secret: its keys open the whole store")
			return nil
		}),
	}
}

func (a *app) clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show each node's role and lag, as one node sees them",
		Example: "  leat cluster status --url https://host1:7420",
		Args:    arguments(0, 0),
		RunE: a.runE(func(ctx context.Context, _ []string) error {
			a.stale = true // or a node with no majority could not say so
			return a.withStore(ctx, func(db *leat.DB) error {
				status, err := db.Status(ctx)
				switch {
				case err != nil:
					return err
				case a.scoped:
					return messages.ErrUnauthorized.Errorf("a scoped token is not shown the cluster")
				case status.Cluster == nil:
					return messages.ErrUnsupported.Errorf("this store is not running as a node of a cluster: " +
						"name a running node with --dir or --url, or start one with leat serve --peer-listen")
				case status.Cluster.Leader == "":
					a.tell("this node knows of no leader, so what it says of the others may be out of date")
				}
				return output.Nodes(a.stdout, a.format, status.Cluster.Nodes...)
			})
		}),
	}
}

func (a *app) removeNodeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NODE",
		Short:   "Take a node out of the cluster for good, by its peer address or its id",
		Example: "  leat cluster remove host3:7422",
		Args:    arguments(1, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			return a.withStore(ctx, func(db *leat.DB) error { return db.RemoveNode(ctx, args[0]) })
		}),
	}
}

func (a *app) stepDownCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "step-down",
		Short:   "Have the leader hand over, and show the new one",
		Example: "  leat cluster step-down",
		Args:    arguments(0, 0),
		RunE: a.runE(func(ctx context.Context, _ []string) error {
			return a.withStore(ctx, func(db *leat.DB) error {
				leader, err := db.StepDown(ctx)
				if err != nil {
					return err
				}
				return output.Nodes(a.stdout, a.format, leader)
			})
		}),
	}
}
