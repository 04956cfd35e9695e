package files

import (
	"slices"
	"time"

	"golang.org/x/text/encoding"

	"github.com/leatdb/leat/messages"
)

// Options settles what a file leaves open. The zero value finds everything from the file.
// Messages name each field by the command's flag.
type Options struct {
	Limits messages.Limits
	// OnRead, if set, is told of the bytes that each pass reads, on any goroutine.
	OnRead func(n int64)

	Encoding encoding.Encoding // of text without a byte-order mark
	Decimal  Convention        // DecimalPoint or DecimalComma
	Dates    Convention        // MonthFirst or DayFirst
	// Epoch has the unit of each column whose numbers are times since 1970, by the column's name.
	Epoch map[string]time.Duration
	// Text names the columns that are inferred as TEXT, whatever they hold.
	Text []string
	// SkipUnknown leaves out a file's columns that the schema lacks.
	SkipUnknown bool
	// Reject, if set, is given each row that would otherwise refuse its file. Its error ends the reading.
	Reject func(Rejected) error
	// Rows is where a JSON object keeps its array of rows: names with dots between them, or a dot for
	// an object that is a row itself.
	Rows string

	// Of CSV alone.
	Delimiter  byte
	Quote      byte // 0 for the double quote
	NoQuote    bool // every character is part of its field
	Escape     byte // makes the character after it plain; 0 if quotes are doubled instead
	HeaderLine int64
	NoHeader   bool // the columns are known by their positions
	// TrailingDelimiter lets a row end in a delimiter after its last column.
	TrailingDelimiter bool
	Null              []string // further spellings of NULL
	Total             Total
}

// Total says what to do with a last row that is labelled as a total. The zero value refuses it.
type Total uint8

// The ways to take a total.
const (
	KeepTotal Total = 1 + iota
	SkipTotal
)

func (o *Options) isNull(text []byte) bool {
	return slices.ContainsFunc(o.Null, func(null string) bool { return null == string(text) })
}
