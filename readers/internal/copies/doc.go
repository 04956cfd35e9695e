// Package copies keeps tables in DuckDB with the rows that DuckDB cannot read from files: a stream's
// unsealed rows, the current rows of a table or a view, and the rows that an index has found.
//
// A copy only grows, so queries at different moments share it, and each selects exactly the rows of its
// own moment. A copy can always be made again from the journal, so the cache drops any that no query holds.
//
// Start with lease.go, which has the three ways to ask for rows. cache.go decides which copies are kept.
package copies
