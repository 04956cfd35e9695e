// Package actors runs a store: it wires the actors together, and gives each request to those that serve it.
//
//	call              how a request gets here, and how its replies go back
//	plan              what a store needs of SQL
//	internal/run      what every actor runs on: supervision, calls, closing
//	internal/commit   streams, the definer and the committer: every change, on its way to the disk
//	internal/deliver  routers and subscribers
//	internal/derive   the maintainers of views and transforms
//	internal/live     live queries
//	internal/seal     the sealer
//
// No actor holds the store: each is given the few others that it needs, in store.go. Every request that is accepted
// gets exactly one final reply, whatever panics.
//
// The package is part of the engine, and is not offered to users.
package actors
