//go:build cgo

package oracle

import (
	"errors"
	"regexp"
	"strings"

	"github.com/leatdb/leat/messages"
)

// difference is a way in which a store may differ from DuckDB.
type difference struct {
	words string        // with which the manual says so
	code  messages.Code // of the store's refusal, if it refuses what DuckDB does
}

var differences []*difference

func listed(words string, code messages.Code) *difference {
	differences = append(differences, &difference{words, code})
	return differences[len(differences)-1]
}

// A store refuses these.
var (
	appendOnly     = listed("A stream's rows never change", messages.ErrInvalid)
	onlyWidens     = listed("A type may only widen", messages.ErrInvalid)
	fixedKeys      = listed("A column of a key or an identity can only be renamed", messages.ErrInvalid)
	columnInUse    = listed("A column that an index uses cannot be dropped", messages.ErrInvalid)
	needsDefault   = listed("A new `NOT NULL` column needs a default", messages.ErrInvalid)
	noNewUUIDs     = listed("A new column's default cannot be a UUID", messages.ErrUnsupported)
	exactKeys      = listed("cannot be in a key, a `UNIQUE` or an index", messages.ErrInvalid)
	hasDependents  = listed("A relation that a view reads is dropped only with `CASCADE`", messages.ErrInvalid)
	onlyWrites     = listed("A transaction cannot create, alter or drop", messages.ErrUnsupported)
	anyKeyOfStream = listed("`ON CONFLICT` cannot choose among a stream's unique keys", messages.ErrUnsupported)
	repeatedKey    = listed("Two rows of a `DO UPDATE` with the same key are refused", messages.ErrInvalid)
)

// A trial makes DuckDB do as a store does in these.
var (
	_ = listed("A statement that is refused leaves its transaction open", "")
	_ = listed("`DO NOTHING` and `OR IGNORE` take the rows one by one", "")
	_ = listed("`OR REPLACE` goes by the primary key", "")
	_ = listed("A statement that has several faults may be refused for another of them", "")
	_ = listed("A row that meets a conflict may still be refused for `NOT NULL` or a `CHECK`", "")
	_ = listed("A value in `SET` that its column cannot hold is refused only if a row takes it", "")
	_ = listed("An `UPDATE` can shift or swap keys in a transaction too", "")
	_ = listed("A view follows its sources through renames", "")
	_ = listed("A constraint or an index does not keep a relation from being altered", "")
)

// cannotAlter matches DuckDB's refusals of the alterations that it cannot make in place.
var cannotAlter = regexp.MustCompile(`No support for|because there are entries that depend on it|` +
	`Cannot change the type of (a|this) column|an index depends on a column after it|with outstanding updates`)

// refusals give each of DuckDB's the code that a store gives it. Any other is invalid.
var refusals = []struct {
	message *regexp.Regexp
	code    messages.Code
}{
	{regexp.MustCompile(`(?i)duplicate key|contains duplicates`), messages.ErrConflict},
	{regexp.MustCompile(`^(Table|View|Index) with name .* already exists|entry with this name already exists|` +
		`Column with name .* already exists`), messages.ErrExists},
	{regexp.MustCompile(`^(Table|View|Index) with name .* does not exist`), messages.ErrNotFound},
}

func codeOfDuckDB(err *messages.Error) messages.Code {
	for _, refusal := range refusals {
		if refusal.message.MatchString(err.Message) {
			return refusal.code
		}
	}
	return messages.ErrInvalid
}

// breaksAConstraint reports whether a store's refusal is for one, and has the code for its kind.
func breaksAConstraint(err error) bool {
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	return errors.Is(err, messages.ErrConflict) && (says("already has a row") || says("would have two rows")) ||
		errors.Is(err, messages.ErrInvalid) && (says("CHECK (") || says("is NOT NULL"))
}

// brokenBy names the kind of constraint that one of DuckDB's refusals is for, or is empty.
func brokenBy(err *messages.Error) string {
	for _, kind := range []string{"CHECK", "NOT NULL"} {
		if strings.Contains(err.Message, kind+" constraint failed") {
			return kind
		}
	}
	if codeOfDuckDB(err) == messages.ErrConflict {
		return "UNIQUE"
	}
	return ""
}
