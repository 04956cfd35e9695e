// Package codec owns the types of columns, and converts a single value to and from its cell: the bytes
// in which rows hold it. A value may come from, or go to, a Go value, text, JSON, Arrow or another cell.
//
// Every conversion is exact or is refused, except that a float takes the nearest value and a time is
// rounded down to its unit. The bytes of a cell and its framing are part of the storage format.
//
// Users see [Type], [Decimal] and a few other types through aliases in package messages, so every exported
// method of those is public. What only the engine needs is a function that takes the type.
//
// Start with [Type], then [Writer] and put.go for the way in, and [Set] and format.go for the way out.
package codec
