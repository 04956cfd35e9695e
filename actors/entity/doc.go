// Package entity runs event-sourced entities: an actor for each key, whose state is the
// fold of that key's events in a stream.
//
// You write a [Behavior]: a state, a function that decides which events a command causes,
// and a function that applies an event. [Start] runs it for code that may block, and
// [Behavior.Props] for actors and the simulator.
//
// An entity takes its commands one at a time, in order, and answers once their events are on
// disk. Each append is conditional on the key's last sequence number, so any number of
// holders may run one entity: the one that loses a race catches up and decides again.
// With DecideWith, a command also writes to other relations and sets timers: see [Decision].
// Package grain spreads entities over a cluster. docs/guide/entities.md has the rest.
//
// parent.go routes requests to the entities, which are child.go and commit.go. keeper.go does what no request asks for.
package entity
