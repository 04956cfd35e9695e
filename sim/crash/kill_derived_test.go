//go:build unix

package crash_test

import (
	"context"
	"errors"
	"slices"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

const (
	killFunction     = "copy"
	killTransform    = "pick"
	killView         = "sums"
	killSubscription = "reader"

	killTransformQuery = `SELECT _leat_seq AS seq, writer, write, part FROM "left" WHERE part % 2 = 0`
	killViewQuery      = `SELECT writer, count(*) AS n, sum(length(body)) AS bytes, max(write) AS newest ` +
		`FROM "left" GROUP BY writer`
)

// killOutputs are the relations that maintainers write.
var killOutputs = []string{"copies", "picked", killView}

// derivedKnowledge is what children have reported of the maintainers and the named subscription.
type derivedKnowledge struct {
	positions map[string]uint64 // by maintainer

	// The subscription's place is acked or, if an acknowledgement was in flight, perhaps acking.
	acked, acking uint64
	taken, newest uint64 // the last number that this child was given, and that any was
}

// trace is a transform's output for one piece.
type trace struct {
	Seq    uint64
	Writer string
	Write  uint64
	Part   int32
}

func tracePiece(c leat.Change[piece]) ([]trace, error) {
	return []trace{{c.Seq, c.Row.Writer, c.Row.Write, c.Row.Part}}, nil
}

func declareTrace(ctx context.Context, db *leat.DB) error {
	return leat.DeclareTransform(ctx, db, killFunction, "right", "copies", tracePiece)
}

func runTransform(v *worker) error {
	if err := declareTrace(v.ctx, v.db); err != nil {
		return err
	}
	return v.reportPositions("copies", killFunction)
}

// runSQLMaintainers does nothing in a build without SQL.
func runSQLMaintainers(v *worker) error {
	_, err := v.db.Exec(v.ctx, "CREATE MATERIALIZED VIEW IF NOT EXISTS "+killView+" AS "+killViewQuery)
	if errors.Is(err, leat.ErrUnsupported) {
		<-v.ctx.Done()
	}
	if err != nil {
		return err
	}
	_, err = v.db.Exec(v.ctx, "CREATE TRANSFORM IF NOT EXISTS "+killTransform+" INTO picked AS "+killTransformQuery)
	if err != nil {
		return err
	}
	return v.reportPositions(killView, killView, killTransform)
}

// reportPositions tells how far some maintainers are, each time that a relation changes.
func (v *worker) reportPositions(changing string, maintainers ...string) error {
	for _, err := range v.db.Subscribe(v.ctx, changing) {
		if err != nil {
			return err
		}
		for _, name := range maintainers {
			own, err := v.db.Describe(v.ctx, name)
			if err != nil {
				return err
			}
			v.tell(report{Kind: reportMaintained, Name: name, Number: own.Derived.Position})
		}
	}
	return errors.New("the subscription ended without an error")
}

// readNamed takes three commits at a time, and acknowledges them newest first. So its place moves only with the oldest.
func readNamed(v *worker) error {
	var held []leat.Commit[piece]
	steps := v.stream.Subscribe(v.ctx, leat.Named(killSubscription), leat.FromStart())
	for commit, err := range rig.WholeCommits(steps) {
		if err != nil {
			return err
		}
		if commit.Marker != "" {
			continue
		}
		v.tell(report{Kind: reportTaken, Commit: factOfCommit(commit)})
		held = append(held, commit)
		if len(held) < 3 {
			continue
		}
		for i, one := range slices.Backward(held) {
			if i == 0 {
				v.tell(report{Kind: reportAcking, Number: commit.Last})
			}
			if err := v.db.Ack(v.ctx, killSubscription, one.Cursor); err != nil {
				return err
			}
		}
		v.tell(report{Kind: reportAcked, Number: commit.Last})
		held = nil
	}
	return errors.New("the subscription ended without an error")
}

func (w *auditor) hearNamed(g *knownGeneration, r report) {
	switch k := &w.derived; r.Kind {
	case reportAcking:
		k.acking = r.Number
	case reportAcked:
		k.acked = r.Number
	default:
		w.learn(g, r.Commit)
		rig.Same(w, "the next number given to the named subscription", r.Commit.First, k.taken+1)
		k.taken = r.Commit.Last
		if k.taken <= k.newest {
			w.figures.redelivered++
		}
		k.newest = max(k.newest, k.taken)
	}
}

// found returns how far a derived relation had got, or false if the children never made it.
func (w *auditor) found(db *leat.DB, name string, atLeast uint64) (uint64, bool) {
	own, err := db.Describe(w.Context(), name)
	if errors.Is(err, leat.ErrNotFound) && atLeast == 0 {
		return 0, false
	}
	d := rig.Need(own, err)(w).Derived
	if d.Position < atLeast {
		w.Errorf("%s is at %d, and had reached %d", name, d.Position, atLeast)
	}
	w.figures.compared[name]++
	if d.Position > 0 && d.Lag > 0 {
		w.figures.behind[name]++
	}
	return d.Position, true
}

func (w *auditor) auditNamed(db *leat.DB) {
	k := &w.derived
	place, exists := w.found(db, killSubscription, k.acked)
	if place != k.acked && place != k.acking {
		w.Errorf("the named subscription is at %d, with %d acknowledged and %d in flight", place, k.acked, k.acking)
	}
	k.acked, k.acking, k.taken = place, place, place
	if exists {
		right := rig.Need(leat.Use[piece](w.Context(), db, "right"))(w)
		given := w.replay(right, leat.Named(killSubscription))
		rig.Same(w, "what the named subscription gives", given, w.replay(right, leat.FromSeq(place+1)))
	}
}

// auditMaintainers lets each go on from what the kill left, and compares its output with its input.
func (w *auditor) auditMaintainers(db *leat.DB) {
	ctx := w.Context()
	exists := map[string]bool{}
	for _, name := range []string{killFunction, killTransform, killView} {
		_, exists[name] = w.found(db, name, w.derived.positions[name])
	}
	if exists[killFunction] {
		if err := declareTrace(ctx, db); err != nil {
			w.Fatal(err)
		}
		var want []trace
		for _, commit := range w.replay(rig.Need(leat.Use[piece](ctx, db, "right"))(w), leat.FromStart()) {
			for _, change := range commit.Changes {
				want = append(want, rig.Need(tracePiece(change))(w)...)
			}
		}
		output := rig.Need(db.Scan(ctx, "copies"))(w)
		rig.Same(w, "the function's output", rig.Need(leat.Collect[trace](output))(w), want)
	}
	compare := func(output, query, order string) {
		rows := func(sql string) []leat.Row {
			return rig.Need(leat.Select[leat.Row](ctx, db, sql+" ORDER BY "+order))(w)
		}
		rig.Same(w, "the rows of "+output, rows("SELECT * FROM "+output), rows(query))
	}
	if exists[killTransform] {
		compare("picked", killTransformQuery, "_leat_seq")
	}
	if exists[killView] {
		compare(killView, killViewQuery, "writer")
	}
}
