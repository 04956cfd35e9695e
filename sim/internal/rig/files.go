package rig

import (
	"iter"
	"os"
	"path/filepath"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// SmallCommits makes an ingest of [BulkRows] events a bulk commit.
var SmallCommits = leat.WithLimits(leat.Limits{Commit: 4 << 10})

// BulkRows is a number of events that is above the commit limit of [SmallCommits].
const BulkRows = 3000

// Each is a source of rows for an ingest.
func Each[T any](rows []T) iter.Seq2[T, error] {
	return EachThen(rows, func() error { return nil })
}

// EachThen is a source that calls end after its rows, and fails if that does.
func EachThen[T any](rows []T, end func() error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
		if err := end(); err != nil {
			yield(*new(T), err)
		}
	}
}

// Ingest ingests into "events", and ends the test if that fails.
func (r *Rig) Ingest(events []Event, options ...leat.WriteOption) leat.Receipt {
	r.Helper()
	return Need(r.Events.Ingest(r.Ctx, Each(events), options...))(r)
}

// Seal moves the recent rows of every relation into segments.
func (r *Rig) Seal() {
	r.Helper()
	r.OK(r.DB.Seal(r.Ctx))
}

// Alter changes "events", and returns its new description.
func (r *Rig) Alter(change messages.Alteration) leat.Relation {
	r.Helper()
	return Need(r.DB.Alter(r.Ctx, "events", change))(r)
}

// Describe describes "events".
func (r *Rig) Describe() leat.Relation {
	r.Helper()
	return Need(r.Events.Describe(r.Ctx))(r)
}

// Settle waits until the store is idle. The sealer sleeps between its steps for a while after each commit.
func Settle() {
	time.Sleep(300 * time.Millisecond) // on the bubble's clock
	synctest.Wait()
}

// Files returns the paths in the folder of segments, once the store is idle.
func (r *Rig) Files() []string {
	if r.Cluster != nil {
		time.Sleep(time.Second) // a follower keeps a file until it hears that no node needs the entry that made it
	}
	Settle()
	return Need(filepath.Glob(filepath.Join(r.Dir, "segments", "*")))(r)
}

// Exists reports whether there is a file or a directory at a path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
