// Package clustered has only tests. They use three embedded nodes as a program would use a lone store, while the
// leader changes, and check what a follower reads.
//
// `make test-cluster` runs the whole of sim/conformance through a follower too.
package clustered
