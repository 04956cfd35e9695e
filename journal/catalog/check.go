package catalog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// CheckColumns returns the current columns under the names that a check knows them by. One that has been added since
// has a name that no check can have used.
func (e *Entry) CheckColumns(check Check) *messages.Schema {
	then, now := e.versions[check.Version], e.Version()
	columns := now.Schema.Columns()
	for i, id := range now.IDs {
		columns[i] = messages.Column{Name: "_leat_added_" + strconv.Itoa(i), Type: columns[i].Type}
		if position := then.Position(id); position >= 0 {
			columns[i].Name = then.Schema.Column(position).Name
		}
	}
	bound, _ := messages.NewSchema(columns...) // their types were in a schema before
	return bound
}

// namesAndStrings matches a string, or a name together with what shows that it is not a column's: it is a field's,
// a type's or a function's.
var namesAndStrings = regexp.MustCompile(
	`'(?:[^']|'')*'|(\.\s*|::\s*|(?i:\bAS)\s+)?("(?:[^"]|"")*"|[\pL\pN_][\pL\pN_$]*)(\s*\()?`)

// CheckText returns a check as it is shown, with the names that its columns have now. What is evaluated is always
// the text as it was written.
func (e *Entry) CheckText(check Check) string {
	then, now := e.versions[check.Version], e.Version()
	if then == now {
		return check.SQL
	}
	return namesAndStrings.ReplaceAllStringFunc(check.SQL, func(match string) string {
		parts := namesAndStrings.FindStringSubmatch(match)
		name := parts[2]
		if strings.HasPrefix(name, `"`) {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		was := then.Schema.Index(name)
		if was < 0 || parts[1] != "" || parts[3] != "" {
			return match
		}
		is := now.Position(then.IDs[was])
		if is < 0 || now.Schema.Column(is).Name == then.Schema.Column(was).Name {
			return match
		}
		return messages.QuoteName(now.Schema.Column(is).Name)
	})
}
