package archived_test

import (
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/sim/internal/rig"
)

// withSlowViews runs a test on a store whose views and transforms only catch up when one of its own reads needs them.
func withSlowViews(t *testing.T, test func(store)) {
	t.Helper()
	withArchive(t, func(s store) {
		actors.At(s.Local.ActorSystem(), s.Local.PID()).Tuning.MaintainEvery = 30 * time.Minute
		s.add("a")
		s.run(`CREATE MATERIALIZED VIEW counts AS SELECT account, count(*) AS n FROM events GROUP BY account;
			CREATE MATERIALIZED VIEW total AS SELECT sum(n)::BIGINT AS n FROM counts;
			CREATE STREAM copies (n BIGINT);
			CREATE TRANSFORM copier INTO copies AS SELECT n FROM events`)
		s.tally()
		test(s)
	})
}

type tally struct{ Events, Total, Copies int64 }

const tallySQL = "SELECT (SELECT count(*) FROM events) AS events, n AS total, " +
	"(SELECT count(*) FROM copies) AS copies FROM total"

func (s store) tally() tally {
	s.Helper()
	return rig.Need(leat.Select[tally](s.Ctx, s.DB, tallySQL))(s)[0]
}

func (s store) lagOf(view string) uint64 {
	s.Helper()
	return rig.Need(s.DB.Describe(s.Ctx, view))(s).Derived.Lag
}

func TestReaderWorksOutViewsThatTheArchiveHasBehind(t *testing.T) {
	withSlowViews(t, func(s store) {
		s.add("a")
		r := s.reader()
		rig.Same(s, "the lag in the archive", r.lagOf("counts"), 1)
		rig.Same(s, "the tally", r.tally(), tally{2, 2, 2})
		before := rig.Need(r.DB.Snapshot(r.Ctx))(s)

		// The store's own commits take the numbers that the reader's had.
		s.add("b")
		s.run("INSERT INTO copies VALUES (0), (0)")
		s.tally()
		s.Seal()
		s.add("c")
		s.share()
		rig.Same(s, "the later tally", r.tally(), tally{4, 4, 6})
		type count struct{ N int64 }
		const zeros = "SELECT count(*) AS n FROM copies WHERE n = 0"
		rig.Same(s, "the store's own rows", rig.Need(leat.Select[count](r.Ctx, r.DB, zeros))(s), []count{{2}})
		earlier := rig.Need(leat.Select[tally](r.Ctx, before, tallySQL))(s)
		rig.Same(s, "the snapshot's tally", earlier, []tally{{2, 2, 2}})

		s.add("d")
		s.OK(s.Close())
		time.Sleep(time.Minute)
		rig.Same(s, "the lag that the store has left", r.lagOf("counts"), 2)
		rig.Same(s, "the tally with the store gone", r.tally(), tally{5, 5, 7})
		s.OK(r.DB.Transact(r.Ctx, func(tx *leat.Tx) error {
			got, err := leat.Select[tally](r.Ctx, tx, tallySQL)
			rig.Same(s, "the tally in a transaction", got, []tally{{5, 5, 7}})
			return err
		}))
	})
}

func TestReadersLiveQueryOverSeveralRelationsIsCoherent(t *testing.T) {
	withSlowViews(t, func(s store) {
		s.add("a")
		r := s.reader()
		f := rig.NewFollower(s, leat.Watch[tally](s.Ctx, r.DB, "STREAM "+tallySQL))
		rig.Same(s, "the first result", rig.RowsIn(f.Replay()), []tally{{2, 2, 2}})
		var cursor leat.Cursor
		for n := int64(3); n < 7; n++ {
			s.add("b")
			if n%2 == 0 {
				s.tally()
			}
			got := map[tally]bool{}
			f.Until(func(step leat.Commit[tally]) bool {
				for _, row := range rig.RowsIn([]leat.Commit[tally]{step}) {
					got[row] = true
				}
				cursor = step.Cursor
				return got[tally{n, n, n}]
			})
			for row := range got {
				rig.Same(s, "a result", row, tally{row.Events, row.Events, row.Events})
			}
		}
		rig.NewFollower(s, leat.Watch[tally](s.Ctx, s.DB, "STREAM "+tallySQL, leat.After(cursor))).Replay()
	})
}

func TestFollowingOneViewOnAReaderGivesOnlyTheStoresCommits(t *testing.T) {
	withSlowViews(t, func(s store) {
		type count struct{ N int64 }
		s.add("a")
		r := s.reader()
		r.tally()
		const sql = "STREAM SELECT n FROM copies"
		f := rig.NewFollower(s, leat.Watch[count](s.Ctx, r.DB, sql))
		rig.Same(s, "the first result", rig.RowsIn(f.Replay()), []count{{1}})
		copies := rig.Need(leat.Use[count](s.Ctx, r.DB, "copies"))(s)
		sub := rig.NewFollower(s, copies.Subscribe(s.Ctx, leat.FromStart()))
		rig.Same(s, "the replay", rig.RowsIn(sub.Replay()), []count{{1}})

		s.run("INSERT INTO copies VALUES (0)")
		s.tally()
		const later = "SELECT n FROM copies WHERE _leat_seq > 1 ORDER BY _leat_seq"
		want := rig.Need(leat.Select[count](s.Ctx, s.DB, later))(s)
		rig.Same(s, "the live query's changes", rig.RowsIn(f.Through(3)), want)
		rig.Same(s, "the subscription's", rig.RowsIn(sub.Through(3)), want)
	})
}

func TestReaderGivesAFunctionsTargetThatIsBehindOnlyByItself(t *testing.T) {
	withSlowViews(t, func(s store) {
		type count struct{ N int64 }
		s.run("CREATE STREAM doubles (n BIGINT)")
		double := func(c leat.Change[rig.Event]) ([]count, error) { return []count{{2 * c.Row.N}}, nil }
		s.OK(leat.DeclareTransform(s.Ctx, s.DB, "doubler", "events", "doubles", double))
		s.run("SELECT * FROM doubles")
		s.add("a")
		r := s.reader()
		rig.Same(s, "the target", rig.Need(leat.Select[count](r.Ctx, r.DB, "SELECT n FROM doubles"))(s), []count{{2}})
		r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, "SELECT * FROM doubles, events")), leat.ErrStalled, "Go function")
		rig.Same(s, "the problems", r.problems(), nil)
	})
}

func TestReaderTellsOfAViewThatHasStalled(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("1")
		s.run("CREATE MATERIALIZED VIEW numbers AS SELECT account::INTEGER AS n FROM events; FROM numbers")
		r := s.reader()
		type number struct{ N int32 }
		f := rig.NewFollower(s, leat.Watch[number](s.Ctx, r.DB, "STREAM SELECT n FROM numbers"))
		f.Replay()
		s.add("one")
		f.Told(leat.Stalled, "numbers")
		r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, "SELECT * FROM numbers")), leat.ErrStalled, "numbers")
	})
}

// eraseOnlyFromEvents does the first part of an erasure, which leaves the views as they are.
func (s store) eraseOnlyFromEvents(seqs ...uint64) {
	s.Helper()
	generation, replies := s.Describe().Generation, make(call.LastReply, 1)
	find := func(state *journal.State) (*op.Erase, error) {
		part, _ := state.Erasure(state.Relation(generation), timeline.NumbersOf(seqs...))
		return &op.Erase{Parts: []op.Erasure{part}}, nil
	}
	state, _, err := journal.Replay(s.Ctx, archive.Chain{Bucket: s.bucket}, nil, journal.Latest)
	s.OK(err)
	actors.At(s.Local.ActorSystem(), s.Local.PID()).
		EraseRows([]*journal.Relation{state.Relation(generation)}, find, replies)
	s.OK(call.Failure(s.Ctx, <-replies))
}

func TestReaderShowsNoErasedRowThroughAViewThatIsBehind(t *testing.T) {
	withSlowViews(t, func(s store) {
		type count struct {
			Account string
			N       int64
		}
		const sql = "SELECT account, n FROM counts"
		s.add("secret")
		s.tally()
		s.add("secret")
		r := s.reader()
		rig.Same(s, "the groups at first", len(rig.Need(leat.Select[count](r.Ctx, r.DB, sql))(s)), 2)
		f := rig.NewFollower(s, leat.Watch[count](s.Ctx, r.DB, "STREAM "+sql))
		f.Replay()

		s.eraseOnlyFromEvents(2, 3)
		s.share()
		want := []count{{"a", 1}}
		rig.Same(s, "the groups", rig.Need(leat.Select[count](r.Ctx, r.DB, sql))(s), want)
		counts := rig.Need(leat.UseTable[count](s.Ctx, r.DB, "counts"))(s)
		_, err := rig.NewFollower(s, counts.Subscribe(s.Ctx, leat.FromStart())).Failure()
		r.Refused(err, leat.ErrUnavailable, "afresh")

		s.tally()
		s.share()
		f.Until(func(step leat.Commit[count]) bool { return step.Marker == leat.Reset })
		rig.Same(s, "the live result", rig.RowsIn(f.Replay()), want)
		history := rig.NewFollower(s, counts.Subscribe(s.Ctx, leat.FromStart())).Replay()
		rig.Same(s, "the view's history", rig.RowsIn(history), want)
	})
}
