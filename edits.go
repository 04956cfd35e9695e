package leat

import "github.com/leatdb/leat/messages"

// Edits takes what the function of [DeclareTableTransform] does to its table. They take effect in order.
type Edits[T any] struct {
	runs messages.Edits
	// The run in progress is one of these.
	upserts []T
	deletes primaryKeys
}

// Upsert adds rows, or replaces those that have their primary keys.
func (e *Edits[T]) Upsert(rows ...T) {
	if len(e.deletes) > 0 {
		e.endRun()
	}
	e.upserts = append(e.upserts, rows...)
}

// Delete removes the row with a primary key, which has a value for each of its columns, if there is one.
func (e *Edits[T]) Delete(key ...any) {
	if len(e.upserts) > 0 {
		e.endRun()
	}
	e.deletes = append(e.deletes, keyOf(key...))
}

func (e *Edits[T]) endRun() {
	switch {
	case len(e.upserts) > 0:
		e.runs = append(e.runs, messages.Edit{Action: messages.UpsertRows, Rows: messages.Structs(e.upserts)})
	case len(e.deletes) > 0:
		e.runs = append(e.runs, messages.Edit{Action: messages.DeleteRows, Rows: e.deletes})
	}
	e.upserts, e.deletes = nil, nil
}

// primaryKeys is the rows of a delete. They take their columns from the builder, which has the primary key's in order.
type primaryKeys []messages.Key

func (keys primaryKeys) AppendTo(builder *messages.Builder) error {
	columns := builder.Schema().Columns()
	rows := make([]Row, len(keys))
	for i, key := range keys {
		if len(key) != len(columns) {
			return ErrInvalid.Errorf("a delete has %d values, and the primary key has %d", len(key), len(columns))
		}
		rows[i] = Row{}
		for j, column := range columns {
			rows[i][column.Name] = key[j]
		}
	}
	return messages.Structs(rows).AppendTo(builder)
}
