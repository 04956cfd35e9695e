package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/progress"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
	"github.com/leatdb/leat/readers/files"
)

type ingestFlags struct {
	create, dryRun, skipExisting bool
	identity, key, primaryKey    []string
	reading                      files.Options
	rejects                      *rejects
}

func (a *app) ingestCommand() *cobra.Command {
	f := ingestFlags{rejects: &rejects{}}
	command := &cobra.Command{
		Use:   "ingest NAME FILE...",
		Short: "Load CSV, TSV, JSON, JSON Lines, Parquet or Arrow files as one commit",
		Example: `  leat ingest flights flights.json --create --identity origin,destination,date --key origin
  leat ingest sales export.csv.gz --create --dates dmy --dry-run`,
		Args: arguments(2, -1),
		RunE: a.runE(func(ctx context.Context, args []string) error { return a.ingest(ctx, args[0], args[1:], f) }),
	}
	flags := command.Flags()
	flags.BoolVar(&f.create, "create", false,
		"create the stream or table, with the files' columns, if it does not exist")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the files and print the definition, but write nothing")
	flags.StringSliceVar(&f.reading.Text, "text", nil,
		"with --create, the `columns` to keep as TEXT, separated by commas")
	flags.StringSliceVar(&f.identity, "identity", nil, "the identity's `columns`, separated by commas")
	flags.StringSliceVar(&f.primaryKey, "primary-key", nil,
		"the primary key's `columns`, separated by commas, which make it a table")
	flags.StringSliceVar(&f.key, "key", nil, "the routing key's `columns`, separated by commas")
	flags.BoolVar(&f.skipExisting, "skip-existing", false,
		"leave out rows whose identity or primary key is stored or came earlier")
	f.rejects.declare(command)
	addFileFlags(command, &f.reading)
	return command
}

func (a *app) ingest(ctx context.Context, name string, paths []string, f ingestFlags) (err error) {
	if len(f.identity) > 0 && len(f.primaryKey) > 0 {
		return usagef("give --identity for a stream or --primary-key for a table, but not both")
	}
	if err := f.rejects.open(&f.reading); err != nil {
		return err
	}
	defer func() { f.rejects.close(err, a.tell) }()
	meter := progress.New(a.stderr)
	defer meter.Close()
	f.reading.OnRead = meter.Add
	set, err := files.Open(ctx, paths, a.stdin, f.reading)
	if err != nil {
		return err
	}
	defer set.Close()
	db, err := a.openIfThere(ctx)
	if err != nil {
		return err
	}
	defer func() { closeStore(db, &err) }()

	definition, exists, err := a.ingestTarget(ctx, db, name, f)
	if err != nil {
		return err
	}
	if !exists {
		meter.Step("finding types", progress.Bytes, set.Size())
	}
	if f.dryRun && !exists {
		if definition, err = set.Infer(ctx, f.relation(name)); err != nil {
			return err
		}
	}
	if f.dryRun {
		return a.dryRun(ctx, set, definition, meter)
	}
	var receipt leat.Receipt
	store := func(target messages.Definition) (err error) {
		definition = target
		schema, err := messages.NewSchema(target.Columns...)
		if err != nil {
			return err
		}
		options := []leat.IngestOption{onExisting(target, f.skipExisting)}
		if !exists {
			options = append(options, leat.CreateIfAbsent(target))
		}
		meter.Step("loading", progress.Bytes, set.Size())
		load := func(db *leat.DB) (err error) {
			receipt, err = db.Ingest(ctx, name, f.rejects.syncAfter(set.Rows(ctx, schema)), options...)
			return err
		}
		if db == nil {
			return a.withNewStore(ctx, load)
		}
		return load(db)
	}
	if exists {
		err = store(definition)
	} else {
		err = set.InferAndStore(ctx, f.relation(name), func(target messages.Definition) error {
			err := store(target)
			if err != nil { // the types may have been guessed wrongly
				meter.Step("finding types", progress.Bytes, set.Size())
			}
			return err
		})
	}
	meter.Close()
	if err != nil {
		return err
	}
	if !exists {
		fmt.Fprint(a.stderr, output.CreateStatement(definition))
	}
	a.remark(set.Remarks())
	return output.Receipt(a.stdout, receipt)
}

// dryRun converts every row, so that it refuses any value that the ingest would.
func (a *app) dryRun(ctx context.Context, set *files.Set, definition messages.Definition, meter *progress.Meter) error {
	schema, err := messages.NewSchema(definition.Columns...)
	if err != nil {
		return err
	}
	meter.Step("checking", progress.Bytes, set.Size())
	count := 0
	for rows, err := range set.Rows(ctx, schema) {
		if err != nil {
			return err
		}
		count += rows.(*messages.Batch).Len()
	}
	meter.Close()
	if _, err := fmt.Fprint(a.stdout, output.CreateStatement(definition)); err != nil {
		return err
	}
	a.remark(append(set.Remarks(), fmt.Sprintf("nothing is written; rows that fit: %d", count)))
	return nil
}

func (a *app) remark(remarks []string) {
	for _, remark := range remarks {
		a.tell("-- " + remark)
	}
}

// relation returns what --create makes, without its columns.
func (f ingestFlags) relation(name string) messages.Definition {
	relation := messages.Definition{Name: name, Identity: f.identity, PrimaryKey: f.primaryKey, Key: f.key}
	if len(f.primaryKey) > 0 {
		relation.Kind = messages.Table
	}
	return relation
}

// ingestTarget returns the definition of the relation if it exists, after checking the flags against it.
func (a *app) ingestTarget(
	ctx context.Context, db *leat.DB, name string, f ingestFlags,
) (stored messages.Definition, exists bool, err error) {
	var relation messages.Relation
	if db == nil {
		err = messages.ErrNotFound.Errorf("there is no store in %q, and so no relation %q", a.dir, name)
	} else {
		relation, err = db.Describe(ctx, name)
	}
	switch absent := errors.Is(err, messages.ErrNotFound); {
	case absent && f.create:
		return stored, false, nil
	case absent:
		return stored, false, amend(err, "; --create makes it from the files")
	case err != nil:
		return stored, false, err
	}
	asked := relation.Definition
	if len(f.identity) > 0 {
		asked.Identity = f.identity
	}
	if len(f.primaryKey) > 0 {
		asked.Kind, asked.PrimaryKey = messages.Table, f.primaryKey
	}
	if len(f.key) > 0 {
		asked.Key = f.key
	}
	return relation.Definition, true, schema.SameKeys(asked, relation.Definition)
}
