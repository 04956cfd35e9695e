// Package grain spreads entities over the members of a Proto.Actor cluster.
//
// Every member starts the entities, and calls [Register]. A request then goes to the member on which the cluster has
// placed the grain of its key, so an entity is usually in memory on one member alone. The cluster may run two
// activations of a grain at once. That costs time and no more, since each of an entity's appends is conditional.
//
// It is apart from package entity because it links Proto.Actor's cluster, and so gRPC. grains.go sends requests, and
// activation.go answers them. The tests are in docs/examples/cluster, which has the nodes that they need.
package grain
