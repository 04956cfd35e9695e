// Package sim runs a real store, and your own code, one step at a time under a seed.
// The seed decides which goroutine or actor goes next, so a race that is rare on real
// cores turns up within a few seeds, and the same seed always repeats it. The scenario
// decides when the process crashes, when the disk fails, and how time passes. Code on
// a [Node] reaches the store over a network that misbehaves.
//
// Start with [Explore], [World] and [Program]. Only SQL needs cgo, as it does in a real
// store. docs/guide/simulator.md is the guide.
package sim
