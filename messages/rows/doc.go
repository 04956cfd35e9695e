// Package rows owns the [Batch], in which rows are stored and sent, and the [Builder] that makes one from
// structs, JSON, Arrow or another batch. It matches names to columns, and leaves each value to package codec.
//
// A batch is immutable, and holds only cells that its schema allows. A refusal names its row and
// column, and leaves nothing of that row behind.
//
// Users see both types through aliases in package messages, so every exported method of them is public.
// What only the engine needs is a function that takes the batch.
//
// Start with batch.go and builder.go. Each source of rows then has a file of its own.
package rows
