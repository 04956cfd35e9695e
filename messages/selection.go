package messages

import "time"

// Key is the values of a routing key, one for each of its columns, in order.
// Each is converted as a row's value for that column would be. A read refuses
// a time that is finer than its timestamp column's unit, as no row has that key.
type Key []any

// Operator is the comparison in a [Filter].
type Operator string

// The operators. As in SQL, a NULL passes none of them but IsNull.
const (
	Equal          Operator = "="
	NotEqual       Operator = "!="
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
	In             Operator = "in"          // takes any number of values
	IsNull         Operator = "is null"     // takes none
	IsNotNull      Operator = "is not null" // takes none
)

// Filter keeps the rows whose Column, which may be a system column, passes a
// comparison. Values are converted as a row's value for that column would be,
// and one that the column cannot hold is [ErrInvalid]. A time is not rounded:
// it is compared exactly, and with a DATE as its own clock shows it.
type Filter struct {
	Column   string
	Operator Operator
	Values   []any
}

// Selection picks rows: those with any of the Keys, if there are some, that pass
// all of the Filters.
type Selection struct {
	Keys    []Key
	Filters []Filter
}

// Start is where a subscription or a scan begins. Set at most one field. With
// none, a subscription begins now and a scan at the beginning.
type Start struct {
	Beginning bool      // at the oldest change still held
	Seq       uint64    // at this sequence number, inclusive
	Time      time.Time // at the first commit at or after this time
	After     Cursor    // after this position
	// Current starts a subscription with the rows that its tables and views have now, as inserts.
	// [CaughtUp] follows those, and then every change after them. It cannot have a name.
	Current bool
}
