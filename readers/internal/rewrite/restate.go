package rewrite

import (
	"errors"
	"regexp"
	"strings"

	"github.com/leatdb/leat/messages"
)

// traces are what a rewrite leaves in the expressions that DuckDB's errors quote.
var traces = regexp.MustCompile(
	sourcePrefix + `\d+( AS )?| EXCLUDE \((?:(?:"(?:[^"]|"")*"|\w+)\._leat_[a-z]+(?:, )?)+\)`)

// ourColumn ends the error of a cast whose input has a name of ours, and not a system column's.
var ourColumn = regexp.MustCompile(` when casting from source column (_leat_\w*_\d+|UNNEST\(\$\d+\))$`)

// unlikeElements matches DuckDB's refusal of an IN whose list has another type of element, and captures both types.
var unlikeElements = regexp.MustCompile(`^Cannot deduce template type 'T' in function: '(?:contains|` +
	anyListFunction + `)\(T\[\], T\).*? - '(.*?)', from first occurrence - '(.*?)', which is incompatible`)

// Restate returns an error from running a rewritten query in the terms of the user's.
func Restate(err error) error {
	coded, ok := errors.AsType[*messages.Error](err)
	if !ok || coded.Code == messages.ErrNotFound { // an unknown name is quoted as the user wrote it
		return err
	}
	if _, lost, isLost := strings.Cut(coded.Message, LostMark); isLost {
		return messages.ErrSchemaChanged.Errorf("%s, and a view needs it: replace that view", lost)
	}
	restated := *coded
	restated.Message = traces.ReplaceAllString(ourColumn.ReplaceAllString(coded.Message, ""), "")
	// "Values list" is DuckDB's term for any table that it does not store.
	if rest, ok := strings.CutPrefix(restated.Message, "Values list "); ok {
		restated.Message = "Table " + rest
	}
	if given := notAList.FindStringSubmatch(restated.Message); given != nil {
		restated.Message = inTakes + ", but was given " + given[1]
	}
	if types := unlikeElements.FindStringSubmatch(restated.Message); types != nil {
		restated.Message = "a value of type " + types[2] + " cannot be looked for in a list of " + types[1] +
			": cast the list to " + types[2] + "[], or give it values of that type"
	}
	return &restated
}
