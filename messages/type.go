package messages

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// Kind is the family of a [Type].
type Kind = codec.Kind

// The kinds, each with the bytes of its cell (see [Batch]). Numbers are little-endian.
const (
	KindBoolean     = codec.KindBoolean     // one byte, 0 or 1
	KindInteger     = codec.KindInteger     // int32
	KindBigInt      = codec.KindBigInt      // int64
	KindUBigInt     = codec.KindUBigInt     // uint64
	KindHugeInt     = codec.KindHugeInt     // int128
	KindFloat       = codec.KindFloat       // IEEE 754 single
	KindDouble      = codec.KindDouble      // IEEE 754 double
	KindDecimal     = codec.KindDecimal     // the unscaled value, as int128
	KindText        = codec.KindText        // UTF-8
	KindBlob        = codec.KindBlob        // the bytes
	KindBytes       = codec.KindBytes       // exactly Size bytes
	KindUUID        = codec.KindUUID        // 16 bytes, in the order that they are written
	KindDate        = codec.KindDate        // days since 1970, as int32
	KindTimestamp   = codec.KindTimestamp   // microseconds since 1970, as int64
	KindTimestampTZ = codec.KindTimestampTZ // the same, in UTC
	KindTimestampNS = codec.KindTimestampNS // nanoseconds since 1970, as int64
	KindJSON        = codec.KindJSON        // UTF-8 text of one JSON value
	KindList        = codec.KindList        // a framed cell per element
	KindStruct      = codec.KindStruct      // a framed cell per field
	KindMap         = codec.KindMap         // framed cells: key, value, key, value, …
	KindTime        = codec.KindTime        // microseconds since midnight, as int64
	KindInterval    = codec.KindInterval    // months and days as int32, then microseconds as int64
)

// Type is the type of a column. Write a simple one as Type{Kind: KindText}, or
// get any from its SQL spelling with [ParseType].
// Its fields are:
//
//	Kind             Kind
//	Precision, Scale int     // of a decimal
//	Size             int     // of BYTES(n)
//	Fields           []Field // a struct's fields, a list's one element, or a map's key and value
//
// [codec.Type] describes its methods: String, Equal and Width, and for single values
// Cell, Value, Format and Compare.
type Type = codec.Type

// Field is a part of a nested type: a Name, if it is a struct's, and a Type. Any may be NULL, except a map's key.
type Field = codec.Field

// ParseType reads a type from its SQL spelling, such as DECIMAL(12,2), TEXT[],
// STRUCT(a INTEGER) or MAP(TEXT, DOUBLE). DuckDB's aliases work, and a narrower
// type becomes the one that holds it: SMALLINT is INTEGER.
func ParseType(text string) (Type, error) { return codec.ParseType(text) }

// Column is a named, typed place in a row.
// Its fields are:
//
//	Name    string
//	Type    Type
//	NotNull bool
type Column = schema.Column

// Schema is an immutable list of columns: the layout of a [Batch].
// [schema.Schema] describes its methods: Len, Column, Columns, Index, Equal and Arrow.
type Schema = schema.Schema

// NewSchema returns the schema with these columns. As in a query's result, names
// may repeat and may be those of system columns; [Definition] is stricter.
func NewSchema(columns ...Column) (*Schema, error) { return schema.New(columns...) }

// ArrowColumns returns the columns that hold an Arrow schema's fields. It refuses,
// by name, a field that no column holds.
func ArrowColumns(fields *arrow.Schema) ([]Column, error) { return schema.ArrowColumns(fields) }
