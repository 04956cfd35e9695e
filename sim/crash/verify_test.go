package crash_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestVerifyCountsASoundStoreAndCreatesNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 3), leat.Producer("p", 1))
		r.Write(rig.EventsOf("b", 1, 2))
		r.Refused(rig.ErrorOf(leat.Verify(r.Ctx, r.Dir)), leat.ErrLocked)
		r.OK(r.Close())
		r.OK(os.Remove(filepath.Join(r.Dir, "LOCK")))
		r.OK(os.Remove(filepath.Join(r.Dir, "leat.created")))
		r.OK(os.Remove(filepath.Join(r.Dir, "leat.reserve")))
		rig.Same(r, "report", rig.Need(leat.Verify(r.Ctx, r.Dir))(r), leat.Report{Relations: []leat.Checked{
			{Relation: "leat_catalog", Rows: 1, Commits: 1}, {Relation: "events", Rows: 5, Commits: 2, Marks: 1},
		}})
		r.Refused(rig.ErrorOf(leat.Verify(r.Ctx, filepath.Join(r.Dir, "absent"))), leat.ErrNotFound)
		r.Refused(rig.ErrorOf(leat.Verify(r.Ctx, "")), leat.ErrInvalid)
		rig.Same(r, "files", len(rig.Need(os.ReadDir(r.Dir))(r)), 1)
	})
}

func TestVerifyNamesTheRowsThatAreLost(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for _, word := range []string{"one", "two", "three", "four", "five"} {
			r.Write([]rig.Event{
				{Account: "a", N: 1, Note: new("<" + word + ">")},
				{Account: "a", N: 2, Note: new(strings.Repeat("x", 20<<10))},
			})
		}
		r.OK(r.Close())
		path := filepath.Join(r.Dir, "leat.db")
		file := rig.Need(os.ReadFile(path))(r)
		page := bytes.Index(file, []byte("<two>")) / os.Getpagesize()
		clear(file[page*os.Getpagesize():][:os.Getpagesize()])
		file[bytes.Index(file, []byte("<four>"))]++
		r.OK(os.WriteFile(path, file, 0o600))

		report, err := leat.Verify(r.Ctx, r.Dir)
		r.Refused(err, leat.ErrCorrupt, "and 2 more")
		rig.Same(r, "damage", report.Damage, []leat.Damage{
			{File: "leat.db", Problem: fmt.Sprintf("page %d has a bad header", page)},
			{File: "leat.db", Relation: "events", First: 3, Last: 4, Problem: "the rows are missing"},
			{File: "leat.db", Relation: "events", First: 7, Last: 8, Problem: "run 5 fails its checksum"},
		})
		rig.Same(r, "what is left", report.Relations[1], leat.Checked{Relation: "events", Rows: 6, Commits: 3})
	})
}

// impatient is a context that is cancelled once it has been asked so many times whether it is.
type impatient struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int64
}

func (c *impatient) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// The file is tiny, so nearly all the work is in decoding its 6 MiB of rows.
func TestVerifyStopsWithinASegmentWhenItIsCancelled(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Fill(96)
		r.Seal()
		r.OK(r.Close())
		ctx := new(impatient)
		ctx.Context, ctx.cancel = context.WithCancel(r.Ctx)
		defer ctx.cancel()
		ctx.left.Store(20)
		rig.Same(r, "error", rig.ErrorOf(leat.Verify(ctx, r.Dir)), context.Canceled)
	})
}
