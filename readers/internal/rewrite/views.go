package rewrite

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// The name of a plain view is replaced by the tree of its query, before anything else is rewritten or checked. In
// that tree each relation takes a name that no WITH clause may have, so the outer query cannot capture it.

// BoundPrefix starts a name that stands for one generation of a relation, with the columns that it had at a moment.
const BoundPrefix = "_leat_bound_"

// IsBound reports whether a name is such a one.
func IsBound(name string) bool { return strings.HasPrefix(messages.FoldName(name), BoundPrefix) }

// LostMark starts the text of an error that a query raises on reading a column which has been dropped.
const LostMark = "_leat_lost: "

// PlainView is a view that stores no rows.
type PlainView struct {
	Name    string
	SQL     string
	Columns []ViewColumn
	Sources map[string]string // the bound name of each relation that SQL names, by its folded name there
}

// ViewColumn is a column of a view, and the column of its query that gives it.
type ViewColumn struct{ Name, Given string }

// Views returns the plain view that has a name, or nil if the name is not a view's. A nil Views is for a query that
// was printed from another, in which the views have been expanded already.
type Views func(name string) (*PlainView, error)

// These bound what views add to one query. A few views that each name the last twice would otherwise be a huge one.
const (
	maxViewDepth = 32
	maxViewUses  = 256
	maxViewBytes = 1 << 20
)

// viewMark is a key of ours in a subquery that stands for a view. DuckDB ignores it.
const viewMark = "leat_view"

// viewAlias names a view's own query within the subquery that stands for the view.
const viewAlias = "_leat_view"

// expander expands the views of one query.
type expander struct {
	*Query
	ctx         context.Context
	views       Views
	uses, bytes int
}

// parse is [asWritten] with the views expanded. depth is how many views the query is inside.
func (views Views) parse(
	ctx context.Context, duck DuckDB, statementText string, at statement.Range, params []any, depth int,
) (*Query, error) {
	q, err := asWritten(ctx, duck, statementText, at, params)
	if err != nil || views == nil {
		return q, err
	}
	e := expander{Query: q, ctx: ctx, views: views}
	return q, e.expand(q.root, nil, depth)
}

// NewDefinition is [Views.New] for the query of a view that is being made.
func (views Views) NewDefinition(ctx context.Context, duck DuckDB, resolve Resolver, sql string) (*Query, error) {
	q, err := views.parse(ctx, duck, sql, statement.Range{End: len(sql)}, nil, 1)
	switch {
	case err != nil:
		return nil, err
	case len(q.uses) > 0:
		return nil, messages.ErrInvalid.Errorf("a view's query cannot have parameters")
	case contains(q.root, func(n node) bool { return child(n, "literal")["text"] == openValues }):
		return nil, messages.ErrInvalid.Errorf(
			"a view's columns are fixed, so a PIVOT in it lists its values with IN (…)")
	}
	if err := checkLasting(q.root); err != nil {
		return nil, err
	}
	return q, q.rewrite(ctx, resolve, nil)
}

// expand expands the views in a query, which is that of a view unless within is nil.
func (e *expander) expand(query node, within *PlainView, depth int) error {
	tables := relationsIn(query, nil)
	names, views := make([]string, len(tables)), make([]*PlainView, len(tables))
	changes := within != nil
	for i, table := range tables {
		var err error
		if names[i], err = within.nameOf(text(table, "table_name")); err != nil {
			return err
		}
		if views[i], err = e.views(names[i]); err != nil {
			return err
		}
		changes = changes || views[i] != nil
	}
	if !changes {
		return nil
	}
	namer := editor{Query: e.Query, ctx: e.ctx, picks: isBaseTable, change: func(node) error { return nil }}
	if err := namer.edit(query); err != nil {
		return err
	}
	for i, table := range tables {
		table["alias"] = cmp.Or(text(table, "alias"), text(table, "table_name"))
		if views[i] == nil && within != nil {
			table["table_name"], table["qualified_name"] = names[i], node{"path": []any{names[i]}}
		} else if views[i] != nil {
			if err := e.replace(table, views[i], depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func isBaseTable(n node) bool { return n["type"] == "BASE_TABLE" }

// nameOf returns the name by which to find a relation that the view's query names. A nil view is the user's query.
func (v *PlainView) nameOf(written string) (string, error) {
	folded := messages.FoldName(written)
	switch {
	case v == nil && !IsBound(written):
		return written, nil
	case v != nil && v.Sources[folded] != "":
		return v.Sources[folded], nil
	}
	return "", messages.ErrNotFound.Errorf("there is no relation named %.300q", written)
}

// replace makes a table that names a view into a subquery.
func (e *expander) replace(table node, view *PlainView, depth int) error {
	e.uses++
	switch {
	case table["at_clause"] != nil:
		return messages.ErrInvalid.Errorf(
			"AT applies to a relation that has a history, and %q is a view: put AT in its query", view.Name)
	case depth > maxViewDepth:
		return messages.ErrTooLarge.Errorf("the query has views within views more than %d deep", maxViewDepth)
	case e.uses > maxViewUses, e.bytes > maxViewBytes:
		return messages.ErrTooLarge.Errorf("the query uses views more than %d times or for more than %d bytes of SQL, "+
			"counting those within others: materialize one", maxViewUses, maxViewBytes)
	}
	e.bytes += len(view.SQL)
	own, err := asWritten(e.ctx, e.duck, view.SQL, statement.Range{End: len(view.SQL)}, nil)
	if err != nil {
		return err
	}
	e.copied += own.copied
	if err := e.expand(own.root, view, depth); err != nil {
		return err
	}
	forgetLocations(own.root)

	// Its columns are taken by name, as a star over a struct that has gained a field moves those after it.
	items := make([]node, len(view.Columns))
	for i, c := range view.Columns {
		items[i] = aliased(columnNamed(viewAlias, c.Given), c.Name)
	}
	inner := subquery(own.root)
	inner["alias"], inner["sample"], inner[viewMark] = viewAlias, nil, true
	outer := subquery(selectFrom(inner, items...))
	outer["sample"], outer["column_name_alias"], outer[viewMark] = table["sample"], table["column_name_alias"], true
	become(table, outer)
	return nil
}

// relationsIn returns the tables under a value that name relations, and not the WITH clauses in force.
func relationsIn(value any, ctes []string) (tables []node) {
	if parts, isList := value.([]any); isList {
		for _, part := range parts {
			tables = append(tables, relationsIn(part, ctes)...)
		}
		return tables
	}
	n, _ := value.(node)
	for _, cte := range elements[node](child(n, "cte_map")["map"]) {
		tables = append(tables, relationsIn(cte, ctes)...)
		ctes = append(slices.Clip(ctes), text(cte, "key"))
	}
	if isBaseTable(n) && namesRelation(path(n), ctes) {
		tables = append(tables, n)
	}
	for _, key := range sortedKeys(n) {
		switch {
		case key == "cte_map":
		case key == "right" && n["type"] == "RECURSIVE_CTE_NODE":
			tables = append(tables, relationsIn(n[key], append(slices.Clip(ctes), text(n, "cte_name")))...)
		default:
			tables = append(tables, relationsIn(n[key], ctes)...)
		}
	}
	return tables
}

func namesRelation(parts, ctes []string) bool {
	return inMainSchema(parts) && (len(parts) > 1 || !hasName(ctes, parts[0]))
}

// derivedTable rewrites a subquery in FROM. One that stands for a view sees nothing of the query around it but terms.
func (w *walker) derivedTable(table node, at place, terms []Term) error {
	if table[viewMark] == nil {
		return w.parts(table, at.intoTable())
	}
	return w.query(child(child(table, "subquery"), "node"), place{
		asTable: true, outerTerms: termsOn(table, text(table, "alias"), terms),
	})
}
