package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
	"github.com/leatdb/leat/readers/selector"
)

func (a *app) getCommand() *cobra.Command {
	var id string
	command := &cobra.Command{
		Use:   "get NAME {COLUMN=VALUE... | --id HEX}",
		Short: "Print the rows with one identity, primary key or view's key",
		Example: `  leat get logs session_id=s7 line_number=3
  leat get logs --id 436e7a256b228c5e490be5d01bdee36d`,
		Args: arguments(1, -1),
	}
	command.Flags().StringVar(&id, "id", "",
		"the rows' _leat_id, as 32 `hex` digits or in the base64 that a query prints")
	command.RunE = a.runE(func(ctx context.Context, args []string) error {
		name, pairs := args[0], args[1:]
		if command.Flags().Changed("id") == (len(pairs) > 0) {
			return usagef("give either COLUMN=VALUE for each column of the identity or primary key, or --id")
		}
		return a.withStore(ctx, func(db *leat.DB) error {
			match, err := matchOf(ctx, db, name, pairs, id)
			if err != nil {
				return err
			}
			rows, err := db.Get(ctx, name, match)
			if err != nil {
				return err
			}
			batches := func(yield func(*messages.Batch, error) bool) { yield(rows, nil) }
			return output.Rows(a.stdout, a.format, rows.Schema(), batches)
		})
	})
	return command
}

func matchOf(ctx context.Context, db *leat.DB, name string, pairs []string, id string) (messages.Row, error) {
	if len(pairs) == 0 {
		parsed, err := selector.ID(id)
		return messages.Row{messages.IDColumn: parsed}, err
	}
	relation, err := describeRows(ctx, db, name)
	if err != nil {
		return nil, err
	}
	match, err := selector.Match(relation.Definition, pairs)
	if err != nil {
		return nil, hintColumn(err, relation.Definition, pairs...)
	}
	return match, nil
}

// hintColumn adds a suggestion to the refusal of arguments that should each start with a column's name.
func hintColumn(err error, relation messages.Definition, args ...string) error {
	columns := append(columnNames(relation),
		messages.SeqColumn, messages.CommitColumn, messages.TimeColumn, messages.IDColumn)
	for _, arg := range args {
		name := strings.TrimLeft(arg, ` "`)
		if end := strings.IndexAny(name, ` "=!<>`); end >= 0 {
			name = name[:end]
		}
		if hint := suggest.Hint(name, columns); hint != "" {
			return amend(err, "%s", hint)
		}
	}
	return err
}
