//go:build race

package remote_test

import "github.com/leatdb/leat/actors/remote"

// Each start of Proto.Actor's remote replaces gRPC's logger with no lock, which races with any earlier
// use of gRPC. So under the detector there is one node, which starts before all else.
func init() {
	onlyNode = quietSystem()
	if _, err := remote.Start(onlyNode, anyPort, remote.Insecure()); err != nil {
		panic(err)
	}
}
