// Package readers runs SQL for a store's reader actors. It is part of the engine,
// and is not offered to users: its names may change in any release.
//
// Package statement parses a statement. A query is then checked and rewritten by internal/rewrite,
// and run by the sandboxed DuckDB of internal/duck. That reads sealed rows from their Parquet files,
// and other rows from the tables that internal/copies keeps. A live query goes to internal/planner.
// DuckDB holds nothing that cannot be rebuilt, and is not started until a statement needs it.
//
// A query reads exactly the state that it is given, whatever other queries have
// copied since, and pays only for the relations that it names.
//
// Start with engine.go. source.go alone decides where a relation's rows come from.
package readers
