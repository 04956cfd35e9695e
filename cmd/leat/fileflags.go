package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/leatdb/leat/readers/files"
)

// addFileFlags gives a command the flags that settle what a text file leaves open.
func addFileFlags(command *cobra.Command, o *files.Options) {
	flags := command.Flags()
	const delimiterUsage = "the `character` between CSV fields, or tab; the default is found from the file"
	flags.Func("delimiter", delimiterUsage, func(text string) error { return setCharacter(&o.Delimiter, text) })
	flags.Func("quote", "the `character` around CSV fields, or none; the default is \"", func(text string) error {
		o.NoQuote = text == "none"
		if o.NoQuote {
			return nil
		}
		return setCharacter(&o.Quote, text)
	})
	const escapeUsage = "the `character` before a quote or a delimiter that is part of a CSV field, such as \\"
	flags.Func("escape", escapeUsage, func(text string) error { return setCharacter(&o.Escape, text) })
	flags.BoolVar(&o.NoHeader, "no-header", false, "the CSV has no column names, so its fields are taken in order")
	flags.BoolVar(&o.TrailingDelimiter, "trailing-delimiter", false,
		"CSV rows may end in a delimiter that the header lacks")
	const epochUsage = "read a column's numbers as times since 1970, given as `COLUMN=UNIT` with s, ms, us or ns; " +
		"may be repeated"
	flags.Func("epoch", epochUsage, func(text string) error { return addEpoch(o, text) })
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
	flags.BoolVar(&o.SkipUnknown, "skip-unknown", false, "leave out the columns that the relation lacks")
	flags.StringVar(&o.Rows, "rows", "",
		"the `path` to the array of rows in a JSON object, such as data.items; a dot takes the object as one row")
	addChoice(command, "dates", "the `order` in a date such as 03/04/2024: dmy or mdy", &o.Dates,
		map[string]files.Convention{"dmy": files.DayFirst, "mdy": files.MonthFirst})
	addChoice(command, "decimal", "the decimal `mark` in a number such as 1.234 or 1,234: point or comma", &o.Decimal,
		map[string]files.Convention{"point": files.DecimalPoint, "comma": files.DecimalComma})
	addChoice(command, "total", "`what` to do with a last CSV row that is labelled as a total: keep or skip", &o.Total,
		map[string]files.Total{"keep": files.KeepTotal, "skip": files.SkipTotal})
}

func setCharacter(to *byte, text string) error {
	if text == "tab" || text == `\t` {
		text = "\t"
	}
	if len(text) != 1 || text[0] >= utf8.RuneSelf || strings.ContainsAny(text, "\r\n\x00") {
		return usagef("give one ASCII character, or tab")
	}
	*to = text[0]
	return nil
}

func addEpoch(o *files.Options, text string) error {
	units := map[string]time.Duration{
		"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
	}
	at := strings.LastIndexByte(text, '=') // a column's name may have one too
	unit, ok := units[text[at+1:]]
	if at < 1 || !ok {
		return usagef("give a column and s, ms, us or ns, as in created=ms")
	}
	if o.Epoch == nil {
		o.Epoch = map[string]time.Duration{}
	}
	o.Epoch[text[:at]] = unit
	return nil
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
