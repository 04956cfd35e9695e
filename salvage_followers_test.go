//go:build cgo

package leat_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

type (
	counter struct{ N int }
	counted struct{ Label string }
)

var counters = entity.Behavior[counter, string, counted]{
	Stream: "counters", KeepState: true, SnapshotEvery: -1,
	Events: map[string]counted{"counted": {}},
	Decide: func(_ counter, label string) ([]counted, error) { return []counted{{label}}, nil },
	Apply:  func(c counter, _ counted) counter { return counter{c.N + 1} },
}

// addOne gives each key's counter an event, and then has all take snapshots.
func addOne(t *testing.T, db *leat.DB, keys ...string) {
	running := or(entity.Start(t.Context(), db, counters))
	defer running.Stop()
	for _, key := range keys {
		or(running.Do(t.Context(), key, ""))
	}
	or(0, running.Snapshot(t.Context()))
}

// checkCounters checks that the entities of a [soundStore] have their last states, or fail.
func checkCounters(t *testing.T, db *leat.DB, report leat.Report) {
	ctx := t.Context()
	_, err := db.Describe(ctx, "counters")
	if errors.Is(err, leat.ErrNotFound) && reportHas(report, "", "A relation may be missing") {
		return
	}
	running, err := entity.Start(ctx, db, counters)
	isRefused := reportHas(report, "counters", "do not start") || reportHas(report, "counters", "with no key")
	// Tables that are made of segments alone do not fit the entities either.
	isRefused = isRefused || err != nil && slices.ContainsFunc([]string{"counters_snapshots", "counters_state"},
		func(table string) bool { return reportHas(report, table, "with no key") })
	if (err != nil) != isRefused {
		t.Errorf("the entities start with %v, which the report does not say", err)
	}
	if err != nil {
		return
	}
	defer running.Stop()
	if reportHas(report, "", "the new store is as of") {
		return
	}
	for key, want := range map[string]int{"idle": 2, "a": 3, "b": 2} {
		got, err := running.Read(ctx, key)
		lacksSnapshot := key == "idle" && errors.Is(err, leat.ErrTrimmed) &&
			(reportHas(report, "counters_snapshots", "") || reportHas(report, "", "A relation may be missing"))
		if got.N != want && !lacksSnapshot {
			t.Errorf("the entity %q has %d (%v), and not %d", key, got.N, err, want)
		}
	}
}

// countedStore returns the files of a store in which each pair of a key and a label was a command.
func countedStore(t *testing.T, commands ...[2]string) map[string][]byte {
	dir := t.TempDir()
	db := or(leat.Open(t.Context(), dir))
	running := or(entity.Start(t.Context(), db, counters))
	for _, command := range commands {
		or(running.Do(t.Context(), command[0], command[1]))
	}
	running.Stop()
	or(0, db.Close())
	return readStore(dir)
}

func TestSalvagedEntitiesDoNotStartUntilTheirLossIsAccepted(t *testing.T) {
	ctx := t.Context()
	files := countedStore(t, [][2]string{
		{"middle", ""}, {"middle", "spoilt"}, {"middle", ""}, {"end", ""}, {"end", "spoilt"}, {"whole", ""},
	}...)
	spoil(t, files, "spoilt")
	db, report := salvageFiles(t, files)
	_, err := entity.Start(ctx, db, counters)
	if !errors.Is(err, leat.ErrCorrupt) || !reportHas(report, "counters", "SET OWNER NONE") {
		t.Fatalf("the entities start with %v", err)
	}
	if _, err := db.Alter(ctx, "counters", messages.Own{Owner: messages.Entities}); !errors.Is(err, leat.ErrCorrupt) {
		t.Errorf("taking the stream over, as a provider does, gives %v", err)
	}
	or(db.Exec(ctx, "ALTER STREAM counters SET OWNER NONE"))
	running := or(entity.Start(ctx, db, counters))
	defer running.Stop()
	if got, err := running.Read(ctx, "middle"); !errors.Is(err, leat.ErrCorrupt) {
		t.Errorf("an entity that lacks an event has %v (%v)", got, err)
	}
	wantTexts(t, db, "SELECT concat_ws(' ', entity, state) FROM counters_state ORDER BY 1",
		`end {"N":1}`, "middle", `whole {"N":1}`)
	or(0, running.Erase(ctx, "middle"))
	for key, want := range map[string]int{"middle": 1, "end": 2, "whole": 2} {
		if got, err := running.Do(ctx, key, ""); got.N != want {
			t.Errorf("a command takes %q to %v (%v), and not to %d", key, got, err, want)
		}
	}
}

func TestSalvagedEntitiesFillATableOfStatesThatHasLostRows(t *testing.T) {
	files := countedStore(t, [][2]string{{"a", ""}, {"b", ""}, {"b", ""}, {"b", ""}}...)
	spoil(t, files, `{"N":2`)
	db, _ := salvageFiles(t, files)
	wantTexts(t, db, "SELECT entity FROM counters_state")
	or(entity.Start(t.Context(), db, counters)).Stop()
	wantTexts(t, db, "SELECT concat_ws(' ', entity, state) FROM counters_state ORDER BY 1", `a {"N":1}`, `b {"N":3}`)
}

type packedSale struct{ Item string }

// packAllBut has the shared subscription do all of some number of sales but a few, and returns those that it did.
func packAllBut(t *testing.T, db *leat.DB, sales int, left ...string) map[string]bool {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var mu sync.Mutex
	packed := map[string]bool{}
	err := leat.Work(ctx, db, "packers", len(left)+1, func(ctx context.Context, job *leat.Job[packedSale]) error {
		if slices.Contains(left, job.Row.Item) {
			<-ctx.Done()
			return ctx.Err()
		}
		or(db.Commit(ctx, job.Acking()))
		mu.Lock()
		defer mu.Unlock()
		packed[job.Row.Item] = true
		if len(packed) == sales-len(left) {
			stop()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	return packed
}

// checkPackers checks that the shared subscription gives each sale that is kept and was not done, and no other.
func (s *soundStore) checkPackers(t *testing.T, db *leat.DB, report leat.Report) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	sales, _ := rowsByNumber(t, db, "sales", "item")
	due := map[string]bool{}
	for _, item := range sales {
		if !s.packed[item] {
			due[item] = true
		}
	}
	mayRepeat := reportHas(report, "", "may be repeated") || reportHas(report, "", "the new store is as of")
	err := leat.Work(ctx, db, "packers", 1, func(_ context.Context, job *leat.Job[packedSale]) error {
		if !due[job.Row.Item] && !mayRepeat {
			t.Errorf("%q is given out again", job.Row.Item)
		}
		delete(due, job.Row.Item)
		if len(due) == 0 {
			stop()
		}
		return nil
	})
	switch {
	case errors.Is(err, context.Canceled):
	case errors.Is(err, leat.ErrNotFound) && reportHas(report, "", "A relation may be missing"):
	case errors.Is(err, leat.ErrTrimmed) && reportHas(report, "packers", "all that is lost"):
	default:
		t.Errorf("the shared subscription ends with %v, before %q", err, slices.Sorted(maps.Keys(due)))
	}
}
