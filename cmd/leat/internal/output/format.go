// Package output prints rows, changes and relations as a table, as JSON Lines or as CSV.
// Stored text stays text: a table cannot drive a terminal, nor a CSV a spreadsheet.
// Start with rows.go for a result, and changes.go for a subscription.
package output

import (
	"errors"
)

// Format is a way to print. It is a flag's value.
type Format struct {
	name  string
	sheet *Spreadsheet // of CSV alone
}

// The formats.
var (
	Table     = Format{name: "table"}
	JSONLines = Format{name: "jsonl"}
	CSV       = Format{name: "csv"}
	Parquet   = Format{name: "parquet"} // for [Rows] only
)

// Spreadsheet says what CSV gets for the sake of spreadsheets, in all that one command prints.
type Spreadsheet struct {
	NoGuard bool
	BOM     bool // the output starts with a byte-order mark

	Guarded int64 // how many values and names have got a guard against formulas
	begun   bool
}

// For returns the format with these settings, if it is CSV.
func (f Format) For(sheet *Spreadsheet) Format {
	if f.IsCSV() {
		f.sheet = sheet
	}
	return f
}

// IsCSV reports whether the format is CSV, with any settings.
func (f Format) IsCSV() bool { return f.name == CSV.name }

func (f Format) String() string { return f.name }

// Type names the flag's value in help.
func (Format) Type() string { return "format" }

// Set parses the flag.
func (f *Format) Set(text string) error {
	switch format := (Format{name: text}); format {
	case Table, JSONLines, CSV:
		*f = format
		return nil
	}
	return errors.New("use table, jsonl or csv")
}
