// Package planner turns a live query into a plan of package live.
//
// It chooses the cheapest plan that gives exactly what the query would give if it were run again: routed
// for a filter and a projection, incremental for a GROUP BY, and otherwise recomputed. It refuses a query
// whose result could change without a commit. What Go cannot evaluate, the plan leaves to DuckDB through
// an [Engine], and it holds no connection between one commit and the next.
//
// Start with planner.go. engine.go has all that the package needs from package readers.
package planner
