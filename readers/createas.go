//go:build cgo

package readers

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
	"github.com/leatdb/leat/readers/statement"
)

// createAs makes a relation, and streams the rows of a query into the commit that makes it.
func (e *engine) createAs(ctx context.Context, s plan.Statement, create statement.CreateAs) (messages.Receipt, error) {
	if s.Create == nil {
		return messages.Receipt{}, errSnapshotWrite
	}
	target := messages.Target{Name: create.Definition.Name}
	if _, err := s.State.Lookup(target); err == nil && create.IfAbsent {
		return messages.Receipt{}, nil
	}
	rows, err := e.queriedRows(ctx, s, create.Query)
	if err != nil {
		return messages.Receipt{}, err
	}
	defer rows.close()
	definition, err := definitionOf(create, rows.query.Schema())
	if err != nil {
		return messages.Receipt{}, err
	}
	blank, err := s.State.Blank(definition)
	if err != nil {
		return messages.Receipt{}, err
	}
	if err := rows.match(statement.Insert{Relation: target.Name}, blank); err != nil {
		return messages.Receipt{}, err
	}
	receipt, err := rows.send(ctx, s.Create, &messages.Ingest{Relation: target, Create: &definition})
	if errors.Is(err, messages.ErrExists) && create.IfAbsent {
		return messages.Receipt{}, nil
	}
	return receipt, err
}

// definitionOf returns the relation that holds a result. As in DuckDB, a repeated name gains a suffix.
func definitionOf(create statement.CreateAs, result *messages.Schema) (messages.Definition, error) {
	d := create.Definition
	d.Columns = result.Columns()
	if len(create.Names) > len(d.Columns) {
		return d, messages.ErrInvalid.Errorf("the query has %d columns, but %d names are given for them",
			len(d.Columns), len(create.Names))
	}
	names := slices.Clone(schema.LayoutOf(result).Labels().Names)
	copy(names, create.Names)
	for i, name := range names {
		isName := func(other string) bool { return messages.FoldName(other) == messages.FoldName(name) }
		d.Columns[i].Name, d.Columns[i].NotNull = name, slices.ContainsFunc(d.Identity, isName)
	}
	return d.Checked()
}
