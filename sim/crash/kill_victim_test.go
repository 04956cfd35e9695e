//go:build unix

package crash_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// killPlan is what a child is told: what an application would have kept outside the store.
type killPlan struct {
	Dir      string
	Counters map[string]uint64      // by writer, its last write that was acknowledged
	Cursors  map[string]leat.Cursor // by stream, the last that was delivered
}

type reportKind string

const (
	reportOpening    reportKind = "opening"
	reportOpened     reportKind = "opened"
	reportDeclared   reportKind = "declared"
	reportDropping   reportKind = "dropping"
	reportDropped    reportKind = "dropped"
	reportWritten    reportKind = "acknowledged"
	reportRepeated   reportKind = "repeated"
	reportDelivered  reportKind = "delivered"
	reportEdited     reportKind = "edited"
	reportMaintained reportKind = "maintained"
	reportTaken      reportKind = "taken"
	reportAcking     reportKind = "acking"
	reportAcked      reportKind = "acked"
	reportBegun      reportKind = "begun"
	reportEnded      reportKind = "ended"
)

// report is one thing that the store told the child.
type report struct {
	Kind       reportKind
	Stream     string
	Generation uint64
	Commit     commitFact
	Took       time.Duration
	Op         operation
	Name       string // of a maintainer
	Number     uint64
}

// commitFact is all that can be known of a commit, in a form that compares with ==.
type commitFact struct {
	First, Last uint64
	Micros      int64
	Cursor      leat.Cursor
	Writer      string
	Write       uint64
	Digest      uint64
}

func factOf(receipt leat.Receipt, rows []piece) commitFact {
	return commitFact{
		receipt.First, receipt.Last, receipt.Time.UnixMicro(), receipt.Cursor,
		rows[0].Writer, rows[0].Write, xxh3.HashString(fmt.Sprint(rows)),
	}
}

func factOfCommit(c leat.Commit[piece]) commitFact {
	return factOf(leat.Receipt{First: c.Changes[0].Seq, Last: c.Last, Time: c.Time, Cursor: c.Cursor}, rig.RowsIn([]leat.Commit[piece]{c}))
}

// victim is one worker's hold on the store, in the child.
type victim struct {
	ctx    context.Context
	plan   killPlan
	pipe   *os.File
	db     *leat.DB
	name   string
	stream *leat.Stream[piece]
}

func runVictim(t *testing.T, plan string) {
	shared := victim{ctx: t.Context(), pipe: os.NewFile(3, "reports")}
	if err := json.Unmarshal([]byte(plan), &shared.plan); err != nil {
		t.Fatal(err)
	}
	shared.tell(report{Kind: reportOpening})
	start := time.Now()
	shared.db = rig.Need(leat.Open(shared.ctx, shared.plan.Dir, leat.WithLimits(leat.Limits{Commit: killCommitLimit})))(t)
	shared.tell(report{Kind: reportOpened, Took: time.Since(start)})

	ended := make(chan error)
	for _, worker := range killWorkers {
		go func() {
			v := shared
			v.name = worker.stream
			err := v.declare()
			if err == nil {
				err = worker.run(&v)
			}
			ended <- fmt.Errorf("a worker on %q ended: %w", v.name, err)
		}()
	}
	t.Fatal(<-ended)
}

// tell sends a report in one write, which a pipe takes whole. It ends a child whose parent is gone.
func (v *victim) tell(r report) {
	if v.stream != nil {
		r.Stream, r.Generation = v.name, v.stream.Target().Generation
	}
	if err := json.NewEncoder(v.pipe).Encode(r); err != nil {
		panic(err)
	}
}

func (v *victim) declare() (err error) {
	if v.stream, err = leat.Declare[piece](v.ctx, v.db, v.name); err == nil {
		v.tell(report{Kind: reportDeclared})
	}
	return err
}
