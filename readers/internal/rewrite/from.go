package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// table rewrites one part of a FROM clause, and adds what it binds to the scope.
func (w *walker) table(n node, at place, terms []Term) error {
	name := text(n, "alias")
	switch n["type"] {
	case "EMPTY":
		return nil
	case "JOIN":
		return w.join(n, at, terms)
	case "BASE_TABLE":
		return w.named(n, at, terms)
	case "PIVOT":
		if err := w.pivot(n, at); err != nil {
			return err
		}
	case "TABLE_FUNCTION":
		if err := checkTableFunction(path(child(n, "function"))); err != nil {
			return err
		}
		if name == "" {
			name = text(child(n, "function"), "function_name")
		}
		fallthrough
	case "EXPRESSION_LIST":
		if err := w.parts(n, at); err != nil {
			return err
		}
	case "SUBQUERY":
		if err := w.derivedTable(n, at, terms); err != nil {
			return err
		}
	case "SHOW_REF":
		if err := w.summary(n, at); err != nil {
			return err
		}
	default:
		return messages.ErrUnsupported.Errorf("a query cannot read from %v", n["type"])
	}
	w.noteNames(n, elements[string](n["column_name_alias"])...)
	w.rowNames = append(w.rowNames, name)
	if isCallOf(child(n, "function"), "json_each", "json_tree") {
		w.jsonNames = append(w.jsonNames, "value", "atom")
	}
	if name == "" && w.breaksTies() {
		name = at.scope.nameTable(n)
	}
	hidden := w.hiddenIn(child(child(n, "subquery"), "node"))
	at.scope.bind(&binding{name: name, table: n, ctes: at.ctes, hidden: hidden})
	return nil
}

// named rewrites a reference to a relation. One to a common table expression stays.
func (w *walker) named(n node, at place, terms []Term) error {
	parts, name := path(n), text(n, "table_name")
	b := &binding{name: text(n, "alias"), table: n, ctes: at.ctes}
	if b.name == "" {
		b.name = name
	}
	// recurring.name reads the rows of a recursive WITH. If there is none, DuckDB tries
	// the name as a file's, so one with a slash is not let through.
	recurring := len(parts) == 2 && sameName(parts[0], "recurring") && !strings.ContainsAny(name, `/\`)
	if (len(parts) == 1 || recurring) && at.cte(name) != nil {
		if n["at_clause"] != nil {
			return messages.ErrInvalid.Errorf("AT applies to a relation, and %q is a name from WITH", name)
		}
		b.hidden = w.hiddenIn(at.cte(name))
		w.rowNames = append(w.rowNames, b.name)
		w.noteNames(at.cte(name), elements[string](n["column_name_alias"])...)
		at.scope.bind(b)
		return nil
	}
	information := inInformationSchema(n)
	if information {
		if err := checkInformation(n); err != nil {
			return err
		}
	} else if !inMainSchema(parts) {
		return messages.ErrNotFound.Errorf("there is no relation %q: a store has no schemas, "+
			"so a name with a dot goes in double quotes", strings.Join(parts, "."))
	}
	renamed := elements[string](n["column_name_alias"])
	isAlias := func(column string) bool { return hasName(renamed, column) }
	system := slices.DeleteFunc(slices.Clone(at.scope.system), isAlias)
	if w.breaksTies() {
		system = append(system, OrderColumn)
	}
	point, err := w.point(n, at)
	if err != nil {
		return err
	}
	source, err := w.resolve(w.ctx, Reference{
		Name: name, Information: information, System: system, Terms: termsOn(n, b.name, terms), At: point,
	})
	if err != nil {
		return err
	}
	if len(renamed) > len(source.Columns) {
		return messages.ErrInvalid.Errorf("%q has %d columns, but %d names are given for them",
			name, len(source.Columns), len(renamed))
	}
	b.columns = slices.Concat(renamed, source.Columns[len(renamed):])
	b.hidden = source.System
	w.noteColumns(b.columns, source.Types)
	at.scope.bind(b)

	cte := fmt.Sprint(sourcePrefix, len(w.sources))
	w.sources = append(w.sources, source.SQL)
	n["table_name"], n["qualified_name"] = cte, node{"path": []any{cte}}
	n["alias"] = b.name
	w.edits++
	return nil
}

// inMainSchema reports whether a table's name has no schema, or has DuckDB's default one.
func inMainSchema(parts []string) bool {
	return len(parts) == 1 || len(parts) == 2 && sameName(parts[0], "main")
}

func (w *walker) join(n node, at place, terms []Term) error {
	left, right := termsBelow(n, terms)
	first := len(at.scope.bindings)
	if err := w.table(child(n, "left"), at, left); err != nil {
		return err
	}
	middle := len(at.scope.bindings)
	if err := w.table(child(n, "right"), at, right); err != nil {
		return err
	}
	if n["ref_type"] == "NATURAL" {
		if err := w.natural(n, at.scope.bindings[first:middle], at.scope.bindings[middle:]); err != nil {
			return err
		}
	}
	if err := w.checkMerged(n, at); err != nil {
		return err
	}
	if err := w.parts(n, at, "left", "right"); err != nil {
		return err
	}
	if err := w.breakAsOfTies(n, at.scope.bindings[middle:], at.scope); err != nil {
		return err
	}
	if n["join_type"] == "SEMI" || n["join_type"] == "ANTI" {
		at.scope.bindings = at.scope.bindings[:middle] // only the condition sees the right side
	}
	return nil
}
