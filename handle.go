package leat

import (
	"context"
	"iter"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
)

// handle is what a [Stream] and a [Table] have in common.
type handle[T any] struct {
	db      *DB
	target  messages.Target
	lookup  []string // the columns that Get takes
	columns []string // that T has fields for; nil for all
}

func declare[T any](ctx context.Context, db *DB, name string, table bool) (handle[T], error) {
	definition, err := messages.DefinitionOf[T](name)
	if err != nil {
		return handle[T]{}, err
	}
	if (definition.Kind == messages.Table) != table {
		return handle[T]{}, ErrInvalid.Errorf("%T is a row of the kind %s: a table, whose key is tagged primary, "+
			"has DeclareTable, and other relations Declare", *new(T), definition.Kind)
	}
	stored, err := blocking.Declare(ctx, db.to, definition)
	if err != nil {
		return handle[T]{}, err
	}
	return newHandle[T](db, stored, table)
}

func use[T any](ctx context.Context, db *DB, name string, table bool) (handle[T], error) {
	stored, err := db.Describe(ctx, name)
	if err != nil {
		return handle[T]{}, err
	}
	h, err := newHandle[T](db, stored, table)
	if err != nil {
		return handle[T]{}, err
	}
	return h, schema.CheckFields[T](stored.Definition)
}

func newHandle[T any](db *DB, stored Relation, table bool) (handle[T], error) {
	if (stored.Kind == messages.Table || stored.Kind == messages.View) != table {
		return handle[T]{}, ErrInvalid.Errorf("%q is of the kind %s: a table has DeclareTable and UseTable, "+
			"a view UseTable, and other relations Declare and Use", stored.Name, stored.Kind)
	}
	columns, err := messages.ColumnsOf[T]()
	if err != nil {
		return handle[T]{}, err
	}
	if stored.Kind == messages.View {
		stored.PrimaryKey = stored.Key // Get finds a view's row by the view's key.
	}
	target := messages.Target{Name: stored.Name, Generation: stored.Generation}
	return handle[T]{db: db, target: target, lookup: append(stored.RowKey(), stored.Identity...), columns: columns}, nil
}

// Target names the relation in a [messages.Request].
func (s *handle[T]) Target() messages.Target { return s.target }

// Describe returns its definition and position.
func (s *handle[T]) Describe(ctx context.Context) (Relation, error) {
	return s.db.describe(ctx, s.target)
}

// Ingest writes all that source yields as one commit of any size, as [DB.Ingest] does.
func (s *handle[T]) Ingest(ctx context.Context, source iter.Seq2[T, error], options ...WriteOption) (Receipt, error) {
	const chunkRows = 1024
	chunks := func(yield func(messages.Rows, error) bool) {
		chunk := make([]T, 0, chunkRows)
		for row, err := range source {
			if err != nil {
				yield(nil, err)
				return
			}
			chunk = append(chunk, row)
			if len(chunk) == chunkRows {
				if !yield(messages.Structs(chunk), nil) {
					return
				}
				chunk = make([]T, 0, chunkRows)
			}
		}
		yield(messages.Structs(chunk), nil)
	}
	general := make([]IngestOption, len(options))
	for i, option := range options {
		general[i] = option
	}
	return s.db.ingest(ctx, s.target, chunks, general)
}

// Mark returns how far a producer has got, as [DB.Mark] does.
func (s *handle[T]) Mark(ctx context.Context, producer string) (uint64, Receipt, error) {
	return s.db.mark(ctx, s.target, producer)
}

// LastSeq returns the last sequence number of a routing key, as [DB.LastSeq] does.
func (s *handle[T]) LastSeq(ctx context.Context, key ...any) (uint64, error) {
	return s.db.lastSeq(ctx, s.target, key)
}

func (s *handle[T]) match(values []any) (Row, error) {
	if len(s.lookup) > 0 && len(values) != len(s.lookup) {
		return nil, ErrInvalid.Errorf("a lookup in %q needs a value for each of %q, but got %d",
			s.target.Name, s.lookup, len(values))
	}
	match := Row{}
	for i, column := range s.lookup {
		match[column] = values[i]
	}
	return match, nil
}

func (s *handle[T]) get(ctx context.Context, match Row) ([]T, error) {
	rows, err := s.db.get(ctx, s.target, match)
	if err != nil {
		return nil, err
	}
	return messages.Decode[T](rows)
}

// Scan yields rows in sequence order, as of the moment that the loop begins, in bounded
// memory. An error is the last thing yielded.
func (s *handle[T]) Scan(ctx context.Context, options ...ScanOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		rows, err := s.db.scan(ctx, s.target, append([]ScanOption{Columns(s.columns...)}, options...))
		if err != nil {
			yield(*new(T), err)
			return
		}
		All[T](rows)(yield)
	}
}

// Subscribe follows the relation, as [DB.Subscribe] does. T stands for the schema, so
// there is no step for that: a row from before a column was added has NULL for it, and
// dropping one of T's columns ends the subscription with [ErrSchemaChanged].
func (s *handle[T]) Subscribe(ctx context.Context, options ...ReadOption) iter.Seq2[Commit[T], error] {
	return decodeSteps[T](s.db.subscribe(ctx, s.target, s.columns, options))
}
