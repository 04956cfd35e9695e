//go:build cgo && race

package readers_test

// The race detector has sync.Pool drop what it is given, so pooled buffers are allocated again and again.
func init() { allocationSlack = 3 }
