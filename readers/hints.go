//go:build cgo

package readers

import (
	"errors"
	"regexp"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
	"github.com/leatdb/leat/readers/statement"
)

var (
	// unknownColumn matches DuckDB's messages for a column that does not exist. Its groups are the message
	// without DuckDB's candidates, the column's name, and those candidates. We make our own suggestion,
	// since DuckDB's include names that are nothing like the one given, and lack the system columns.
	unknownColumn = regexp.MustCompile(
		`^((?:Referenced column|Column|Table ".*" does not have a column named) "(.*?)"` +
			`(?: (?:in \w+ list )?not found in FROM clause| does not exist on \w+ side of join)?)!?` +
			`(?: Candidate bindings:[ :]*(".*"))?$`)
	candidate = regexp.MustCompile(`([^".]+)"(?:, |$)`)

	// errorPosition matches the end of a syntax error. When the query is one that we built from
	// the user's statement, that position means nothing to the user.
	errorPosition = regexp.MustCompile(` \(line \d+, column \d+\)$`)
)

// restate puts a statement's error in the user's terms, and suggests a column for one that is unknown.
func restate(s plan.Statement, err error) error {
	err = rewrite.Restate(err)
	coded, ok := errors.AsType[*messages.Error](err)
	if !ok || coded.Code != messages.ErrInvalid {
		return err
	}
	unknown := unknownColumn.FindStringSubmatch(coded.Message)
	if unknown == nil {
		return err
	}
	message, column, candidates := unknown[1], unknown[2], unknown[3]
	if messages.FoldName(column) == messages.IDColumn {
		return reworded(coded, message+" (only a stream that declares an identity has "+messages.IDColumn+")")
	}
	var names []string
	for _, match := range candidate.FindAllStringSubmatch(candidates, -1) {
		names = append(names, match[1])
	}
	reads := statement.Reads(s.Text)
	for relation := range s.State.Listed() {
		if reads(relation.Name) {
			names = append(names, sqlcolumns.All(relation)...)
		}
	}
	return reworded(coded, message+suggest.Hint(column, names))
}

// hintColumn adds a suggestion to an error which says that a relation lacks one of the given columns.
func hintColumn(err error, state *journal.State, target messages.Target, given ...string) error {
	coded, ok := errors.AsType[*messages.Error](err)
	if !ok || !strings.Contains(coded.Message, " has no column ") {
		return err
	}
	relation, _ := state.Find(target)
	if relation == nil {
		return err
	}
	for _, name := range given {
		if relation.Schema().Index(name) < 0 {
			return reworded(coded, coded.Message+suggest.Hint(name, sqlcolumns.Own(relation)))
		}
	}
	return err
}

func reworded(err *messages.Error, message string) error {
	other := *err
	other.Message = message
	return &other
}

// withoutPosition returns a syntax error without its line and column.
func withoutPosition(err *messages.Error) error {
	return reworded(err, errorPosition.ReplaceAllString(err.Message, ""))
}
