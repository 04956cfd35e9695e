package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
)

// catalogName is the stream that every store has, and that no list includes.
const catalogName = "leat_catalog"

func (a *app) lsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Short:   "List the streams, tables, views, transforms, indexes and named subscriptions",
		Example: "  leat ls --dir data",
		Args:    arguments(0, 0),
		RunE: a.runE(func(ctx context.Context, _ []string) error {
			return a.withStore(ctx, func(db *leat.DB) error {
				all, err := everything(ctx, db)
				if err != nil {
					return err
				}
				return output.Relations(a.stdout, a.format, all)
			})
		}),
	}
}

// everything describes all that has a name, sorted by name. What has no rows of its own, such as
// an index, is found among the dependents of its source.
func everything(ctx context.Context, db *leat.DB) ([]leat.Relation, error) {
	all, err := db.Relations(ctx)
	if err != nil {
		return nil, err
	}
	history, err := db.Describe(ctx, catalogName)
	if err != nil {
		return nil, err
	}
	timers, err := describeTimers(ctx, db)
	if err != nil {
		return nil, err
	}
	// No list has the store's own table of timers, which is shown once it is in use.
	isTimers := func(r leat.Relation) bool { return r.Generation == timers.Generation }
	if (timers.Last > 0 || timers.Dependents != nil) && !slices.ContainsFunc(all, isTimers) {
		all = append(all, timers)
	}
	seen := map[string]bool{}
	dependents := history.Dependents
	for _, r := range all {
		seen[r.Name] = true
		dependents = append(dependents, r.Dependents...)
	}
	for _, d := range dependents {
		if seen[d.Name] {
			continue
		}
		seen[d.Name] = true
		r, err := db.Describe(ctx, d.Name)
		if errors.Is(err, messages.ErrNotFound) { // it was dropped just now
			continue
		}
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b leat.Relation) int {
		return cmp.Compare(messages.FoldName(a.Name), messages.FoldName(b.Name))
	})
	return all, nil
}
