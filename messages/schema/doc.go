// Package schema owns lists of columns: the [Schema] of a batch of rows, and the [Definition] of a relation.
//
// A Schema is immutable and has only valid types. Names match in any ASCII case. A Definition that has
// passed [Definition.Checked] can be stored.
//
// Users see both types through aliases in package messages, so every exported method of them is public.
// What only the engine needs is a function, or is in [Layout].
//
// Start with schema.go, then definition.go.
package schema
