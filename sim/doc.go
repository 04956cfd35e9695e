// Package sim runs a real store, and your own actors, on one goroutine under a seed.
// The seed decides which actor handles a message next, so a race that is rare on real
// cores turns up within a few seeds, and the same seed always repeats it. The scenario
// decides when the process crashes, when the disk fails, and how time passes. Actors on
// a [Node] reach the store over a network that misbehaves.
//
// Start with [Explore] and [World]. The package needs
// no cgo, and docs/internals/trials.md says what is and is not simulated.
package sim
