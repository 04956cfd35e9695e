package rewrite

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
)

// DuckDB has no way to declare a hidden column. So a reference carries a system column
// only where the query names it, as an ordinary column after the relation's own, and
// this file takes it back out of everything that means "all the columns": a star,
// COLUMNS, a natural join, a position, and the row as a struct.

var systemColumns = []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn, messages.IDColumn}

// systemNames returns the system columns that are named under a node, but for its
// own WITH clause, which cannot see its FROM clause.
func systemNames(n node) []string {
	var named []string
	note := func(n node) bool {
		for _, names := range []any{n["column_names"], n["using_columns"], n["path"], n["groups"]} {
			for _, name := range elements[string](names) {
				name = messages.FoldName(name)
				if slices.Contains(systemColumns, name) && !slices.Contains(named, name) {
					named = append(named, name)
				}
			}
		}
		return n["class"] != "CONSTANT"
	}
	note(n)
	for key, part := range n {
		if key != "cte_map" {
			visit(part, note)
		}
	}
	slices.Sort(named)
	return named
}

// covered returns the bindings that a star stands for.
func covered(star node, at place) []*binding {
	if name := text(star, "relation_name"); name != "" {
		if b, _ := at.scope.find(name); b != nil {
			return []*binding{b}
		}
	} else if at.scope != nil {
		return at.scope.bindings
	}
	return nil
}

func (w *walker) star(n node, at place) error {
	bindings := covered(n, at)
	if picker := child(n, "expr"); picker != nil {
		if name := listsHidden(picker, bindings); name != "" {
			return messages.ErrInvalid.Errorf("COLUMNS cannot pick the system column %q: name it outside COLUMNS", name)
		}
		// COLUMNS(picker) takes no EXCLUDE, but a star inside the picker does.
		if picksHidden(picker, bindings) {
			filter, err := w.expression(w.ctx, "list_filter(*, lambda name: regexp_matches(name, "+placeholder+"))")
			if err != nil {
				return err
			}
			n["expr"] = fill(filter, picker)
			w.edits++
		}
		return w.parts(n, at)
	}
	if err := w.parts(n, at); err != nil {
		return err
	}
	for _, b := range bindings {
		for _, column := range b.hidden {
			if hasName(elements[string](n["exclude_list"]), column) {
				continue
			}
			excluded := node{"catalog": "", "schema": "", "table": b.name, "column": column}
			n["qualified_exclude_list"] = append(list(n, "qualified_exclude_list"), excluded)
			w.edits++
		}
	}
	return nil
}

// pattern returns the regular expression of COLUMNS('…'). DuckDB's are RE2's, as Go's are.
func pattern(picker node) *regexp.Regexp {
	if literal := child(picker, "literal"); literal["kind"] == "STRING" {
		if compiled, err := regexp.Compile(text(literal, "text")); err == nil {
			return compiled
		}
	}
	return nil
}

// picksHidden reports whether a picker is a pattern that may match a hidden column.
func picksHidden(picker node, bindings []*binding) bool {
	if compiled := pattern(picker); compiled != nil {
		hidesMatch := func(b *binding) bool { return slices.ContainsFunc(b.hidden, compiled.MatchString) }
		return slices.ContainsFunc(bindings, hidesMatch)
	}
	return anyHidden(bindings) && len(starsOf(picker)) == 0 && picker["function_name"] != "list_value"
}

// listsHidden returns the name of a hidden column that is in COLUMNS(['…']), if there is one.
func listsHidden(picker node, bindings []*binding) string {
	if picker["function_name"] != "list_value" {
		return ""
	}
	for _, argument := range elements[node](picker["arguments"]) {
		name := text(child(child(argument, "expression"), "literal"), "text")
		if slices.ContainsFunc(bindings, func(b *binding) bool { return hasName(b.hidden, name) }) {
			return name
		}
	}
	return ""
}

var capture = regexp.MustCompile(`\\[\\0-9]`)

// expandCaptures turns COLUMNS('(a.*)') AS "x_\1" into an item for each column that it
// picks, if it would pick a hidden one. [walker.star] would replace the pattern by a filter, which has no groups.
func (w *walker) expandCaptures(item node, at place) ([]node, error) {
	alias := text(item, "alias")
	if !capture.MatchString(alias) {
		return []node{item}, nil
	}
	stars := starsOf(item)
	if len(stars) == 0 {
		return []node{item}, nil
	}
	picker := child(stars[0], "expr")
	compiled := pattern(picker)
	if compiled == nil || !picksHidden(picker, at.scope.bindings) {
		return []node{item}, nil
	}
	columns, err := w.columns(at.scope.bindings...)
	if err != nil {
		return nil, err
	}
	var items []node
	for i, column := range columns {
		groups := compiled.FindStringSubmatch(column)
		if groups == nil || slices.Contains(columns[:i], column) {
			continue
		}
		one := clone(item)
		for _, star := range starsOf(one) {
			star["expr"] = constant("STRING", "^"+regexp.QuoteMeta(column)+"$")
		}
		one["alias"] = capture.ReplaceAllStringFunc(alias, func(mark string) string {
			group := int(mark[1] - '0')
			if group > 0 && group < len(groups) && mark != `\\` {
				return strings.ReplaceAll(groups[group], `\`, `\\`)
			}
			return mark
		})
		items = append(items, one)
	}
	if len(items) == 0 {
		return []node{item}, nil
	}
	return items, nil
}

// natural turns a natural join into one USING the columns that both sides show.
func (w *walker) natural(join node, left, right []*binding) error {
	if !anyHidden(left) && !anyHidden(right) {
		return nil
	}
	leftColumns, err := w.columns(left...)
	if err != nil {
		return err
	}
	rightColumns, err := w.columns(right...)
	if err != nil {
		return err
	}
	var shared []string
	for _, column := range leftColumns {
		if column != "" && hasName(rightColumns, column) && !hasName(shared, column) {
			shared = append(shared, column)
		}
	}
	if len(shared) == 0 {
		return messages.ErrInvalid.Errorf("the two sides of the NATURAL JOIN have no column in common")
	}
	join["ref_type"], join["using_columns"] = "REGULAR", listOf(shared...)
	w.edits++
	return nil
}

// position moves #n past the hidden columns that come before it.
func (w *walker) position(n node, at place) error {
	if at.scope == nil || !anyHidden(at.scope.bindings) {
		return nil
	}
	written, err := strconv.Atoi(fmt.Sprint(n["index"]))
	if err != nil {
		return messages.ErrInvalid.Errorf("there is no column #%v", n["index"])
	}
	shown, hidden := 0, 0
	for _, b := range at.scope.bindings {
		columns, err := w.columns(b)
		if err != nil {
			return err
		}
		shown += len(columns)
		if written <= shown {
			n["index"] = json.Number(strconv.Itoa(written + hidden))
			w.edits++
			return nil
		}
		hidden += len(b.hidden)
	}
	return messages.ErrInvalid.Errorf("there is no column #%d: there are %d columns", written, shown)
}

// rowNamed returns the binding whose whole row a bare name means, if it has hidden columns.
func (w *walker) rowNamed(name string, at place) (*binding, error) {
	b, home := at.scope.find(name)
	if b == nil || len(b.hidden) == 0 || hasName(at.locals, name) {
		return nil, nil
	}
	for s := at.scope; s != home.outer; s = s.outer {
		for _, other := range s.bindings {
			// An invalid table is ignored here, since running the query reports it.
			columns, err := w.columns(other)
			if err != nil && !errors.Is(err, messages.ErrInvalid) {
				return nil, err
			}
			if hasName(columns, name) {
				return nil, nil
			}
		}
	}
	return b, nil
}

// wholeRow spells out the struct that a relation's name stands for.
func (w *walker) wholeRow(reference node, at place) error {
	names := elements[string](reference["column_names"])
	if len(names) != 1 {
		return nil
	}
	b, err := w.rowNamed(names[0], at)
	if b == nil {
		return err
	}
	fields := make([]string, len(b.columns))
	for i, column := range b.columns {
		fields[i] = fmt.Sprintf("%s := %s.%[1]s", messages.QuoteName(column), messages.QuoteName(b.name))
	}
	row, err := w.expression(w.ctx, "struct_pack("+strings.Join(fields, ", ")+")")
	if err != nil {
		return err
	}
	become(reference, row)
	w.edits++
	return nil
}

// unchain turns r.f(x) into f(r, x) where r is a whole row, so that wholeRow meets it.
func (w *walker) unchain(call node, at place) error {
	parts := path(call)
	if len(parts) != 2 {
		return nil
	}
	b, err := w.rowNamed(parts[0], at)
	if b == nil {
		return err
	}
	moveIntoArguments(call, columnNamed(parts[0]))
	return nil
}
