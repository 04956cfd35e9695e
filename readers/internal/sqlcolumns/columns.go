//go:build cgo

package sqlcolumns

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
)

// Stamps are the system columns that every relation has. Callers must not change the slice.
var Stamps = []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn}

// Own returns the names of the columns that SELECT * gives.
func Own(relation *journal.Relation) []string {
	names := make([]string, relation.Schema().Len())
	for i := range names {
		names[i] = relation.Schema().Column(i).Name
	}
	return names
}

// System returns the names of a relation's system columns.
func System(definition messages.Definition) []string {
	if len(definition.Identity) > 0 {
		return append(slices.Clip(Stamps), messages.IDColumn)
	}
	return Stamps
}

// All returns the names of a relation's own columns, and then those of its system columns.
func All(relation *journal.Relation) []string {
	return append(Own(relation), System(relation.Definition())...)
}

// Source describes the columns that a reference to a relation may use. The caller fills in the SQL.
func Source(relation *journal.Relation, reference rewrite.Reference) rewrite.Source {
	source := rewrite.Source{Columns: Own(relation), Relation: relation.Name, Identity: identityTypes(relation)}
	source.Schema = relation.Schema()
	for _, c := range source.Schema.Columns() {
		source.Types = append(source.Types, c.Type)
	}
	for _, name := range System(relation.Definition()) {
		if slices.Contains(reference.System, name) {
			source.System = append(source.System, name)
		}
	}
	return source
}

// identityTypes lists the types of a relation's identity columns, in order.
func identityTypes(relation *journal.Relation) string {
	schema := relation.Schema()
	var types []string
	for _, name := range relation.Definition().Identity {
		types = append(types, schema.Column(schema.Index(name)).Type.String())
	}
	return strings.Join(types, ", ")
}

// Cast returns the SQL that casts an expression to a type.
func Cast(expression string, t messages.Type) string {
	return fmt.Sprintf("CAST(%s AS %s)", expression, duck.TypeSQL(t))
}

// Select returns a SELECT clause in which each column has its name, and the expression that value gives for it.
func Select(columns []messages.Column, value func(messages.Column) string) string {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = value(c) + " AS " + messages.QuoteName(c.Name)
	}
	return "SELECT " + strings.Join(items, ", ")
}

// NoRows returns a query that has the columns and gives no rows.
func NoRows(columns []messages.Column) string {
	return Select(columns, func(c messages.Column) string { return Cast("NULL", c.Type) }) + " WHERE false"
}

// WithoutRows returns a source that has a relation's columns and gives no rows.
func WithoutRows(
	state *journal.State, relation *journal.Relation, reference rewrite.Reference,
) (rewrite.Source, error) {
	source := Source(relation, reference)
	projection, err := read.Project(relation.Entry, slices.Concat(source.Columns, source.System))
	if err != nil {
		return source, err
	}
	source.SQL, source.View = NoRows(projection.Schema().Columns()), View(state, relation)
	return source, nil
}
