package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

func (a *app) describeCommand() *cobra.Command {
	var files bool
	command := &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a relation's columns, keys and position, and how far what follows it has got",
		Example: "  leat describe flights",
		Args:    arguments(1, 1),
		RunE: a.runE(func(ctx context.Context, args []string) error {
			return a.withStore(ctx, func(db *leat.DB) error {
				if files {
					paths, err := db.Files(ctx, args[0])
					if err != nil {
						return err
					}
					return output.Files(a.stdout, a.format, paths)
				}
				relation, err := db.Describe(ctx, args[0])
				if err != nil {
					return err
				}
				timers, err := timersOf(ctx, db, relation)
				if err != nil {
					return err
				}
				return output.Describe(a.stdout, a.format, output.Description{Relation: relation, Timers: timers})
			})
		}),
	}
	command.Flags().BoolVar(&files, "files", false, "list the paths of its Parquet files instead")
	return command
}

// describeTimers describes the table of timers, as one that is unused if a token does not have it.
func describeTimers(ctx context.Context, db *leat.DB) (leat.Relation, error) {
	table, err := db.Describe(ctx, messages.Timers)
	if errors.Is(err, leat.ErrNotFound) {
		return leat.Relation{}, nil
	}
	return table, err
}

// timersOf counts the timers that write to a relation, or all of them if it is their own table.
func timersOf(ctx context.Context, db *leat.DB, relation leat.Relation) (counts output.Timers, _ error) {
	table, err := describeTimers(ctx, db)
	// An older store may have a relation of its own by that name.
	if err != nil || table.Last == 0 || table.Generation != catalog.TimersGeneration {
		return counts, err
	}
	options := []leat.ScanOption{leat.Columns("due", "error")}
	if relation.Generation != table.Generation {
		options = append(options, leat.Where("generation", messages.Equal, int64(relation.Generation)))
	}
	rows, err := db.Scan(ctx, messages.Timers, options...)
	if err != nil {
		return counts, err
	}
	for timer, err := range leat.All[struct {
		Due   time.Time
		Error *string
	}](rows) {
		switch {
		case err != nil:
			return counts, err
		case timer.Error != nil:
			counts.Failed++
		default:
			if counts.Pending == 0 || timer.Due.Before(counts.Next) {
				counts.Next = timer.Due.UTC()
			}
			counts.Pending++
		}
	}
	return counts, nil
}

// describeRows describes a relation whose rows are wanted.
func describeRows(ctx context.Context, db *leat.DB, name string) (leat.Relation, error) {
	relation, err := db.Describe(ctx, name)
	if err == nil && len(relation.Columns) == 0 {
		err = messages.ErrInvalid.Errorf("the %s %q has no rows of its own", relation.Kind, relation.Name)
	}
	return relation, err
}
