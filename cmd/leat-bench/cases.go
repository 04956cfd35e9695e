package main

import "time"

var cases = []benchCase{
	{name: "append-1", about: "one writer, one row a commit", run: appendOne},
	{name: "append-64", about: "64 writers, one row a commit", run: appendMany},
	{name: "append-streams", about: "64 writers on 64 streams, one row a commit", run: appendStreams},
	{name: "append-batch", about: "one writer, 1,000 rows a commit, with an identity", run: appendBatches},
	{name: "fanout-idle", about: "64 writers, with 100,000 subscribers on other keys", run: fanoutIdle},
	{
		name:  "fanout",
		about: "100 subscribers that each get every row, 100 rows a commit",
		run:   fanout(workload{1, 1, 100}),
	},
	{
		name:  "fanout-single",
		about: "the same with 64 writers, one row a commit",
		run:   fanout(workload{manyWriters, 1, 1}),
	},
	{
		name:  "latency",
		about: "from an append's call to its delivery, while sealing, at half of JetStream's load",
		run:   latency,
	},

	{name: "net-append-64", about: "over loopback: 64 writers, one row a commit", run: networkAppendMany},
	{name: "net-append-batch", about: "over loopback: one writer, 1,000 rows a commit", run: networkAppendBatches},
	{
		name:  "net-replay",
		about: "over loopback: a tenth of the history, written 1,000 rows a commit",
		run:   networkReplay(batchRows),
	},
	{name: "net-replay-single", about: "the same, written one row a commit", run: networkReplay(1)},

	{
		name:  "cluster-append-1",
		about: "three nodes: one writer, one row a commit",
		run:   clusterAppend(workload{1, 1, 1}),
	},
	{
		name:  "cluster-append-64",
		about: "three nodes: 64 writers, one row a commit",
		run:   clusterAppend(workload{manyWriters, 1, 1}),
	},
	{name: "cluster-append-batch", about: "three nodes: one writer, 1,000 rows a commit", run: clusterAppendBatches},
	{name: "failover", about: "three nodes: the longest pause in writes when the leader is killed", run: failover},

	{name: "replay", about: "the whole history, into Go values", run: replay},
	{name: "replay-key", about: "one key's 100 rows, scattered over the history", run: replayKey},
	{name: "lookup", about: "one row of the history by its identity", run: lookup},
	{name: "lookup-sql", about: "the same in SQL", run: lookupInSQL},
	{
		name:  "sql",
		about: "GROUP BY over the history, into 100 groups",
		run:   groupBy("line", func(int) int { return sessionLines }),
	},
	{
		name:  "sql-wide",
		about: "the same into a group for each session",
		run:   groupBy("session", func(rows int) int { return rows / sessionLines }),
	},

	{name: "upserts", about: "random upserts into a tenth as many rows as the history, 1,000 a commit", run: upserts},
	{name: "upserts-unique", about: "the same with a UNIQUE column, which each upsert changes", run: uniqueUpserts},
	{
		name:  "table-history",
		about: "SELECT on a table of 100,000 rows behind a history of changes",
		run:   selectBehindHistory,
	},
	{name: "transfers", about: "64 clients, two table rows and a stream row in each transaction", run: transfers},
	{name: "queue", about: "64 workers, each change acknowledged", run: queue},
	{name: "timers", about: "64 writers, with a tenth as many timers pending as the history has rows", run: timers},
	{name: "live-idle", about: "one writer, with 10,000 live queries on other values", run: liveIdle},
	{name: "live-group-by", about: "a commit and its effect on a live GROUP BY over the history", run: liveGroupBy},
	{name: "view", about: "1,000 rows a commit, with a view of 1,000 groups", run: appendWithView},
	{name: "index", about: "one row of the history by a secondary index, in SQL", run: secondaryIndex},
	{name: "entities", about: "1,000 clients, each with an entity of its own", run: busyEntities},
	{name: "entity-recovery", about: "an entity's 100 events, scattered over the history", run: entityRecovery},
	{name: "streams", about: "a store of 10,000 streams of 50 rows", run: manyStreams},

	{
		name:  "archive-append-1",
		about: "append-1 with an archive in S3 on loopback",
		run:   appendArchived(workload{1, 1, 1}, 2*time.Second),
	},
	{
		name:  "archive-append-64",
		about: "the same for append-64",
		run:   appendArchived(workload{manyWriters, 1, 1}, 2*time.Second),
	},
	{
		name:  "archive-append-batch",
		about: "the same for append-batch",
		run:   appendArchived(workload{1, 1, batchRows}, 3*time.Second),
	},
	{name: "archive-replay", about: "replaying half the history from S3, two ways", run: withS3(coldReplay)},
	{name: "archive-cache", about: "SQL over the history, with a cache of a tenth", run: withS3(scanBeyondCache)},

	{name: "sealing", about: "appending a whole history, 1,000 rows a commit", run: sealing, long: true},
	{name: "identity-append", about: "what an identity costs those appends", run: identityCost(false), long: true},
	{name: "identity-ingest", about: "what it costs an ingest from Arrow", run: identityCost(true), long: true},
	{name: "identity-reads", about: "what it saves a lookup, a dedupe and a join", run: identityReads, long: true},
	{name: "erase", about: "erasing one key of the history, and writers' p99 meanwhile", run: eraseKey, long: true},
	{name: "scale", about: "ten times the history, which takes about 7 GB of disk", run: scale, long: true},
	{name: "soak", about: "a mixed load, and whether memory, goroutines or open files grow", run: soak, long: true},
}
