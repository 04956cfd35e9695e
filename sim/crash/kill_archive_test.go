//go:build unix

package crash_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/leatdb/leat"
	_ "github.com/leatdb/leat/journal/archive/s3"
	"github.com/leatdb/leat/journal/archive/s3/s3test"
	"github.com/leatdb/leat/sim/internal/rig"
)

// Here each kill also loses the disk. The next child has what was restored from the archive, and takes that over.

var archiveKills = flag.Int("archive-kills", 4, "how many times a store with an archive is killed, and its disk lost")

const reportShipped reportKind = "shipped"

func TestALostDiskLosesOnlyWhatWasNotShipped(t *testing.T) {
	loseDisks(t, func() string { return "file://" + filepath.ToSlash(t.TempDir()) })
}

func TestALostDiskLosesOnlyWhatWasNotShippedToS3(t *testing.T) {
	loseDisks(t, func() string { return s3test.Location(t) })
}

// lossAudit is what the children of one store have reported.
type lossAudit struct {
	*testing.T
	setup   childSetup
	commits []commitFact // that were restored last time, or acknowledged since
	shipped int64        // the latest time that a status has given
}

// lossFigures count commits, but for the longest time for which one that was lost had been acknowledged.
type lossFigures struct {
	acknowledged, reportedShipped, lost int
	oldestLost                          time.Duration
}

func loseDisks(t *testing.T, newArchive func() string) {
	if encoded := os.Getenv(setupVariable); encoded != "" {
		runArchivedChild(t, encoded)
		return
	}
	seed := cmp.Or(*killSeed, rand.Uint64())
	t.Logf("-kill-seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	var figures lossFigures
	var a *lossAudit
	for kill := range *archiveKills {
		if kill%killsPerStore == 0 {
			a = &lossAudit{T: t, setup: childSetup{Dir: filepath.Join(t.TempDir(), "store"), Archive: newArchive()}}
		}
		moment := killMoment{report: 2 + random.IntN(300), delay: time.Duration(random.Int64N(int64(time.Second)))}
		if kill%killsPerStore > 0 && random.IntN(5) == 0 { // while it opens, and takes over
			moment = killMoment{report: 1, delay: moment.delay / 10}
		}
		kept := len(a.commits)
		killChild(t, a.setup, moment, a.hear)
		a.audit(kept, &figures)
		if t.Failed() {
			t.Fatalf("that was after kill %d, at %+v", kill+1, moment)
		}
	}
	if figures.reportedShipped == 0 {
		t.Error("no commit was ever reported as shipped")
	}
	t.Logf("%d kills: %+v", *archiveKills, figures)
}

func (a *lossAudit) hear(r report) {
	switch r.Kind {
	case reportWritten:
		a.commits = append(a.commits, r.Commit)
	case reportShipped:
		a.shipped = max(a.shipped, r.Commit.Micros)
	}
}

// audit deletes the directory, and restores it. The first commits, so many, are from before the last child.
func (a *lossAudit) audit(kept int, figures *lossFigures) {
	lazily := leat.CopyUpTo(0) // so that kills also come while it copies
	err := errors.Join(os.RemoveAll(a.setup.Dir), leat.Restore(a.Context(), a.setup.Archive, a.setup.Dir, lazily))
	if err != nil {
		a.Fatal(err)
	}
	a.setup.TakeOver = true
	restored := a.readBack()
	for i, told := range a.commits {
		at, found := slices.BinarySearchFunc(restored, told.First, func(c commitFact, first uint64) int {
			return cmp.Compare(c.First, first)
		})
		switch {
		case at < len(restored) && (!found || restored[at] != told):
			a.Fatalf("%+v was acknowledged, and %+v is restored in its place", told, restored[at])
		case !found && (i < kept || told.Micros <= a.shipped):
			a.Fatalf("%+v is lost, though all up to %d was shipped", told, a.shipped)
		case !found:
			figures.lost++
			age := time.Duration(a.commits[len(a.commits)-1].Micros-told.Micros) * time.Microsecond
			figures.oldestLost = max(figures.oldestLost, age)
		case i >= kept && told.Micros <= a.shipped:
			figures.reportedShipped++
		}
	}
	figures.acknowledged += len(a.commits) - kept
	a.commits = restored
}

// readBack returns the commits of a second restore, so that the next child finds its own as it was made.
func (a *lossAudit) readBack() (commits []commitFact) {
	ctx, dir := a.Context(), a.TempDir()
	defer os.RemoveAll(dir)
	if err := leat.Restore(ctx, a.setup.Archive, dir); err != nil {
		a.Fatal(err)
	}
	db := rig.Need(leat.Open(ctx, dir))(a)
	defer db.Close()
	stream := rig.Need(leat.Declare[piece](ctx, db, "pieces"))(a)
	for commit, err := range stream.Subscribe(ctx, leat.FromStart()) {
		if rig.Need(commit, err)(a).Marker == leat.CaughtUp {
			break
		}
		if len(commit.Changes) > 0 {
			commits = append(commits, factOfCommit(commit))
		}
	}
	return commits
}

// runArchivedChild writes, seals and reads the status. Its window is so short that garbage is collected meanwhile.
func runArchivedChild(t *testing.T, encoded string) {
	v := worker{ctx: t.Context(), pipe: os.NewFile(3, "reports"), name: "pieces"}
	if err := json.Unmarshal([]byte(encoded), &v.setup); err != nil {
		t.Fatal(err)
	}
	v.tell(report{Kind: reportOpening})
	v.db = rig.Need(leat.Open(v.ctx, v.setup.Dir))(t)
	set := v.db.SetArchive
	if v.setup.TakeOver {
		set = v.db.TakeOverArchive
	}
	err := errors.Join(set(v.ctx, leat.Archive{URL: v.setup.Archive, Window: time.Second}), v.db.SyncArchive(v.ctx))
	if err = errors.Join(err, v.declare()); err != nil {
		t.Fatal(err)
	}

	ended := make(chan error)
	repeat := func(every time.Duration, do func(context.Context) error) {
		for range time.Tick(every) {
			if err := do(v.ctx); err != nil {
				ended <- err
			}
		}
	}
	for range 3 {
		go repeat(5*time.Millisecond, v.appendPieces)
	}
	go repeat(150*time.Millisecond, func(ctx context.Context) error { return v.db.Seal(ctx) })
	go repeat(2*time.Millisecond, v.reportShipped)
	t.Fatal(<-ended)
}

func (v *worker) appendPieces(ctx context.Context) error {
	rows := make([]piece, 1+rand.IntN(5))
	for i := range rows {
		rows[i] = piece{Writer: fmt.Sprint(rand.Uint64()), Write: uint64(i)}
	}
	receipt, err := v.stream.Append(ctx, rows)
	if err == nil {
		v.tell(report{Kind: reportWritten, Commit: factOf(receipt, rows)})
	}
	return err
}

func (v *worker) reportShipped(ctx context.Context) error {
	status, err := v.db.Status(ctx)
	if err == nil {
		v.tell(report{Kind: reportShipped, Commit: commitFact{Micros: status.Archive.Shipped.UnixMicro()}})
	}
	return err
}
