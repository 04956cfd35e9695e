package leat_test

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
)

func TestVerifyCountsASoundStoreAndCreatesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write(eventsOf("a", 1, 3), leat.Producer("p", 1))
		r.write(eventsOf("b", 1, 2))
		r.refused(errorOf(leat.Verify(r.ctx, r.dir)), leat.ErrLocked)
		r.ok(r.close())
		r.ok(os.Remove(filepath.Join(r.dir, "LOCK")))
		r.ok(os.Remove(filepath.Join(r.dir, "leat.created")))
		same(r, "report", need(leat.Verify(r.ctx, r.dir))(r), leat.Report{Relations: []leat.Checked{
			{Relation: "leat_catalog", Rows: 1, Commits: 1}, {Relation: "events", Rows: 5, Commits: 2, Marks: 1},
		}})
		r.refused(errorOf(leat.Verify(r.ctx, filepath.Join(r.dir, "absent"))), leat.ErrNotFound)
		r.refused(errorOf(leat.Verify(r.ctx, "")), leat.ErrInvalid)
		same(r, "files", len(need(os.ReadDir(r.dir))(r)), 1)
	})
}

func TestVerifyNamesTheRowsThatAreLost(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, word := range []string{"one", "two", "three", "four", "five"} {
			r.write([]event{{"a", 1, new("<" + word + ">")}, {"a", 2, new(strings.Repeat("x", 20<<10))}})
		}
		r.ok(r.close())
		path := filepath.Join(r.dir, "leat.db")
		file := need(os.ReadFile(path))(r)
		page := bytes.Index(file, []byte("<two>")) / os.Getpagesize()
		clear(file[page*os.Getpagesize():][:os.Getpagesize()])
		file[bytes.Index(file, []byte("<four>"))]++
		r.ok(os.WriteFile(path, file, 0o600))

		report, err := leat.Verify(r.ctx, r.dir)
		r.refused(err, leat.ErrCorrupt, "and 2 more")
		same(r, "damage", report.Damage, []leat.Damage{
			{File: "leat.db", Problem: fmt.Sprintf("page %d has a bad header", page)},
			{File: "leat.db", Relation: "events", First: 3, Last: 4, Problem: "the rows are missing"},
			{File: "leat.db", Relation: "events", First: 7, Last: 8, Problem: "run 5 fails its checksum"},
		})
		same(r, "what is left", report.Relations[1], leat.Checked{Relation: "events", Rows: 6, Commits: 3})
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
	withRig(t, func(r *rig) {
		r.fill(96)
		r.seal()
		r.ok(r.close())
		ctx := new(impatient)
		ctx.Context, ctx.cancel = context.WithCancel(r.ctx)
		defer ctx.cancel()
		ctx.left.Store(20)
		same(r, "error", errorOf(leat.Verify(ctx, r.dir)), context.Canceled)
	})
}
