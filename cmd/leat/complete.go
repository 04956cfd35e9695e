package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
)

// completionPatience is the longest that a press of Tab waits, unless --patience is given.
const completionPatience = 2 * time.Second

// addCompletions says what a shell offers for each argument and flag.
func (a *app) addCompletions(root *cobra.Command) {
	directories := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	named := func(find lookup, rest cobra.CompletionFunc) cobra.CompletionFunc {
		return func(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return rest(command, args, word)
			}
			return a.offer(command, word, find), cobra.ShellCompDirectiveNoFileComp
		}
	}
	eachRelation := func(command *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
		return a.offer(command, word, relationNames), cobra.ShellCompDirectiveNoFileComp
	}
	byCommand := map[string]cobra.CompletionFunc{
		"append":   named(relationNames, files),
		"ingest":   named(relationNames, files),
		"export":   named(relationNames, files),
		"tail":     eachRelation,
		"seal":     named(relationNames, cobra.NoFileCompletions),
		"get":      named(relationNames, a.completeColumns(matchColumns)),
		"describe": named(allNames, cobra.NoFileCompletions),
		"work":     named(sharedNames, files),
		"backup":   directories,
		"restore":  directories,
	}
	// Registering fails only for a flag that the command lacks, or that has a completion already.
	_ = root.RegisterFlagCompletionFunc("dir", directories)
	_ = root.RegisterFlagCompletionFunc("format", oneOf("table", "jsonl", "csv"))
	for _, command := range root.Commands() {
		command.ValidArgsFunction = byCommand[command.Name()]
		if command.ValidArgsFunction == nil {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
		_ = command.RegisterFlagCompletionFunc("where", a.completeColumns(columnNames))
		if command.Name() == "export" {
			_ = command.RegisterFlagCompletionFunc("format", oneOf("parquet", "csv", "jsonl"))
		}
	}
}

// oneOf completes a flag whose value is one of a few words.
func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// lookup finds names in a store. One that fails finds none.
type lookup func(context.Context, *leat.DB) []string

func relationNames(ctx context.Context, db *leat.DB) []string {
	relations, _ := db.Relations(ctx)
	return namesOf(relations)
}

func allNames(ctx context.Context, db *leat.DB) []string {
	all, _ := everything(ctx, db)
	return namesOf(all)
}

func sharedNames(ctx context.Context, db *leat.DB) []string {
	all, _ := everything(ctx, db)
	return namesOf(slices.DeleteFunc(all, func(r leat.Relation) bool { return workOf(r) == nil }))
}

func namesOf(relations []leat.Relation) []string {
	names := make([]string, len(relations))
	for i, r := range relations {
		names[i] = r.Name
	}
	return names
}

func columnNames(d messages.Definition) []string {
	names := make([]string, len(d.Columns))
	for i, c := range d.Columns {
		names[i] = c.Name
	}
	return names
}

func matchColumns(d messages.Definition) []string {
	var starts []string
	for _, name := range slices.Concat(d.Identity, d.RowKey()) {
		starts = append(starts, name+"=")
	}
	return starts
}

// completeColumns offers columns of the relation that the first argument names.
func (a *app) completeColumns(pick func(messages.Definition) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.offer(command, word, func(ctx context.Context, db *leat.DB) []string {
			relation, _ := db.Describe(ctx, args[0])
			return pick(relation.Definition)
		}), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

// offer returns the names that start with a word. It makes no store, and gives up on a slow one:
// the process then ends at once, which a store survives at any point.
func (a *app) offer(command *cobra.Command, word string, find lookup) []string {
	if a.start(command) != nil {
		return nil
	}
	if !command.Flags().Changed("patience") {
		a.patience = completionPatience
	}
	ctx, cancel := context.WithTimeout(context.Background(), a.patience)
	defer cancel()
	found := make(chan []string, 1)
	go func() {
		var names []string
		_ = a.withStore(ctx, func(db *leat.DB) error {
			names = find(ctx, db)
			return nil
		})
		found <- names
	}()
	select {
	case <-ctx.Done():
		return nil
	case names := <-found:
		// A shell's completion script reads one name to a line, and some expand what they read,
		// so names with control characters or with a shell's expansions are left out.
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, word) || output.Escape(name) != name || strings.ContainsAny(name, "$`")
		})
	}
}
