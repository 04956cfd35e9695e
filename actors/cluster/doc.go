// Package cluster runs a store as one node of several, on etcd's Raft.
//
//	clients ─► link.Server ─► actors.Store ─► consensus ◄─► the other nodes
//	          └───────── a tenure ────────┘     │   ▲
//	                                            ▼   │
//	                                     storer, fetcher, lender, checker, cleaner
//
// A node has one journal, and runs one ordinary store on it at a time: a tenure. A leader's store proposes its entries,
// and a follower's only reads. When the role changes the node replaces the store. To clients that is a server which has
// restarted, so their tickets and cursors carry them over.
//
// One actor, the consensus, owns Raft's state and never blocks. The others wait for the disk on its behalf. None of
// them does any I/O but through the disk and the [Network] that it is given, so the simulator runs whole clusters.
//
// Start with node.go and consensus.go, then follow an entry through tenure.go, apply.go and log.go.
//
// It is part of the engine, and is not offered to users.
package cluster
