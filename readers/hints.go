//go:build cgo

package readers

import (
	"errors"
	"regexp"
	"strings"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/statement"
)

var (
	// unknownColumn matches DuckDB's ways to say so. Its candidates include names that are
	// nothing like the one given, and lack the system columns.
	unknownColumn = regexp.MustCompile(`^((?:Referenced column|Column|Table ".*" does not have a column named) "(.*?)"` +
		`(?: (?:in \w+ list )?not found in FROM clause| does not exist on \w+ side of join)?)!?(?: Candidate bindings:[ :]*(".*"))?$`)
	candidate = regexp.MustCompile(`([^".]+)"(?:, |$)`)
)

// restate puts a statement's error in the user's terms, and suggests a column for one that is unknown.
func restate(s actors.Statement, err error) error {
	err = rewrite.Restate(err)
	coded, ok := errors.AsType[*messages.Error](err)
	if !ok || coded.Code != messages.ErrInvalid {
		return err
	}
	unknown := unknownColumn.FindStringSubmatch(coded.Message)
	if unknown == nil {
		return err
	}
	if messages.FoldName(unknown[2]) == messages.IDColumn {
		return reworded(coded, unknown[1]+" (only a stream that declares an identity has "+messages.IDColumn+")")
	}
	var names []string
	for _, match := range candidate.FindAllStringSubmatch(unknown[3], -1) {
		names = append(names, match[1])
	}
	reads := statement.Reads(s.Text)
	for relation := range s.View.Relations() {
		if reads(relation.Name) {
			names = append(names, allColumns(relation)...)
		}
	}
	return reworded(coded, unknown[1]+suggest.Hint(unknown[2], names))
}

// hintColumn adds a suggestion to the store's refusal of one of some columns of a relation.
func hintColumn(err error, state *journal.State, target messages.Target, given ...string) error {
	coded, ok := errors.AsType[*messages.Error](err)
	if !ok || !strings.Contains(coded.Message, " has no column ") {
		return err
	}
	if relation, _ := state.Find(target); relation != nil {
		for _, name := range given {
			if relation.Schema().Index(name) < 0 {
				return reworded(coded, coded.Message+suggest.Hint(name, ownColumns(relation)))
			}
		}
	}
	return err
}

func reworded(err *messages.Error, message string) error {
	other := *err
	other.Message = message
	return &other
}
