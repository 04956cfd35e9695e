// Package rig is what the suites in sim/conformance and sim/crash share: a real store in a temporary
// directory, reached through leat.Open, leat.Dial or leat.Connect, and short ways to write to it and
// check its answers.
//
// Unlike the simulator, it replaces neither the disk nor the scheduler. Its network is in memory, and
// its clock is that of a synctest bubble, so no test waits for real time to pass.
//
// Start at [EachWay] and [Rig]. checks.go has the assertions, follower.go reads subscriptions, and
// network.go has the server and its faults. cluster.go has three nodes and theirs.
package rig
