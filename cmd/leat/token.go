package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/readers/selector"
)

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke tokens that reach only some relations and keys",
		Example: `  leat token create ann --read orders --key ann --expires 24h
  leat token list
  leat token revoke ann`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error { return usagef("token needs create, list or revoke") },
	}
	command.AddCommand(a.createTokenCommand(), a.listTokensCommand(), a.revokeTokenCommand())
	return command
}

func (a *app) createTokenCommand() *cobra.Command {
	var scope leat.Scope
	var keys []string
	var lifetime time.Duration
	command := &cobra.Command{
		Use:     "create NAME",
		Short:   "Print a new token, which cannot be shown again",
		Example: "  leat token create ann --read orders --write orders --key ann --expires 24h",
		Args:    arguments(1, 1),
	}
	flags := command.Flags()
	flags.StringArrayVar(&scope.Read, "read", nil, "let it read this `relation`; repeat for more")
	flags.StringArrayVar(&scope.Write, "write", nil,
		"let it write to this `relation`, or hold this subscription; repeat for more")
	flags.StringArrayVar(&keys, "key", nil, "only the rows with this routing key `value`; repeat for more")
	flags.DurationVar(&lifetime, "expires", 0, "after this `duration`, such as 24h; else never")
	command.RunE = a.runE(func(ctx context.Context, args []string) error {
		switch {
		case len(scope.Read)+len(scope.Write) == 0:
			return usagef("give --read or --write")
		case flags.Changed("expires") && lifetime <= 0:
			return usagef("--expires must be above zero")
		}
		return a.withStore(ctx, func(db *leat.DB) (err error) {
			describe := func(name string) (leat.Relation, error) { return db.Describe(ctx, name) }
			if scope.Keys, err = selector.ScopeKeys(scope, keys, describe); err != nil {
				return err
			}
			token, err := db.CreateToken(ctx, args[0], scope, lifetime)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.stdout, token)
			return err
		})
	})
	return command
}

func (a *app) listTokensCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tokens that have not expired",
		Example: "  leat token list",
		Args:    arguments(0, 0),
		RunE: a.runE(func(ctx context.Context, _ []string) error {
			return a.withStore(ctx, func(db *leat.DB) error {
				tokens, err := db.Tokens(ctx)
				if err != nil {
					return err
				}
				return output.Tokens(a.stdout, a.format, tokens)
			})
		}),
	}
}

func (a *app) revokeTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Remove a token, and end all that its bearers have open",
		Example: "  leat token revoke ann",
		Args:    arguments(1, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			return a.withStore(ctx, func(db *leat.DB) error { return db.RevokeToken(ctx, args[0]) })
		}),
	}
}
