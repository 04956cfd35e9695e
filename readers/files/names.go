package files

import (
	"fmt"
	"slices"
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

// bind returns the position in the schema of each of a file's columns, or -1 for one that is left out, and
// the names of the columns that the file lacks.
func (m *matcher) bind(names []string, at place, skipUnknown bool) (_ []int, absent []string, _ error) {
	positions, namedAs := make([]int, len(names)), make([]string, m.schema.Len())
	for i, name := range names {
		position := m.position(name)
		switch {
		case position < 0 && skipUnknown:
		case position < 0:
			return nil, nil, m.unknown(at.in(name))
		case namedAs[position] != "":
			return nil, nil, at.invalid("both %q and %q name the column %q",
				namedAs[position], name, m.schema.Column(position).Name)
		default:
			namedAs[position] = name
		}
		positions[i] = position
	}
	if slices.Max(namedAs) == "" {
		return nil, nil, at.invalid("it names none of the columns of the relation")
	}
	for position, name := range namedAs {
		if column := m.schema.Column(position); name == "" && column.NotNull {
			return nil, nil, at.in(column.Name).invalid("the file lacks this column, which is NOT NULL")
		} else if name == "" {
			absent = append(absent, column.Name)
		}
	}
	return positions, absent, nil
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
