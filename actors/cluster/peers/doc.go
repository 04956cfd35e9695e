// Package peers is the network between a cluster's nodes: TCP with mutual TLS 1.3.
//
// A peer is whoever has a certificate from the cluster's authority. Host names play no part, so all nodes may share one
// folder of certificates.
//
// A connection carries envelopes one way. A node dials each peer once for each kind of traffic, so that a heartbeat
// never waits behind entries, nor an entry behind a file. Whatever cannot be sent is dropped, and the node repeats it.
//
// Start with network.go.
//
// It is part of the engine, and is not offered to users.
package peers
