// Package remote carries a store over Proto.Actor remote, so that actors on other nodes
// use it through leat.Connect with the messages that they would use locally.
//
// [Listen] serves a store on a listener of its own, where a peer reaches the store's gateway
// and nothing else. [Attach] serves it through a remote that the application runs, and is
// only as safe as that. [Start] starts remote on a client's system. Each admits nobody until
// [WithMutualTLS] or [Insecure] says who.
//
// A Proto.Actor stream runs one way, so the store's node dials back to each peer: both must listen.
package remote
