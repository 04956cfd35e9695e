// Package clustertrial runs a whole cluster in the simulator: three or five real nodes, and real clients that fail
// over. Faults strike for a while and then stop. The cluster must then answer all that is pending, and each node must
// give the same rows, which must explain all that any client was told.
//
// Start with trial.go. operator.go keeps the nodes running and says which faults the cluster must survive, and
// faults.go has those. streams.go and features.go are the workload with its checks, and finish.go the last checks.
package clustertrial
