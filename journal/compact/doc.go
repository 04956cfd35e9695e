// Package compact writes a relation's files: it seals runs into segments, merges segments, frees trimmed
// rows, and builds checkpoints, indexes and bulk commits.
//
// None of this changes a store. Each job ends in an operation that lists the new files, and the journal
// refuses that if the extents which the job read have changed meanwhile.
//
// Start with task.go, which says what is due, then rewrite.go.
package compact
