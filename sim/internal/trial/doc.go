// Package trial tests a store in the simulator: clients send it random requests while faults strike,
// and all that they are told is checked against a model.
//
// Start at [Run] in trial.go. actions.go lists what a trial may do, and client.go has the actor that
// sends each request and checks its replies. finish.go has the checks at the end of a trial.
//
// A trial is of one of several kinds:
//
//   - One about streams. Its model (model.go) is the facts that any client has been told, which may
//     never change. reading.go checks each scan and subscription against those facts. replay.go applies
//     each stream's commits one at a time, to see that each was allowed where it stands.
//   - One about tables, live queries and derived relations. Its model (keyed.go) is each relation's
//     history of changes, from which any query's result at any commit can be worked out. Transactions and timers
//     write to the same relations, and transactions_checks.go runs each again, alone, against those histories.
//   - One about the workers of a shared subscription (workers.go). workers_checks.go compares what they were
//     given and what they answered with the effects that are stored.
//   - One about writers that race for unique values (unique.go). unique_checks.go replays what they stored.
//   - One about defaults and CHECK constraints (rules.go), which are altered while rows are written.
//   - One about migrations (migrations.go), in which a stream and a table are renamed and widened under their
//     writers, readers, indexes and views.
//   - One about erasure (erasure.go). erasure_checks.go looks for the erased in reads, subscribers' copies and files.
//
// In some trials of each kind, clients are on other nodes (nodes.go). The same checks hold for them,
// and remote.go has the few further reasons for which their requests may fail.
//
// In some trials of each kind the store has an archive (archive.go), which a second store may take over (rival.go).
// archive_checks.go compares what is restored with the store's own history.
//
// Most checks see only what a client sees. Those in leftovers.go and sealer.go look inside the store, and
// the machine compares the store with a replica that is given only its encoded entries and files.
//
// All randomness comes from the machine, so a change in the order of draws changes what each seed does.
package trial
