//go:build cgo

package conformance_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// inOwnMounts is set in the environment of a process whose mounts no other sees.
const inOwnMounts = "LEAT_TEST_OWN_MOUNTS"

// onSmallDisk runs a test on a store in a file system of 32 MiB. It does so in a process with mounts of its own, so
// that the file system goes however the test ends.
func onSmallDisk(t *testing.T, test func(*rig.Rig), options ...leat.Option) {
	t.Helper()
	dir := os.Getenv(inOwnMounts)
	if dir == "" {
		rerunInOwnMounts(t)
		return
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"); err != nil {
		t.Skipf("a small file system cannot be mounted here: %v", err)
	}
	rig.InBubble(t, func(t *testing.T) { test(rig.New(t, filepath.Join(dir, "store"), options...)) })
}

func rerunInOwnMounts(t *testing.T) {
	t.Helper()
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+only, "-test.v", "-test.timeout=5m")
	child.Env = append(os.Environ(), inOwnMounts+"="+t.TempDir())
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	output, err := child.CombinedOutput()
	switch {
	case errors.Is(err, os.ErrPermission), bytes.Contains(output, []byte("--- SKIP: "+t.Name())):
		t.Skipf("a small file system cannot be mounted here: %v\n%s", err, output)
	case err != nil, !bytes.Contains(output, []byte("--- PASS: "+t.Name())):
		t.Fatalf("%v\n%s", err, output)
	}
}

// noise returns an event with some random bytes, as text.
func noise(n, size int) rig.Event {
	random := make([]byte, size)
	_, _ = rand.Read(random) // it never fails
	return rig.Event{Account: "a", N: int64(n), Note: new(base64.StdEncoding.EncodeToString(random))}
}

// writeUntilFull requires the write that fails to be refused, and not stored.
func writeUntilFull(r *rig.Rig) {
	r.Helper()
	for {
		last := r.Last()
		if err := r.TryWrite([]rig.Event{noise(int(last), 80_000)}); err != nil {
			r.Refused(err, leat.ErrUnavailable, "disk is full")
			rig.Same(r, "the last number", r.Last(), last)
			return
		}
	}
}

// takeLastByte fills the disk as another program would, and returns what makes room again.
func takeLastByte(r *rig.Rig) (free func()) {
	r.Helper()
	file := rig.Need(os.CreateTemp(filepath.Dir(r.Dir), "other"))(r)
	var err error
	for block := bytes.Repeat([]byte{1}, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		r.Fatal(err)
	}
	r.OK(file.Close())
	return func() { r.OK(os.Remove(file.Name())) }
}

func pause() {
	time.Sleep(3 * time.Second) // on the bubble's clock
	rig.Settle()
}

func health(r *rig.Rig) int {
	r.Helper()
	handler, answer := rig.Need(web.NewHandler(r.Local))(r), httptest.NewRecorder()
	defer func() { r.OK(handler.Shutdown(r.Ctx)) }()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/healthz", http.NoBody))
	return answer.Code
}

func TestATrimOrADropCuresAFullDisk(t *testing.T) {
	t.Parallel()
	cures := map[string]func(*rig.Rig){
		"trim": func(r *rig.Rig) { r.Alter(messages.Trim{Before: r.Last() - 30}) },
		"drop": (*rig.Rig).Recreate,
	}
	situations := map[string]func(*rig.Rig){
		"as it is":              func(*rig.Rig) {},
		"with no byte left":     func(r *rig.Rig) { takeLastByte(r) },
		"reopened with no byte": func(r *rig.Rig) { r.OK(r.Close()); takeLastByte(r); r.Open() },
	}
	for cureName, cure := range cures {
		for name, situation := range situations {
			t.Run(cureName+" "+name, func(t *testing.T) {
				onSmallDisk(t, func(r *rig.Rig) {
					writeUntilFull(r)
					situation(r)
					rig.Same(r, "the health", health(r), http.StatusServiceUnavailable)
					rig.Same(r, "the rows", uint64(len(r.Scan())), r.Last())
					cure(r)
					pause()
					rig.Same(r, "the health", health(r), http.StatusOK)
					r.Write(rig.EventsOf("b", 1, 1))
					r.OK(r.Close())
					rig.Same(r, "the damage", rig.Need(leat.Verify(r.Ctx, r.Dir))(r).Damage, nil)
				})
			})
		}
	}
}

func TestWritesResumeOnceAnotherProgramMakesRoom(t *testing.T) {
	onSmallDisk(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		share(r, "events", leat.SubscriptionOptions{})
		free := takeLastByte(r)
		r.Refused(r.TryWrite([]rig.Event{noise(2, 600_000)}), leat.ErrUnavailable, "disk is full")
		r.Refused(r.TryWrite(rig.EventsOf("a", 2, 1)), leat.ErrUnavailable, "disk is full")

		crew := hire[rig.Event](r, 1)
		crew.next(1, 1).ack()
		pause()
		crew.stop()
		rig.Same(r, "the work that is pending", mailStatus(r).Pending, 0)
		r.Seal()

		free()
		pause()
		rig.Same(r, "the next number", r.Write(rig.EventsOf("a", 2, 1)).First, 2)
		r.Reopen()
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 1, 2))
	})
}

func TestAnIngestThatWouldFillTheDiskFailsAlone(t *testing.T) {
	onSmallDisk(t, func(r *rig.Rig) {
		endless := func(yield func(rig.Event, error) bool) {
			for n := 0; yield(noise(n, 20_000), nil); {
				n++
			}
		}
		r.Refused(rig.ErrorOf(r.Events.Ingest(r.Ctx, endless)), leat.ErrUnavailable)
		pause()
		rig.Same(r, "the files", r.Files(), nil)
		r.Write(rig.EventsOf("a", 1, 1))
	})
}

func TestAFullDiskIsLoggedOnceAndMakesTimersLate(t *testing.T) {
	onSmallDisk(t, func(r *rig.Rig) {
		log := logged(r)
		free := takeLastByte(r)
		writeUntilFull(r)
		writeUntilFull(r)
		log.hasOneLine(r, "problem=disk_full", "TRIM")
		hasProblems(r, "disk_full")

		free()
		time.Sleep(time.Second) // on the bubble's clock
		r.Write(rig.EventsOf("b", 1, 1), leat.At(time.Now().Add(time.Second)))
		hasProblems(r)
		free = takeLastByte(r)
		writeUntilFull(r)
		time.Sleep(time.Minute)
		hasProblems(r, "disk_full", "timers_late leat_timers")
		hasMetrics(r, map[string]float64{"leat_timers_late": 1, "leat_timers_overdue_seconds": 59, "leat_ready": 1})
		free()
		pause()
		hasProblems(r)
	})
}

func TestAQueryWhoseSpillWouldFillTheDiskFailsAlone(t *testing.T) {
	onSmallDisk(t, func(r *rig.Rig) {
		const sorts = "SELECT md5(i::TEXT) FROM range(3000000) t(i) ORDER BY 1"
		r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, sorts)), leat.ErrUnavailable, "spill")
		pause()
		rig.Same(r, "the spill files", rig.Need(filepath.Glob(filepath.Join(r.Dir, "leat.spill", "*.tmp")))(r), nil)
		r.Write(rig.EventsOf("a", 1, 1))
		count := rig.Need(leat.Select[int64](r.Ctx, r.DB, "SELECT count(*) FROM events"))(r)
		rig.Same(r, "the count", count, []int64{1})
	}, leat.WithLimits(leat.Limits{SQLMemory: 64 << 20}))
}

func TestEntitiesTakeTheSnapshotsThatATrimNeedsOnAFullDisk(t *testing.T) {
	onSmallDisk(t, func(r *rig.Rig) {
		tallies := rig.Need(entity.Start(r.Ctx, r.DB, tally(1)))(r)
		defer tallies.Stop()
		rig.Need(tallies.Do(r.Ctx, "ada", 7))(r)
		writeUntilFull(r)
		r.Refused(rig.ErrorOf(tallies.Do(r.Ctx, "ada", 1)), leat.ErrUnavailable, "disk is full")
		r.OK(tallies.Snapshot(r.Ctx))
		rig.Need(r.DB.Alter(r.Ctx, "tallies", messages.Trim{Before: 2}))(r)
	})
}
