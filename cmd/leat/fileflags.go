package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/leatdb/leat/readers/files"
)

// addFileFlags gives a command the flags that settle what a text file leaves open.
func addFileFlags(command *cobra.Command, o *files.Options) {
	flags := command.Flags()
	const delimiterUsage = "the `character` between CSV fields, or tab; the default is found from the file"
	flags.Func("delimiter", delimiterUsage, func(text string) error {
		if text == "tab" || text == `\t` {
			text = "\t"
		}
		if len(text) != 1 || strings.ContainsAny(text, "\"\r\n\x00") {
			return usagef("give one ASCII character other than a quote, or tab")
		}
		o.Delimiter = text[0]
		return nil
	})
	const encodingUsage = "the `name` of the text's encoding, such as windows-1250 or shift_jis"
	flags.Func("encoding", encodingUsage, func(name string) (err error) {
		if o.Encoding, err = htmlindex.Get(name); err != nil {
			return usagef("give a name such as utf-8, windows-1250 or shift_jis")
		}
		return nil
	})
	const headerUsage = "the CSV's column names are on line `N`; the default is found from the file"
	flags.Func("header-line", headerUsage, func(text string) (err error) {
		if o.HeaderLine, err = strconv.ParseInt(text, 10, 64); err != nil || o.HeaderLine < 1 {
			return usagef("give a line's number, from 1")
		}
		return nil
	})
	flags.StringArrayVar(&o.Null, "null", nil, "read this `text` in CSV as NULL, as in --null NA; may be repeated")
	flags.BoolVar(&o.SkipUnknown, "skip-unknown", false, "leave out the columns of CSV or JSON that the relation lacks")
	addChoice(command, "dates", "the `order` in a date such as 03/04/2024: dmy or mdy", &o.Dates,
		map[string]files.Convention{"dmy": files.DayFirst, "mdy": files.MonthFirst})
	addChoice(command, "decimal", "the decimal `mark` in a number such as 1.234 or 1,234: point or comma", &o.Decimal,
		map[string]files.Convention{"point": files.DecimalPoint, "comma": files.DecimalComma})
	addChoice(command, "total", "`what` to do with a last CSV row that is labelled as a total: keep or skip", &o.Total,
		map[string]files.Total{"keep": files.KeepTotal, "skip": files.SkipTotal})
}

func addChoice[T any](command *cobra.Command, name, usage string, to *T, choices map[string]T) {
	words := slices.Sorted(maps.Keys(choices))
	command.Flags().Func(name, usage, func(word string) error {
		value, ok := choices[strings.ToLower(word)]
		if !ok {
			return usagef("give %s", strings.Join(words, " or "))
		}
		*to = value
		return nil
	})
	// It fails only for a flag that is missing or has a completion already.
	_ = command.RegisterFlagCompletionFunc(name, oneOf(words...))
}
