package catalog

import (
	"slices"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// This file works out what a view or a transform becomes when its query is replaced.

// Redefined returns a copy with another query, and for a view that query's columns. If those differ they are a new
// version. A plain view always gets one, since that is how its followers hear of the change.
func (e *Entry) Redefined(d messages.Definition, derivation Derivation, since timeline.Stamp) (*Entry, error) {
	derivation.Target = e.Derived.Target
	redefined := e.Changed(func(r *Record) { r.Derived = &derivation })
	same := func(a, b messages.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }
	sameColumns := slices.EqualFunc(d.Columns, e.Schema().Columns(), same)
	if e.Kind == messages.Transform || e.Kind == messages.View && sameColumns {
		return redefined, nil
	}
	var columns []Column
	for _, c := range d.Columns {
		if id, carriesOn := e.carriedOnBy(c); carriesOn {
			columns = append(columns, Column{ID: id, Column: c})
			continue
		}
		var err error
		if columns, err = e.withColumn(columns, c); err != nil {
			return nil, err
		}
	}
	return redefined.Migrated(VersionRecord{Since: since, Columns: columns})
}

// carriedOnBy returns the column of a view that one of its next query's carries on. That has the same name and, if the
// view stores rows, a type that holds their values.
func (e *Entry) carriedOnBy(next messages.Column) (ColumnID, bool) {
	position := e.Schema().Index(next.Name)
	if position < 0 {
		return 0, false
	}
	c := e.Version().Column(position)
	return c.ID, e.Kind == messages.PlainView || codec.CheckWidening(next.Type, c.Type) == nil
}

// LostKey returns a column of a view's routing key that its next query's columns do not carry on, or "". A key is fixed
// for the life of a generation, so such a query needs a new one.
func (e *Entry) LostKey(next []messages.Column) string {
	for _, name := range e.Key {
		carriesOn := func(c messages.Column) bool {
			_, holds := e.carriedOnBy(c)
			return holds && codec.SameName(c.Name, name)
		}
		if !slices.ContainsFunc(next, carriesOn) {
			return name
		}
	}
	return ""
}
