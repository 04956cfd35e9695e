package run

import (
	"time"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

// Tuning is the sizes and periods that affect speed and memory, and never a result.
// The simulator shrinks them to reach rare paths.
type Tuning struct {
	GroupBytes   int // rows in one transaction, beyond its first commit
	GatherYields int // how often the committer yields with no new commit before it stops waiting for more
	WindowBytes  int // what a consumer may have been sent and not yet handled
	PageBytes    int // about the size of a replayed delivery or a page of a scan
	RecentKeys   int // keys that a stream remembers for conditions, beyond those not yet durable
	Lanes        int // keys of a shared subscription that are in flight or waiting to be tried again

	// A router reports progress to at most ProgressBatch subscribers each ProgressEvery.
	ProgressEvery time.Duration
	ProgressBatch int

	extent.Sizes
	// TailBytes is the memory of all tails at which the largest are sealed. At twice that, writers wait.
	TailBytes     int64
	BulkBytes     int64         // an ingest with more than this goes straight to files
	SealerRest    time.Duration // between its stretches of work, while it has time to spare; by the wall clock
	RetryAfter    time.Duration // how long the sealer or a maintainer waits after a failure
	RetainEvery   time.Duration // the least time between two trims by retention
	MaintainEvery time.Duration // a maintainer's rest once it has caught up, unless a read waits for it
	RefreshEvery  time.Duration // the least time between two runs of a recomputed live query

	ShipEvery   time.Duration // the least time between two shipments to an archive, unless someone waits
	ArchiveWait time.Duration // the longest that a close waits for the archive; a sync bears failures twice as long
	LinkBytes   int           // about the most entries in one object of an archive, or one file of its backlog
	BaseBytes   int64         // the least cost of replaying an archive's log that is worth shipping a whole state for
	EarlyBytes  int64         // a merge's file with more than this is uploaded before it is listed
}

// DefaultTuning returns what real stores use.
func DefaultTuning() Tuning {
	return Tuning{
		GroupBytes:    4 << 20,
		GatherYields:  100,
		WindowBytes:   1 << 20,
		PageBytes:     256 << 10,
		RecentKeys:    16 << 10,
		Lanes:         messages.MaxConcurrency,
		ProgressEvery: 250 * time.Millisecond,
		ProgressBatch: 500,
		Sizes:         extent.DefaultSizes(),
		TailBytes:     96 << 20,
		BulkBytes:     8 << 20,
		SealerRest:    500 * time.Microsecond,
		RetryAfter:    5 * time.Second,
		RetainEvery:   time.Second,
		MaintainEvery: 20 * time.Millisecond,
		RefreshEvery:  50 * time.Millisecond,
		ShipEvery:     500 * time.Millisecond,
		ArchiveWait:   5 * time.Second,
		LinkBytes:     16 << 20,
		BaseBytes:     64 << 20,
		EarlyBytes:    8 << 20,
	}
}

// LeftoversWait returns how long what was dropped or trimmed stays in the files, if removing it takes writing so many
// bytes again. So that work writes little, however often retention trims.
func (*Tuning) LeftoversWait(bytes int64) time.Duration {
	const bytesPerSecond = 64 << 10
	return min(time.Minute+time.Duration(bytes/bytesPerSecond)*time.Second, 6*time.Hour)
}

// RestAfter returns how long a recomputed query rests after a run that took some time. That is at least as
// long as the run, so that a costly query on a busy store takes no more than half a core.
func (t *Tuning) RestAfter(worked time.Duration) time.Duration {
	return min(max(worked, t.RefreshEvery), time.Minute)
}
