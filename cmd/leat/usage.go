package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leatdb/leat/messages/suggest"
)

// otherNames are what other tools call the commands.
var otherNames = map[string]string{
	"list": "ls", "tables": "ls", "query": "sql", "shell": "sql", "import": "ingest", "load": "ingest",
	"dump": "export", "insert": "append", "follow": "tail", "subscribe": "tail", "check": "verify",
}

// hinted adds the closest command or flag to cobra's refusal of an unknown one.
func hinted(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// A long name after a single dash is parsed as a run of one-letter flags.
		given := unknown.GetSpecifiedName()
		if letters, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "="); letters != "" {
			given = letters
		}
		var flags []string
		command.Flags().VisitAll(func(f *pflag.Flag) { flags = append(flags, f.Name) })
		if !slices.Contains(flags, strings.ToLower(given)) {
			given = suggest.Closest(given, flags)
		}
		if given != "" {
			return fmt.Errorf("%w (did you mean --%s?)", err, strings.ToLower(given))
		}
		return err
	}
	var given string
	if n, _ := fmt.Sscanf(err.Error(), "unknown command %q", &given); n == 0 {
		return err
	}
	if !command.HasSubCommands() {
		command = command.Root()
	}
	var names []string
	for _, c := range command.Commands() {
		if !c.Hidden {
			names = append(names, c.Name())
		}
	}
	for _, meant := range []string{strings.ToLower(given), otherNames[given]} {
		if slices.Contains(names, meant) {
			return fmt.Errorf("%w (did you mean %q?)", err, meant)
		}
	}
	return fmt.Errorf("%w%s", err, suggest.Hint(given, names))
}

// addHelp gives cobra's own commands an example each, and has them refuse what they do not know.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = "  leat help tail"
			command.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			command.Short = "Print a script with which a shell completes commands, flags and names"
			command.Example = "  source <(leat completion bash)\n" +
				"  source <(leat completion zsh)\n" +
				"  leat completion fish | source"
			command.RunE = func(*cobra.Command, []string) error {
				return usagef("name a shell: bash, zsh, fish or powershell")
			}
		}
	}
}

// form spells a command with those that it is under, and its arguments.
func form(command *cobra.Command) string { return command.Parent().CommandPath() + " " + command.Use }

// arguments accepts from least to most arguments, or any number from least if most is negative.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("an argument is missing: the form is %s", form(command))
		case most >= 0 && len(args) > most:
			return usagef("the argument %q is one too many: the form is %s", args[most], form(command))
		}
		return nil
	}
}
