// Package output prints rows, changes and relations as a table, as JSON Lines or as CSV.
// Stored text stays text: a table cannot drive a terminal, nor a CSV a spreadsheet.
// Start with rows.go for a result, and changes.go for a subscription.
package output

import (
	"errors"
)

// Format is a way to print. It is a flag's value.
type Format string

// The formats.
const (
	Table     Format = "table"
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
	Parquet   Format = "parquet" // for [Rows] only

	unguardedCSV Format = "unguarded csv"
)

// Unguarded returns the format with no guard against formulas.
func (f Format) Unguarded() Format {
	if f == CSV {
		return unguardedCSV
	}
	return f
}

func (f Format) isCSV() bool { return f == CSV || f == unguardedCSV }

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (*Format) Type() string { return "format" }

// Set parses the flag.
func (f *Format) Set(text string) error {
	switch format := Format(text); format {
	case Table, JSONLines, CSV:
		*f = format
		return nil
	}
	return errors.New("use table, jsonl or csv")
}
