// Package messages is Leat's vocabulary: the requests that an actor sends to a store, the replies
// that it gets, and the types, rows, errors and limits that those mention.
//
// It does no I/O and needs no cgo. Start with [Request] for the actor protocol, [Definition] for
// what a relation is made of, [Rows] for how rows get in, and [Batch] for how they come out.
//
// Some types are aliases of types in the packages below this one. Use them by their names here: those,
// with their fields and methods, keep working in later releases. The packages below are the engine's,
// and may change in any release.
//
// Structs may gain fields, so name the fields in a literal. There may be new replies, markers,
// kinds and codes, so give a switch on them a default.
package messages
