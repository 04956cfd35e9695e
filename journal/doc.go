// Package journal is a store's state and its storage, with no actors.
//
// A store is the fold of a log. [Apply] takes a [State] and an entry of package op, and returns the next
// state and the records that store it. It reads no clock, randomness or file. A [Journal] is the [Log] of
// a lone store: it applies an entry, syncs the records in one transaction, and only then publishes the state.
//
// A state is immutable, so any number of readers use one without locks, and none can see what is not
// durable. Recent rows are in the state as well as in bbolt. So bbolt is read once, at opening, where every
// record is checked, and no reader can hold up a writer.
//
// Start with journal.go, then apply.go. Each package below owns one part of the state, or one job on it:
//
//	timeline  moments, epochs and cursors
//	catalog   a relation's name, keys and columns
//	extent    its rows: runs in memory, and segments in files
//	table     current rows, worked out from changes
//	read      scans, lookups and replays
//	compact   sealing, merging, checkpoints and bulk commits
//	op        the operations, and their encoding
//	disk      bbolt and the folder of files
//	segment   the Parquet files and their indexes
//
// All are part of the engine, and are not offered to users.
package journal
