package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/cmd/leat/internal/progress"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

func (a *app) exportCommand() *cobra.Command {
	var asked string
	command := &cobra.Command{
		Use:   "export NAME FILE",
		Short: "Write a relation's rows as Parquet, CSV or JSON Lines",
		Example: `  leat export flights flights.parquet
  leat export flights - --format csv | gzip > flights.csv.gz`,
		Args: arguments(2, 2),
	}
	flags := command.Flags()
	flags.StringVar(&asked, "format", "",
		"parquet, csv or jsonl; the default is the file's extension, and jsonl for -")
	command.RunE = a.runE(func(ctx context.Context, args []string) error {
		name, path := args[0], args[1]
		format, err := exportFormat(asked, path)
		if err := cmp.Or(bucket.CheckPath(path), err); err != nil {
			return err
		}
		if path == "-" && format == output.Parquet && isTerminal(a.stdout) {
			return usagef("Parquet is not for a terminal: name a file, or use a pipe")
		}
		if a.sheet.BOM && !format.IsCSV() {
			return errBOM
		}
		format = format.For(&a.sheet)
		return a.withStore(ctx, func(db *leat.DB) error { return a.export(ctx, db, name, path, format) })
	})
	return command
}

func exportFormat(asked, path string) (output.Format, error) {
	if path == "" {
		return output.Format{}, usagef("the file's name is empty: use - for standard output")
	}
	for _, format := range []output.Format{output.Parquet, output.CSV, output.JSONLines} {
		if asked == format.String() {
			return format, nil
		}
	}
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case asked != "":
		return output.Format{}, usagef("the format %q is not one to export: use parquet, csv or jsonl", asked)
	case extension == ".parquet", extension == ".pq":
		return output.Parquet, nil
	case extension == ".csv":
		return output.CSV, nil
	case extension == ".jsonl", extension == ".ndjson", path == "-":
		return output.JSONLines, nil
	}
	return output.Format{}, usagef(
		"the name %q does not tell the format: end it with .parquet, .csv or .jsonl, or give --format", path)
}

func (a *app) export(ctx context.Context, db *leat.DB, name, path string, format output.Format) error {
	rows, err := db.Scan(ctx, name)
	if err != nil {
		return err
	}
	defer rows.Close()
	var meter *progress.Meter
	if path == "-" {
		meter = a.resultMeter()
	} else {
		meter = progress.New(a.stderr)
	}
	defer meter.Close()
	meter.Step("exporting", progress.Rows, heldRows(ctx, db, name))
	write := func(w io.Writer) error { return output.Rows(w, format, rows.Schema(), metered(meter, rows)) }
	if path == "-" {
		if err := write(meter.Beside(a.stdout)); err != nil {
			return err
		}
		return syncOutput(a.stdout)
	}
	// A symbolic link is kept, and its target is replaced.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	isRecords := sameFile(path, filepath.Join(a.dir, disk.RecordsFile))
	inSegments := sameFile(filepath.Dir(path), filepath.Join(a.dir, disk.FolderName))
	if isRecords || inSegments {
		return messages.ErrInvalid.Errorf("%q is part of the store: export to another place", path)
	}
	return replaceFile(path, 0o666, disk.SyncDir, write)
}

// heldRows returns about how many rows an export has, or 0 if sequence numbers do not tell.
func heldRows(ctx context.Context, db *leat.DB, name string) int64 {
	relation, err := db.Describe(ctx, name)
	if err != nil || relation.Kind != messages.Stream || relation.Last < relation.First {
		return 0
	}
	return int64(relation.Last - relation.First + 1)
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
