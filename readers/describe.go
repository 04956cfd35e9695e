//go:build cgo

package readers

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// shownRelation is a row of SHOW TABLES.
type shownRelation struct {
	Name string `leat:"name"`
	Kind string `leat:"kind"`
}

// describedColumn is a row of DESCRIBE.
type describedColumn struct {
	Name       string  `leat:"column_name"`
	Type       string  `leat:"column_type"`
	NotNull    bool    `leat:"not_null"`
	Key        bool    `leat:"key"`
	Identity   bool    `leat:"identity"`
	PrimaryKey bool    `leat:"primary_key"`
	Default    *string `leat:"default"`
	Check      *string `leat:"check"`
}

func showTables(s plan.Statement) (plan.Source, error) {
	if err := cmp.Or(takesNoParameters(s), noteCatalogRead(s)); err != nil {
		return nil, err
	}
	var rows []shownRelation
	for relation := range s.State.Listed() {
		rows = append(rows, shownRelation{relation.Name, string(relation.Kind)})
	}
	return resultOf(rows)
}

func (e *engine) describe(ctx context.Context, s plan.Statement, name string) (plan.Source, error) {
	if err := cmp.Or(takesNoParameters(s), noteCatalogRead(s)); err != nil {
		return nil, err
	}
	if r, _ := s.State.Lookup(messages.Target{Name: name}); r != nil && r.Kind == messages.PlainView {
		return e.describeView(ctx, s, name)
	}
	relation, err := s.State.Find(messages.Target{Name: name})
	if errors.Is(err, messages.ErrUnauthorized) { // a token may know the columns of what it only inserts into
		relation, err = s.State.Lookup(messages.Target{Name: name})
	}
	if err != nil {
		return nil, err
	}
	rows := columnRows(relation.Definition())
	for _, check := range relation.Checks {
		columns := relation.CheckColumns(check)
		prepared, err := e.PrepareCheck(ctx, check.SQL, columns)
		if err != nil {
			return nil, err
		}
		for _, name := range prepared.Uses() {
			row, text := &rows[columns.Index(name)], "("+relation.CheckText(check)+")"
			if row.Check != nil {
				text = *row.Check + " AND " + text
			}
			row.Check = &text
		}
	}
	return resultOf(rows)
}

// noteCatalogRead tells a statement's transaction, if it has one, that it depends on which relations there are.
func noteCatalogRead(s plan.Statement) error {
	if s.Within == nil {
		return nil
	}
	_, err := s.Within.Read(s.State.Relation(catalog.StreamGeneration), new(read.Selector))
	return err
}

// describeQuery binds a query, and so fails as running it would.
func (e *engine) describeQuery(ctx context.Context, s plan.Statement, query statement.Query) (plan.Source, error) {
	session, err := e.prepare(ctx, s, query)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	columns, err := session.columns(ctx, s.Params)
	if err != nil {
		return nil, err
	}
	return describeColumns(messages.Definition{Columns: columns})
}

func describeColumns(d messages.Definition) (plan.Source, error) { return resultOf(columnRows(d)) }

func columnRows(d messages.Definition) []describedColumn {
	rows := make([]describedColumn, len(d.Columns))
	for i, c := range d.Columns {
		rows[i] = describedColumn{
			Name:       c.Name,
			Type:       c.Type.String(),
			NotNull:    c.NotNull,
			Key:        slices.Contains(d.RoutingKey(), c.Name),
			Identity:   slices.Contains(d.Identity, c.Name),
			PrimaryKey: slices.Contains(d.RowKey(), c.Name),
		}
		if c.Default != "" {
			rows[i].Default = &c.Default
		}
	}
	return rows
}
