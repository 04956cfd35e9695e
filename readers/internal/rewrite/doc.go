// Package rewrite turns a user's query into one that DuckDB may run. It refuses what
// would leave the sandbox, points each reference to a relation at that relation's
// rows, and makes the system columns act like a rowid.
//
// It works on the tree from DuckDB's own parser, and DuckDB prints the result. Each
// reference becomes one to a common table expression of its own, under the name that
// the user gave it. So DuckDB still resolves every column, and the only thing of ours
// that a name or an error can show is that expression's name.
//
// Start with walk.go. The system columns are in hidden.go, and what a WHERE clause says
// of a reference is in terms.go. Ties are broken in ties.go.
package rewrite
