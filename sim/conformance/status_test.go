package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// storeLog collects the lines that a store logs.
type storeLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *storeLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !strings.Contains(string(line), "the cluster has a leader") {
		l.lines = append(l.lines, string(line))
	}
	return len(line), nil
}

// logged reopens a store with a log.
func logged(r *rig.Rig) *storeLog {
	l := new(storeLog)
	r.Options = []leat.Option{leat.WithLogger(slog.New(slog.NewTextHandler(l, nil)))}
	r.Reopen()
	return l
}

// hasOneLine waits out many retries, and requires one line since the last call, with some words and no row's value.
func (l *storeLog) hasOneLine(r *rig.Rig, words ...string) {
	r.Helper()
	time.Sleep(time.Minute) // on the bubble's clock
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) != 1 || strings.Contains(l.lines[0], "secret") {
		r.Fatalf("the log has %q", l.lines)
	}
	for _, word := range words {
		if !strings.Contains(l.lines[0], word) {
			r.Errorf("the line %q lacks %q", l.lines[0], word)
		}
	}
	l.lines = nil
}

// metricsOf returns a store's series, by names such as leat_stalled{copy}.
func metricsOf(r *rig.Rig) map[string]float64 {
	r.Helper()
	synctest.Wait()
	values := map[string]float64{}
	for _, m := range rig.Need(r.DB.Status(r.Ctx))(r).Metrics {
		name := m.Name
		for _, value := range m.Labels {
			name += "{" + value + "}"
		}
		values[name] = m.Value
	}
	return values
}

func hasMetrics(r *rig.Rig, want map[string]float64) {
	r.Helper()
	got := metricsOf(r)
	for name, value := range want {
		most := value
		if r.Cluster != nil && value > 0 && strings.HasPrefix(name, "leat_lag_seconds") {
			most += 5 // for the election when it is reopened
		}
		if actual, exists := got[name]; !exists || math.Round(actual) < value || math.Round(actual) > most {
			r.Errorf("%s is %v (present: %t), want %v", name, actual, exists, value)
		}
	}
}

// hasProblems takes each problem's kind and name.
func hasProblems(r *rig.Rig, want ...string) {
	r.Helper()
	synctest.Wait()
	var got []string
	for _, p := range rig.Need(r.DB.Status(r.Ctx))(r).Problems {
		got = append(got, strings.TrimSpace(fmt.Sprint(p.Kind, " ", p.Name)))
		if p.Cause == "" || p.Cure == "" {
			r.Errorf("the problem %+v lacks a cause or a cure", p)
		}
	}
	rig.Same(r, "the problems", got, want)
}

func TestAStallIsLoggedOnceWithoutItsRowAndShowsUntilItIsResumed(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		log := logged(r)
		declare := func(failure error) {
			apply := func(leat.Change[rig.Event]) ([]rig.Event, error) { return nil, failure }
			r.OK(leat.DeclareTransform(r.Ctx, r.Local, "copy", "events", "copies", apply))
		}
		declare(errors.New("cannot take secret"))
		hasProblems(r)
		hasMetrics(r, map[string]float64{"leat_stalled{copy}": 0, "leat_lag_changes{copy}": 0})

		r.Write(rig.EventsOf("secret", 1, 3))
		log.hasOneLine(r, "name=copy", "RESUME")
		r.Reopen()
		hasProblems(r, "stalled copy")
		hasMetrics(r, map[string]float64{
			"leat_stalled{copy}": 1, "leat_lag_changes{copy}": 3, "leat_lag_seconds{copy}": 60, "leat_ready": 1,
		})
		log.hasOneLine(r, "name=copy", "RESUME")

		declare(nil)
		rig.Need(r.DB.Alter(r.Ctx, "copy", messages.Resume{}))(r)
		hasProblems(r)
		hasMetrics(r, map[string]float64{"leat_stalled{copy}": 0, "leat_lag_seconds{copy}": 0})
	})
}

func TestSubscriptionsThatNobodyHoldsShowTheirLag(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for name, shared := range map[string]bool{"named": false, "shared": true} {
			options := messages.SubscriptionOptions{Shared: shared, HoldsNoHistory: !shared}
			r.OK(r.DB.DeclareSubscription(r.Ctx, name, "events", options))
		}
		for i := range 3 {
			r.Write(rig.EventsOf("a", i+1, 1))
			time.Sleep(10 * time.Second) // on the bubble's clock
		}
		r.Seal()
		rig.Need(r.DB.Alter(r.Ctx, "shared", messages.ResetTo{Seq: 2}))(r)
		log := logged(r)
		hasMetrics(r, map[string]float64{
			"leat_lag_changes{named}": 3, "leat_lag_seconds{named}": 30, "leat_stalled{named}": 0,
			"leat_lag_changes{shared}": 2, "leat_lag_seconds{shared}": 20, "leat_stalled{shared}": 0,
		})

		rig.Need(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 2}))(r)
		hasProblems(r, "stalled named")
		log.hasOneLine(r, "name=named", "RESET TO 0")
	})
}

func TestAParkedChangeIsLoggedWithoutItsReason(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		log := logged(r)
		options := messages.SubscriptionOptions{Shared: true, MaxAttempts: 2}
		r.OK(r.DB.DeclareSubscription(r.Ctx, "mail", "events", options))
		r.Write(rig.EventsOf("secret", 1, 1))
		ctx, cancel := context.WithTimeout(r.Ctx, time.Minute)
		defer cancel()
		refuse := func(context.Context, *leat.Job[rig.Event]) error { return errors.New("no secret") }
		r.Refused(leat.Work(ctx, r.DB, "mail", 1, refuse), context.DeadlineExceeded)
		log.hasOneLine(r, "the change 1 of", "name=mail", "RETRY PARKED")
		hasProblems(r, "parked mail")
		hasMetrics(r, map[string]float64{"leat_work_parked{mail}": 1, "leat_lag_changes{mail}": 0})
	})
}

func TestADamagedFileIsAProblemFromItsFirstReadUntilItIsWhole(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 100))
		r.Seal()
		path := rig.Need(r.DB.Files(r.Ctx, "events"))(r)[0]
		index := strings.TrimSuffix(path, ".parquet") + ".index"
		r.OK(os.Remove(index))
		log := logged(r)
		for range 3 {
			r.Refused(rig.ErrorOf(rig.Gather(r.Events.Scan(r.Ctx, leat.Key("a")))), leat.ErrCorrupt)
		}
		log.hasOneLine(r, filepath.Base(index), "name=events", "leat seal")
		hasProblems(r, "damaged events")
		r.Seal()
		hasProblems(r)
	})
}

func TestAFailedSealIsLoggedOnceAndShowsUntilItSucceeds(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		log := logged(r)
		inTheWay := filepath.Join(r.Dir, "segments")
		r.OK(os.WriteFile(inTheWay, nil, 0o600))
		note := strings.Repeat("secret", 1<<20)
		for i := range 12 {
			r.Write([]rig.Event{{Account: "b", N: int64(i), Note: &note}})
		}
		log.hasOneLine(r, "problem=seal_failed", "name=events", "cure=")
		hasProblems(r, "seal_failed events")
		r.OK(os.Remove(inTheWay))
		time.Sleep(time.Minute) // on the bubble's clock
		hasProblems(r)
	})
}

func TestTheMetricsCountTimersDiskAndMemory(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		log := logged(r)
		soon := time.Now().Add(time.Second)
		r.Write(rig.EventsOf("secret", 1, 1))
		r.Write(rig.EventsOf("secret", 1, 1), leat.At(soon), leat.IfSeq(0))
		r.Write(rig.EventsOf("a", 1, 1), leat.At(soon))
		r.Write(rig.EventsOf("a", 2, 1), leat.At(soon.Add(time.Hour)))
		hasMetrics(r, map[string]float64{"leat_timers_pending": 3, "leat_timers_failed": 0})
		log.hasOneLine(r, "problem=timers_failed", "leat_timers")
		hasProblems(r, "timers_failed leat_timers")

		before := metricsOf(r)
		r.Seal()
		r.Reopen()
		hasMetrics(r, map[string]float64{"leat_timers_pending": 1, "leat_timers_failed": 1, "leat_timers_late": 0})
		after := metricsOf(r)
		for _, name := range []string{"disk_used_bytes", "disk_free_bytes", "memory_bytes{current_rows}"} {
			if after["leat_"+name] <= 0 {
				r.Errorf("%s is %v", name, after["leat_"+name])
			}
		}
		const recent = "leat_memory_bytes{recent_rows}"
		if after[recent] >= before[recent] {
			r.Errorf("sealing takes recent rows from %v bytes to %v", before[recent], after[recent])
		}
	})
}
