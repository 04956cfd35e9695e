package astext

import (
	"regexp"
	"slices"
	"strings"
)

// null is how DuckDB spells the type of a bare NULL.
const null = `"NULL"`

// shape is a type, taken apart.
type shape struct {
	name   string   // all of it, as DuckDB spells it
	parts  []shape  // a list's element, a map's key and value, or the fields; nil for any other type
	fields []string // their names, if they have any
}

func (s shape) isText() bool { return s.name == "VARCHAR" || s.name == "JSON" }

// isTyped is false if it has nothing but NULLs, which also stand for literals that take the other side's type.
func (s shape) isTyped() bool {
	if s.parts == nil {
		return s.name != null
	}
	return slices.ContainsFunc(s.parts, shape.isTyped)
}

// maxDepth bounds the work on a name that a query has made up. No stored type comes near it.
const maxDepth = 256

var fieldName = regexp.MustCompile(`^("(?:[^"]|"")*"|\S+) `)

// parse takes what typeof gives.
func parse(name string) shape { return parseAt(name, 0) }

func parseAt(name string, depth int) shape {
	s := shape{name: name}
	kind, inside, _ := strings.Cut(strings.TrimSuffix(name, ")"), "(")
	switch bracket := strings.LastIndexByte(name, '['); {
	case depth == maxDepth:
	case bracket > 0 && strings.HasSuffix(name, "]"):
		s.parts = []shape{parseAt(name[:bracket], depth+1)}
	case kind == "STRUCT", kind == "UNION", kind == "TUPLE", kind == "MAP":
		for _, part := range split(inside) {
			if field := fieldName.FindString(part); kind == "STRUCT" || kind == "UNION" {
				s.fields = append(s.fields, strings.Trim(field, `" `))
				part = part[len(field):]
			}
			s.parts = append(s.parts, parseAt(part, depth+1))
		}
	}
	return s
}

// split cuts a list at each comma that is outside quotes and parentheses.
func split(list string) (parts []string) {
	var quote byte
	start, depth := 0, 0
	for i := range len(list) {
		switch c := list[i]; {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"', c == '\'':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			parts = append(parts, strings.TrimSpace(list[start:i]))
			start = i + 1
		}
	}
	return append(parts, strings.TrimSpace(list[start:]))
}
