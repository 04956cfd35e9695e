// Package rewrite turns a user's query into one that DuckDB may run. It refuses what would leave the
// sandbox, points each reference to a relation at that relation's rows, makes the system columns act like
// a rowid, and corrects the expressions to which DuckDB would give a wrong answer or an unbounded cost.
//
// It works on the tree from DuckDB's own parser, and DuckDB prints the result. Each
// reference becomes one to a common table expression of its own, under the name that
// the user gave it. So DuckDB still resolves every column, and the only thing of ours
// that a name or an error can show is that expression's name.
//
// Start with [Views.New] in query.go, and then walk.go and from.go. The rest has one subject to a file:
//
//   - plain views: views.go and viewterms.go, and merge.go for a live query of one;
//   - a stored query in the names of now: renamed.go;
//   - information_schema and SUMMARIZE: information.go;
//   - the system columns: hidden.go, and identities.go with the files named key…;
//   - what a WHERE clause says of a reference: terms.go;
//   - corrected expressions: in.go, longlists.go, jsontimes.go, and costs.go with formats.go and replace.go;
//   - exact comparisons: comparisons.go, and then times.go, fractions.go and parts.go;
//   - comparisons that are guarded: jsoncomparisons.go and nested.go;
//   - where a written value comes from: origins.go and values.go;
//   - taking a live query apart: outline.go, step.go and grouping.go, and ties.go for its order.
package rewrite
