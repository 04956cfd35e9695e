package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/files"
)

func (a *app) sqlCommand() *cobra.Command {
	var path string
	var live liveFlags
	command := &cobra.Command{
		Use:   "sql [TEXT | -f FILE]",
		Short: "Run SQL statements from an argument, a file, standard input or an interactive shell",
		Example: `  leat sql "CREATE STREAM logs (session_id TEXT, body TEXT) KEY (session_id)"
  leat sql "SHOW TABLES; DESCRIBE logs"
  leat sql "SELECT session_id, count(*) FROM logs GROUP BY 1" --format csv
  leat sql "STREAM SELECT session_id, count(*) FROM logs GROUP BY 1"`,
		Args: arguments(0, 1),
	}
	flags := command.Flags()
	flags.StringVarP(&path, "file", "f", "-", "read the statements from this `file`")
	flags.Lookup("file").DefValue = ""
	flags.BoolVar(&live.noFollow, "no-follow", false, "stop each STREAM statement once its result is up to date")
	flags.StringVar(&live.cursor, "cursor", "", "resume the STREAM statement after this `cursor`")
	script := a.runE(func(ctx context.Context, args []string) (err error) {
		text := strings.Join(args, "")
		if len(args) == 0 {
			if text, err = a.readScript(ctx, path); err != nil {
				return err
			}
		}
		return a.withInterpreter(ctx, live, func(c *interpreter) error { return c.wholeScript(ctx, text) })
	})
	command.RunE = func(_ *cobra.Command, args []string) error {
		switch fromFile := flags.Changed("file"); {
		case fromFile && len(args) > 0:
			return usagef("give the statements either as an argument or with -f")
		case flags.Changed("cursor") && live.cursor == "":
			return errEmptyCursor
		case fromFile || len(args) > 0 || !isTerminal(a.stdin):
			return script(command, args)
		case live.cursor != "":
			return usagef("--cursor needs its STREAM statement, as an argument or with -f")
		}
		if err := a.start(command); err != nil {
			return err
		}
		ctx := command.Context()
		return a.withInterpreter(ctx, live, func(c *interpreter) error { return c.interact(ctx) })
	}
	return command
}

func (a *app) readScript(ctx context.Context, path string) (string, error) {
	input, err := files.OpenInput(ctx, path, a.stdin)
	if err != nil {
		return "", err
	}
	defer input.Close()
	return input.Text(messages.MaxSQLBytes)
}
