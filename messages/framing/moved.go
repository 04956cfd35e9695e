// Package framing has moved into package codec.
package framing

import "github.com/leatdb/leat/messages/codec"

// The types that have moved.
type (
	// Column is [codec.CellColumn].
	Column = codec.CellColumn
	// Span is [codec.CellRange].
	Span = codec.CellRange
)

// SpanOf is [codec.RangeOf].
func SpanOf(start, size int) Span { return codec.RangeOf(start, size) }

// Append is [codec.AppendCell].
func Append(dst, cell []byte) []byte { return codec.AppendCell(dst, cell) }

// Next is [codec.NextCell].
func Next(framed []byte) (cell, rest []byte) { return codec.NextCell(framed) }

// Cut is [codec.CutCell].
func Cut(framed []byte) (cell, rest []byte, ok bool) { return codec.CutCell(framed) }
