//go:build unix

package crash_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// workloads run together in the child. To cover another operation, add a workload.
// Whatever it commits through [worker.write] is audited with no more code.
var workloads = []workload{
	producerWorkload("left", "p1", (*worker).append),
	producerWorkload("left", "p2", (*worker).ingest),
	producerWorkload("right", "p3", (*worker).append),
	guardWorkload("left", "account"),
	guardWorkload("left", "account"),
	guardWorkload("right", "other account"),
	subscriberWorkload("left"),
	subscriberWorkload("right"),
	churnWorkload("scratch"),
	producerWorkload("right", bulkWriter, (*worker).ingestBulk),
	repeating("left", sealStep),
	repeating("right", sealStep),
	repeating("right", migrateStep),
	repeating("trimmed", trimStep),
	{stream: "left", run: editTable},
	{stream: "right", run: runTransform},
	{stream: "left", run: runSQLMaintainers},
	{stream: "right", run: readNamed},
	{stream: "left", run: addChores},
	{stream: "left", run: doChores},
	{stream: "left", run: pay},
	{stream: "left", run: pay},
	{stream: "left", run: deposit},
}

type workload struct {
	stream string
	// run works until the process is killed, so any return is a failure.
	run func(*worker) error
	// check, if set, is given the stream's commits after each kill.
	check func(*auditor, *leat.Stream[piece], []leat.Commit[piece])
}

// piece is a row that says which write it is part of.
type piece struct {
	Writer string `leat:"writer,key,identity"`
	Write  uint64 `leat:"write,identity"`
	Part   int32  `leat:"part,identity"`
	Body   string `leat:"body"`
}

// piecesOf returns the rows of a write, so any one row tells what its whole commit
// must be. A few are large enough to span pages.
func piecesOf(writer string, write uint64) []piece {
	random := rand.New(rand.NewPCG(xxh3.HashString(writer), write))
	pieces, repeats := make([]piece, 1+random.IntN(6)), 1+random.IntN(8)
	if random.IntN(20) == 0 {
		repeats = 500
	}
	if writer == bulkWriter {
		pieces, repeats = make([]piece, 12+random.IntN(30)), 500
	}
	for i := range pieces {
		pieces[i] = piece{writer, write, int32(i), strings.Repeat(fmt.Sprintf("%x", random.Uint64()), repeats)}
	}
	return pieces
}

// writeFunc is one of the ways to commit rows.
type writeFunc func(*worker, []piece, leat.WriteOption) (leat.Receipt, error)

func (v *worker) append(rows []piece, option leat.WriteOption) (leat.Receipt, error) {
	return v.stream.Append(v.ctx, rows, option)
}

func (v *worker) ingest(rows []piece, option leat.WriteOption) (leat.Receipt, error) {
	return v.db.Ingest(v.ctx, v.name, func(yield func(messages.Rows, error) bool) {
		for i := range rows {
			if !yield(messages.Structs(rows[i:i+1]), nil) {
				return
			}
		}
	}, option)
}

func (v *worker) write(send writeFunc, writer string, write uint64, option leat.WriteOption) error {
	rows := piecesOf(writer, write)
	receipt, err := send(v, rows, option)
	if err != nil {
		return err
	}
	r := report{Kind: reportWritten, Commit: factOf(receipt, rows)}
	if receipt.Duplicate {
		r.Kind = reportRepeated
	}
	v.tell(r)
	return nil
}

// producerWorkload starts by sending its last acknowledged write again, then the one that was in doubt.
func producerWorkload(stream, producer string, send writeFunc) workload {
	run := func(v *worker) error {
		for counter := max(v.setup.Counters[producer], 1); ; counter++ {
			if err := v.write(send, producer, counter, leat.Producer(producer, counter)); err != nil {
				return err
			}
		}
	}
	return workload{stream, run, func(w *auditor, s *leat.Stream[piece], commits []leat.Commit[piece]) {
		var last commitFact
		for _, next := range factsBy(producer, commits) {
			rig.Same(w, producer+"'s next write", next.Write, last.Write+1)
			last = next
		}
		counter, receipt, err := s.Mark(w.Context(), producer)
		rig.Same(w, producer+"'s mark", []any{counter, receipt.Cursor, err}, []any{last.Write, last.Cursor, nil})
	}}
}

// guardWorkload numbers each write with the key's sequence number that it depends on.
func guardWorkload(stream, key string) workload {
	run := func(v *worker) error {
		for {
			seq, err := v.stream.LastSeq(v.ctx, key)
			if err == nil {
				err = v.write((*worker).append, key, seq, leat.IfKeySeq(key, seq))
			}
			if err != nil && !errors.Is(err, leat.ErrConflict) {
				return err
			}
		}
	}
	return workload{stream, run, func(w *auditor, s *leat.Stream[piece], commits []leat.Commit[piece]) {
		var last commitFact
		for _, next := range factsBy(key, commits) {
			rig.Same(w, "the number that guarded a write to "+key, next.Write, last.Last)
			last = next
		}
		rig.Same(w, "the last number of "+key, rig.Need(s.LastSeq(w.Context(), key))(w), last.Last)
	}}
}

// subscriberWorkload carries on from the last cursor that an earlier child was given.
func subscriberWorkload(stream string) workload {
	return workload{stream: stream, run: func(v *worker) error {
		start := leat.FromStart()
		if cursor, ok := v.setup.Cursors[stream]; ok {
			start = leat.After(cursor)
		}
		for commit, err := range rig.WholeCommits(v.stream.Subscribe(v.ctx, start)) {
			if err != nil {
				return err
			}
			if commit.Marker == "" {
				v.tell(report{Kind: reportDelivered, Commit: factOfCommit(commit)})
			}
		}
		return errors.New("the subscription ended without an error")
	}}
}

// churnWorkload fills, drops and creates a stream. Its marks must go with each generation.
func churnWorkload(stream string) workload {
	return workload{stream: stream, run: func(v *worker) error {
		for {
			writer := fmt.Sprint("generation ", v.stream.Target().Generation)
			for counter := uint64(1); counter <= 3; counter++ {
				if err := v.write((*worker).append, writer, counter, leat.Producer("churn", counter)); err != nil {
					return err
				}
			}
			v.tell(report{Kind: reportDropping})
			if err := v.db.Drop(v.ctx, stream); err != nil {
				return err
			}
			v.tell(report{Kind: reportDropped})
			if err := v.declare(); err != nil {
				return err
			}
		}
	}}
}
