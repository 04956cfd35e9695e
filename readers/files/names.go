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

// binding is how a file's columns fill a schema's.
type binding struct {
	positions []int // in the schema, of each of the file's columns; -1 for one that is left out
	absent    []int // the schema's columns that the file lacks
	remarks   []string
}

func (m *matcher) bind(names []string, at place, skipUnknown bool) (b binding, _ error) {
	namedAs := make([]string, m.schema.Len())
	for _, name := range names {
		position := m.position(name)
		switch {
		case position < 0 && skipUnknown:
		case position < 0:
			return b, m.unknown(at.in(name))
		case namedAs[position] != "":
			return b, at.invalid("both %q and %q name the column %q",
				namedAs[position], name, m.schema.Column(position).Name)
		default:
			namedAs[position] = name
		}
		b.positions = append(b.positions, position)
	}
	if slices.Max(namedAs) == "" {
		return b, at.invalid("it names none of the columns of the relation")
	}
	var absent, defaulted []string
	for position, name := range namedAs {
		switch column := m.schema.Column(position); {
		case name != "":
			continue
		case column.Default != "":
			defaulted = append(defaulted, column.Name)
		case column.NotNull:
			return b, at.in(column.Name).invalid("the file lacks this column, which is NOT NULL")
		default:
			absent = append(absent, column.Name)
		}
		b.absent = append(b.absent, position)
	}
	if absent != nil {
		b.remarks = []string{fmt.Sprintf("columns that the file lacks, and that are NULL in new rows: %q", absent)}
	}
	if defaulted != nil {
		b.remarks = append(b.remarks,
			fmt.Sprintf("columns that the file lacks, and that have their defaults in new rows: %q", defaulted))
	}
	return b, nil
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
