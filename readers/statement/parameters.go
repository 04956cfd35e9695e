package statement

import (
	"database/sql"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// Parameters returns values by the folded name of the parameter that each is for: that of
// a [sql.NamedArg], or else its number.
func Parameters(values []any) map[string]any {
	byName := make(map[string]any, len(values))
	for i, value := range values {
		if named, ok := value.(sql.NamedArg); ok {
			byName[messages.FoldName(named.Name)] = named.Value
		} else {
			byName[strconv.Itoa(i+1)] = value
		}
	}
	return byName
}
