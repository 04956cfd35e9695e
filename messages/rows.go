package messages

import (
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/leatdb/leat/messages/rows"
)

// Rows is rows on their way into a relation, matched to its columns by name.
// [Structs], [JSON] and [Arrow] make one, and a [Batch] is one.
// Where a row replaces one in a table, a column that it lacks keeps its value.
// Its one method, AppendTo, adds the rows to a [Builder].
type Rows = rows.Rows

// Structs returns Go values as rows. T is a struct (see [DefinitionOf] for its
// tags), a pointer to one, or a [Row]. A nullable column that it lacks is NULL in a new row.
func Structs[T any](values []T) Rows { return rows.Structs(values) }

// JSON returns the rows in text: one object, an array of objects, or JSON Lines.
// A nullable column that an object leaves out is NULL in a new row.
func JSON(text []byte) Rows { return rows.JSON(text) }

// Arrow returns a record batch as rows. A nullable column that it lacks is NULL in a new row.
// The batch is not retained: release it only after the rows have been appended.
func Arrow(batch arrow.RecordBatch) Rows { return rows.Arrow(batch) }

// ArrowReader returns a reader's record batches as the source of an [Ingest]. It does not release the reader.
func ArrowReader(reader array.RecordReader) iter.Seq2[Rows, error] { return rows.ArrowReader(reader) }

// Batch is an immutable run of rows with one schema. It is safe to share and to keep.
// Read it with [Decode], or with the methods that [rows.Batch] describes:
//
//	Len() int
//	Schema() *Schema
//	Row(i int) Row
//	Values(i int) []any
//	Scan(i int, dest ...any) error
//	AppendJSON(dst []byte, i int) []byte
//	Arrow() arrow.RecordBatch
//	Slice(from, to int) *Batch
//
// Underneath, a value is a cell: the bytes that its [Kind] describes, or nil for NULL. A row is
// its cells, each framed by a uvarint of its length plus one (0 for NULL). The methods Cell, Cells
// and Bytes give those. Every batch holds only cells that its schema allows.
type Batch = rows.Batch

// Decode returns a batch's rows as Go values, and refuses one that T cannot hold exactly.
//
// T is a [Row], a struct or a pointer to one. Each field needs a column of its name,
// and other columns are ignored. NULL needs a field that can show it (a pointer, slice,
// map, any or sql.Null), or one that is tagged null, which then has its zero value. The
// strings of one call may share an allocation. For a batch of one column T may instead
// be any type that [rows.Batch.Scan] fills.
func Decode[T any](b *Batch) ([]T, error) { return rows.Decode[T](b) }

// NewBatch returns the batch whose Bytes are data, after checking every cell.
// It keeps data, which must not change afterwards.
func NewBatch(schema *Schema, data []byte) (*Batch, error) { return rows.NewBatch(schema, data) }

// Builder makes a [Batch]. It refuses a bad row with an error that names the row
// and the column, and keeps no part of that row.
// [rows.Builder] describes its methods.
type Builder = rows.Builder

// NewBuilder returns a builder that keeps to the Row and Commit limits.
func NewBuilder(schema *Schema, limits Limits) *Builder {
	return rows.NewBuilder(schema, limits.ofBuilder())
}

// Encode returns rows as a batch with this schema.
func Encode(schema *Schema, limits Limits, source Rows) (*Batch, error) {
	return rows.Encode(schema, limits.ofBuilder(), source)
}
