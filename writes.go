package leat

import "github.com/leatdb/leat/messages"

// Write is a write that has not been made yet, for [DB.Commit] or [Tx.Write].
type Write = messages.Write

// Appending returns the write that [DB.Append] would make.
func Appending(name string, rows messages.Rows, options ...WriteOption) Write {
	return appending(messages.Target{Name: name}, rows, options)
}

func appending(target messages.Target, rows messages.Rows, options []WriteOption) *messages.Append {
	request := &messages.Append{Relation: target, Rows: rows}
	for _, option := range options {
		option.applyToWrite(&request.Terms)
	}
	return request
}

// Acking returns the write that [DB.Ack] would make.
func Acking(subscription string, commit Cursor) Write {
	return &messages.Ack{Subscription: subscription, Cursor: commit}
}

// Cancelling returns the write that cancels a [Timer]. It does nothing if none has the name.
func Cancelling(timer string) Write {
	return Appending(messages.Timers, messages.Structs([]Row{{"name": timer}}), As(messages.DeleteRows))
}

// Appending returns the write that [Stream.Append] would make.
func (s *Stream[T]) Appending(rows []T, options ...WriteOption) Write {
	return appending(s.target, messages.Structs(rows), options)
}

func (t *Table[T]) writing(action messages.Action, rows messages.Rows, options []WriteOption) *messages.Append {
	request := appending(t.target, rows, options)
	request.Action = action
	return request
}

// Inserting returns the write that [Table.Insert] would make.
func (t *Table[T]) Inserting(rows []T, options ...WriteOption) Write {
	return t.writing(messages.InsertRows, messages.Structs(rows), options)
}

// Upserting returns the write that [Table.Upsert] would make.
func (t *Table[T]) Upserting(rows []T, options ...WriteOption) Write {
	return t.writing(messages.UpsertRows, messages.Structs(rows), options)
}

// Updating returns the write that [Table.Update] would make.
func (t *Table[T]) Updating(rows []T, options ...WriteOption) Write {
	return t.writing(messages.UpdateRows, messages.Structs(rows), options)
}

// Deleting returns the write that [Table.Delete] would make.
func (t *Table[T]) Deleting(keys []any, options ...WriteOption) Write {
	rows, err := t.keyRows(keys)
	if err != nil {
		rows = refusedRows{err}
	}
	return t.writing(messages.DeleteRows, rows, options)
}

// refusedRows stands for rows that could not be made, and refuses the write that has them.
type refusedRows struct{ cause error }

func (r refusedRows) AppendTo(*messages.Builder) error { return r.cause }
