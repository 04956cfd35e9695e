//go:build cgo

package conformance_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestViewsLoseRowsThatHaveAlreadyLeftTheirSourcesFiles(t *testing.T) {
	type line struct{ Who, Body *string }
	rig.Local(t, func(r *rig.Rig) {
		runAll(r, `
			CREATE STREAM logs (who TEXT, body TEXT);
			CREATE MATERIALIZED VIEW lines AS SELECT who, body FROM logs;
			CREATE MATERIALIZED VIEW bodies AS SELECT body FROM lines;
			INSERT INTO logs VALUES ('ann', 'planted');
			FROM bodies;
			ALTER STREAM logs TRIM BEFORE 2;
			FROM bodies;
			ALTER MATERIALIZED VIEW lines TRIM BEFORE 3`)
		r.Seal()
		runAll(r, "INSERT INTO logs VALUES ('bob', 'kept')")
		live := rig.NewFollower(r, rig.Need(leat.Declare[line](r.Ctx, r.DB, "logs"))(r).Subscribe(r.Ctx))
		live.Replay()
		rig.Same(r, "what files have before", inFiles(r, "planted"), []string{"planted"})
		runAll(r, "ERASE FROM logs WHERE who = 'ann'")
		rig.Same(r, "what files have after", inFiles(r, "planted"), nil)

		last := rig.Need(r.DB.Exec(r.Ctx, "INSERT INTO logs VALUES ('cy', 'later')"))(r).Last
		for _, step := range live.Through(last) {
			rig.Same(r, "whether a marker names no rows", step.Marker == leat.Erased, false)
		}
		r.Reopen()
		holds(r, "bodies", []string{"kept", "later"})
		r.OK(r.Close())
		rig.Need(leat.Verify(r.Ctx, r.Dir))(r)
	})
}

func TestAnAttributeTablesTrimmedObservationsAreSearched(t *testing.T) {
	type reading struct {
		Who  string `leat:",entity"`
		Step int64  `leat:",axis"`
		A, B *string
	}
	for name, reclaimed := range map[string]bool{"with every observation": false, "after a checkpoint": true} {
		t.Run(name, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				rig.Need(r.DB.Create(r.Ctx, rig.Need(messages.DefinitionOf[reading]("readings"))(r)))(r)
				runAll(r, "INSERT INTO readings VALUES ('ann', 1, 'a', 'b'), ('bob', 1, 'kept-a', 'b')")
				if reclaimed {
					runAll(r, "ALTER TABLE readings TRIM BEFORE 3")
					r.Seal()
				}
				runAll(r, `
					INSERT INTO readings VALUES ('ann', 1, 'planted-old', NULL), ('bob', 1, NULL, 'kept-b');
					INSERT INTO readings VALUES ('ann', 1, 'planted-new', NULL);
					ALTER TABLE readings TRIM BEFORE 6`)
				rig.Same(r, "what files have before", inFiles(r, "planted-old"), []string{"planted-old"})
				runAll(r, "ERASE FROM readings WHERE a = 'planted-old' AND b = 'b' OR a IS NULL")
				rig.Same(r, "what files have after", inFiles(r, "planted"), nil)
				rig.Same(r, "the rows", spelledRows(r, "SELECT a, b FROM readings"),
					[]string{"{'a': kept-a, 'b': kept-b}"})
			})
		})
	}
}

func TestNoDigestOfAnErasedWriteIsLeftToTestAGuessAgainst(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		others := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		transact := func(account string) error {
			return r.DB.Transact(r.Ctx, func(tx *leat.Tx) error {
				rig.Need(r.Events.In(tx).Append(r.Ctx, rig.EventsOf(account, 1, 1)))(r)
				return rig.ErrorOf(others.In(tx).Append(r.Ctx, rig.EventsOf("b", 1, 1), leat.Producer("both", 1)))
			})
		}
		due := leat.At(time.Now().Add(time.Hour))
		schedule := func(account string) error {
			return r.TryWrite(rig.EventsOf(account, 2, 1), due, leat.Producer("timer", 1))
		}
		unrelated := func(account string) error {
			return rig.ErrorOf(others.Append(r.Ctx, rig.EventsOf(account, 3, 1), leat.Producer("other", 1)))
		}
		for _, write := range []func(string) error{transact, schedule, unrelated} {
			r.OK(write("gone"))
			r.Refused(write("guess"), leat.ErrConflict, "other rows")
		}
		r.Reopen()
		others = rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		eraseGone(r)
		r.OK(transact("guess"))
		r.OK(schedule("guess"))
		r.Refused(unrelated("guess"), leat.ErrConflict, "other rows")
		rig.Same(r, "the rows", r.Scan(), nil)
	})
}

func TestAViewsParkedChangesGoWithItsHistory(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(append(rig.EventsOf("planted", 1, 1), rig.EventsOf("kept", 1, 1)...))
		runAll(r, "CREATE MATERIALIZED VIEW accounts AS SELECT account FROM events; FROM accounts")
		share(r, "accounts", leat.SubscriptionOptions{MaxAttempts: 1})
		workers := hire[leat.Row](r, 1)
		workers.next(1, 1).refuse("no")
		workers.next(2, 1).refuse("no")
		workers.stop()
		runAll(r, "ERASE FROM events WHERE account = 'planted'")
		rig.Same(r, "what files have", inFiles(r, "planted"), nil)
		rig.Same(r, "the parked changes", len(spelledRows(r, "FROM mail_parked")), 1)
		rig.Same(r, "the status", mailStatus(r), messages.WorkStatus{Parked: 1})
	})
}

func TestASlowSubscriberOfSeveralRelationsIsNotSentRowsThatItHadReadAhead(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		runAll(r, "INSERT INTO others (account, n) VALUES ('first', 0)") // the later ones are read in its page
		r.Fill(48)                                                       // more than a subscriber is sent ahead
		runAll(r, `
			INSERT INTO others (account, n) VALUES ('gone', 1), ('kept', 2);
			INSERT INTO others (account, n) VALUES ('gone', 3)`)
		ctx, cancel := context.WithCancel(r.Ctx)
		defer cancel()
		var others []rig.Event
		erased := false
		for step, err := range r.Events.Subscribe(ctx, leat.FromStart(), leat.Also("others")) {
			r.OK(err)
			if !erased {
				synctest.Wait()
				runAll(r, "ERASE FROM others WHERE account = 'gone'")
				erased = true
			}
			if step.Marker == leat.CaughtUp {
				break
			}
			if step.Relation == "others" {
				others = append(others, rig.RowsIn([]leat.Commit[rig.Event]{step})...)
			}
		}
		rig.Same(r, "the rows", others, []rig.Event{{Account: "first"}, {Account: "kept", N: 2}})
	})
}

func TestATransactionOutlivesAnErasureOfWhatItDoesNotTouch(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		others := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "others"))(r)
		r.Write(rig.EventsOf("gone", 1, 1))
		runAll(r, "CREATE MATERIALIZED VIEW accounts AS SELECT account FROM events; FROM accounts")
		begin := func() *leat.Tx {
			tx := rig.Need(r.DB.Begin(r.Ctx))(r)
			rig.Need(others.In(tx).Append(r.Ctx, rig.EventsOf("a", 1, 1)))(r)
			return tx
		}
		unrelated, hasRead, willRead, slow := begin(), begin(), begin(), begin()
		rig.Need(hasRead.Exec(r.Ctx, "INSERT INTO others FROM events"))(r)
		marker, erased := r.FollowLive(), make(chan error)
		go func() { erased <- rig.ErrorOf(r.DB.Erase(r.Ctx, "events", leat.Key("gone"))) }()
		nextErased(marker)

		mustRerun := func(err error) {
			r.Helper()
			rig.Same(r, "whether to run it again", r.Refused(err, leat.ErrConflict).Rerun, true)
		}
		rig.Need(unrelated.Commit(r.Ctx))(r)
		mustRerun(rig.ErrorOf(hasRead.Commit(r.Ctx)))
		mustRerun(rig.ErrorOf(willRead.Scan(r.Ctx, "events")))
		mustRerun(rig.ErrorOf(willRead.Exec(r.Ctx, "FROM events")))
		mustRerun(rig.ErrorOf(willRead.Exec(r.Ctx, "FROM accounts")))
		willRead.Rollback()
		r.OK(<-erased)
		mustRerun(rig.ErrorOf(slow.Commit(r.Ctx)))
		holds(r, "others", rig.EventsOf("a", 1, 1))
	})
}

func TestAPersonCanBeErasedFromAViewThatHasOutlivedItsRowsAsTheErrorSays(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(append(rig.EventsOf("planted", 1, 2), rig.EventsOf("b", 1, 1)...))
		r.Write(rig.EventsOf("b", 2, 1))
		runAll(r, `
			CREATE MATERIALIZED VIEW sums WITH (keep_trimmed = true) AS
				SELECT account, count(*) AS c FROM events GROUP BY account;
			FROM sums;
			ALTER STREAM events TRIM BEFORE 4`)
		const move = `CREATE TABLE kept AS FROM "sums"; DROP MATERIALIZED VIEW "sums"`
		r.Refused(rig.ErrorOf(r.DB.Erase(r.Ctx, "events", leat.Key("planted"))), leat.ErrConflict, move)
		runAll(r, move+"; ERASE FROM events WHERE account = 'planted'; ERASE FROM kept WHERE account = 'planted'")
		rig.Same(r, "what files have", inFiles(r, "planted"), nil)
		rig.Same(r, "the rows", spelledRows(r, "FROM kept"), []string{"{'account': b, 'c': 2}"})
	})
}

func TestAnOpeningRemovesTheSpillFilesOfACrash(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.OK(r.Close())
		spill := filepath.Join(r.Dir, "leat.spill")
		r.OK(os.Mkdir(spill, 0o700))
		r.OK(os.WriteFile(filepath.Join(spill, "left.tmp"), []byte("planted"), 0o600))
		r.Open()
		rig.Same(r, "what files have", inFiles(r, "planted"), nil)
	})
}
