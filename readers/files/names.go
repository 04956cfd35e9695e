package files

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
)

// matcher finds a schema's columns by the names that a file gives them: "Order ID" is order_id.
type matcher struct {
	schema *messages.Schema
	loose  map[string]int // -1 for a name that two columns share
}

func newMatcher(schema *messages.Schema) *matcher {
	m := &matcher{schema, map[string]int{"": -1}}
	for i, column := range schema.Columns() {
		name := looseName(column.Name)
		if _, shared := m.loose[name]; shared {
			i = -1
		}
		m.loose[name] = i
	}
	return m
}

func looseName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// position returns the column's place in the schema, or -1.
func (m *matcher) position(name string) int {
	if i := m.schema.Index(name); i >= 0 {
		return i
	}
	if i, ok := m.loose[looseName(name)]; ok && !strings.HasPrefix(messages.FoldName(name), "_leat_") {
		return i
	}
	return -1
}

func (m *matcher) unknown(at place) error {
	const most = 20
	if err := checkColumnName(at.column); err != nil {
		return at.refuse(err)
	}
	var names []string
	for _, column := range m.schema.Columns() {
		names = append(names, column.Name)
	}
	listed := fmt.Sprintf("%q", names[:min(len(names), most)])
	if len(names) > most {
		listed += " and others"
	}
	return at.invalid("there is no such column among %s, and --skip-unknown leaves it out%s",
		listed, suggest.Hint(at.column, names))
}
