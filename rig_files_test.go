package leat_test

import (
	"iter"
	"os"
	"path/filepath"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// smallCommits makes an ingest of bulkRows events a bulk commit.
var smallCommits = leat.WithLimits(leat.Limits{Commit: 4 << 10})

const bulkRows = 3000

func each[T any](rows []T) iter.Seq2[T, error] { return eachThen(rows, func() error { return nil }) }

// eachThen is a source that calls end after its rows, and fails if that does.
func eachThen[T any](rows []T, end func() error) iter.Seq2[T, error] {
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

func (r *rig) ingest(events []event, options ...leat.WriteOption) leat.Receipt {
	r.Helper()
	return need(r.events.Ingest(r.ctx, each(events), options...))(r)
}

func (r *rig) seal() {
	r.Helper()
	r.ok(r.db.Seal(r.ctx))
}

func (r *rig) alter(change messages.Alteration) leat.Relation {
	r.Helper()
	return need(r.db.Alter(r.ctx, "events", change))(r)
}

func (r *rig) describe() leat.Relation {
	r.Helper()
	return need(r.events.Describe(r.ctx))(r)
}

// settle waits until the store is idle. The sealer sleeps between its steps for a while after each commit.
func settle() {
	time.Sleep(300 * time.Millisecond) // on the bubble's clock
	synctest.Wait()
}

// files returns the paths in the folder of segments, once the store is idle.
func (r *rig) files() []string {
	settle()
	return need(filepath.Glob(filepath.Join(r.dir, "segments", "*")))(r)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// whole joins the parts of each bulk commit.
func whole[T any](steps iter.Seq2[leat.Commit[T], error]) iter.Seq2[leat.Commit[T], error] {
	return func(yield func(leat.Commit[T], error) bool) {
		var held []leat.Change[T]
		for step, err := range steps {
			if err == nil && step.Marker == "" {
				held = append(held, step.Changes...)
				if step.More {
					continue
				}
				step.Changes, held = held, nil
			}
			if !yield(step, err) {
				return
			}
		}
	}
}
