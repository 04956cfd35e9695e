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

// childSetup is what a child is told: what an application would have kept outside the store.
type childSetup struct {
	Dir      string
	Counters map[string]uint64      // by writer, its last write that was acknowledged
	Cursors  map[string]leat.Cursor // by stream, the last that was delivered
	Archive  string                 // its URL, in the test that loses the disk
	TakeOver bool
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
	reportTransacted reportKind = "transacted"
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
	Name       string // of a maintainer, or of the stream that a transaction wrote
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
	receipt := leat.Receipt{First: c.Changes[0].Seq, Last: c.Last, Time: c.Time, Cursor: c.Cursor}
	return factOf(receipt, rig.RowsIn([]leat.Commit[piece]{c}))
}

// worker runs one workload in the child process, and has the stream that it works on.
type worker struct {
	ctx    context.Context
	setup  childSetup
	pipe   *os.File
	db     *leat.DB
	name   string
	stream *leat.Stream[piece]
}

func runChild(t *testing.T, encoded string) {
	shared := worker{ctx: t.Context(), pipe: os.NewFile(3, "reports")}
	if err := json.Unmarshal([]byte(encoded), &shared.setup); err != nil {
		t.Fatal(err)
	}
	shared.tell(report{Kind: reportOpening})
	start := time.Now()
	limits := leat.WithLimits(leat.Limits{Commit: killCommitLimit})
	shared.db = rig.Need(leat.Open(shared.ctx, shared.setup.Dir, limits))(t)
	shared.tell(report{Kind: reportOpened, Took: time.Since(start)})

	ended := make(chan error)
	for _, load := range workloads {
		go func() {
			v := shared
			v.name = load.stream
			err := v.declare()
			if err == nil {
				err = load.run(&v)
			}
			ended <- fmt.Errorf("a worker on %q ended: %w", v.name, err)
		}()
	}
	t.Fatal(<-ended)
}

// tell sends a report in one write, which a pipe takes whole. It ends a child whose parent is gone.
func (v *worker) tell(r report) {
	if v.stream != nil {
		r.Stream, r.Generation = v.name, v.stream.Target().Generation
	}
	if err := json.NewEncoder(v.pipe).Encode(r); err != nil {
		panic(err)
	}
}

func (v *worker) declare() error {
	stream, err := leat.Declare[piece](v.ctx, v.db, v.name)
	if err != nil {
		return err
	}
	v.stream = stream
	v.tell(report{Kind: reportDeclared})
	return nil
}
