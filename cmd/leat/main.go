// Command leat reads and writes a Leat store. Run "leat help" for its commands, or see docs/reference/cli.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat/cmd/leat/internal/output"
)

func main() {
	// With SIGPIPE caught, a write to a closed pipe fails. The signal would end the process with its store open.
	// It is not ignored, because the commands that work runs would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.run(os.Args[1:]))
}

// app is what the commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	dir    string
	format output.Format
	sheet  output.Spreadsheet
	clientFlags
	throughDirectory bool // set once the server that holds dir is used
	scoped           bool // set once a scoped token is used
	// onBreak, while it is set, is told of each connection that is lost.
	onBreak atomic.Pointer[func(notice string)]
	// started is set once the command line is parsed. Every error before that is one of usage.
	started bool
}

// run carries out a command line, and returns the exit status.
func (a *app) run(args []string) int {
	root := a.rootCommand()
	root.SetArgs(shieldComments(args))
	command, err := root.ExecuteC()
	if usage, ok := errors.AsType[usageError](err); ok || (err != nil && !a.started && !closedPipe(err)) {
		a.report(fmt.Errorf("%w (see '%s --help')", hinted(command, cmp.Or(usage.error, err)), command.CommandPath()))
		return exitUsage
	}
	return a.exit(err)
}

// shieldComments puts a space before SQL that opens with a comment, which would pass for a flag.
func shieldComments(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" { // nothing after this is a flag
			break
		}
		name, _, _ := strings.Cut(arg, "=")
		if strings.HasPrefix(arg, "--") && strings.ContainsAny(name, " \t\n") && slices.Contains(args[:i], "sql") {
			args[i] = " " + arg
		}
	}
	return args
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "leat",
		Short:         "Leat is an event store: durable streams, subscriptions by key, and SQL.",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Example: `  leat demo
  leat ingest flights flights.csv --create
  leat sql "SELECT count(*) FROM flights"`,
		DisableSuggestions: true, // they take several lines, and an error takes one
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("leat {{.Version}}\n")

	a.format = output.JSONLines
	if isTerminal(a.stdout) {
		a.format = output.Table
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.dir, "dir", cmp.Or(os.Getenv("LEAT_DIR"), "leat-data"),
		"the store's `directory`; $LEAT_DIR sets the default")
	a.declare(flags)
	flags.Var(&a.format, "format", "table, jsonl or csv; the default is table on a terminal, and jsonl elsewhere")
	flags.Lookup("format").DefValue = ""
	flags.BoolVar(&a.sheet.NoGuard, "no-guard", false,
		"in CSV, put no apostrophe before text that a spreadsheet would run as a formula")
	flags.BoolVar(&a.sheet.BOM, "bom", false, "start CSV with the mark that a spreadsheet needs to read UTF-8")

	root.AddCommand(
		a.sqlCommand(), a.appendCommand(), a.ingestCommand(), a.exportCommand(), a.tailCommand(), a.getCommand(),
		a.lsCommand(), a.describeCommand(), a.sealCommand(), a.verifyCommand(), a.backupCommand(), a.restoreCommand(),
		a.repairCommand(), a.salvageCommand(), a.workCommand(), a.serveCommand(), a.statusCommand(), a.tokenCommand(),
		a.archiveCommand(), a.clusterCommand(), a.demoCommand(), a.versionCommand(),
	)
	a.addCompletions(root)
	addHelp(root)
	return root
}

// action is the work of a command, which stops when its context ends.
type action func(ctx context.Context, args []string) error

// runE adapts an action to cobra, and ends its context on Ctrl-C.
func (a *app) runE(do action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := a.start(command); err != nil {
			return err
		}
		err := a.interruptible(command.Context(), func(ctx context.Context) error { return do(ctx, args) })
		if a.sheet.Guarded > 0 {
			a.tell(fmt.Sprintf("-- values that a spreadsheet would run, and that got an apostrophe "+
				"which ingest removes and --no-guard leaves out: %d", a.sheet.Guarded))
		}
		return err
	}
}

var errBOM = usagef("--bom is for CSV: give --format csv")

func (a *app) start(command *cobra.Command) error {
	if a.dir == "" {
		return usagef("--dir is empty")
	}
	a.started = true
	a.format = a.format.For(&a.sheet)
	// Export has a format of its own.
	if a.sheet.BOM && !a.format.IsCSV() && command.Name() != "export" {
		return errBOM
	}
	return a.resolve(command.Flags().Changed)
}
