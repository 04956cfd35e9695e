package entity_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

func tryTrim(t *testing.T, db *leat.DB, trim messages.Trim) error {
	return errorOf(db.Alter(t.Context(), "accounts", trim))
}

func TestATrimSparesEventsThatNoSnapshotCovers(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	bank := start(t, db, snapshotting(2))
	deposit(t, bank, "ada", 3)
	deposit(t, bank, "bob", 1)
	for _, force := range []bool{false, true} {
		err := tryTrim(t, db, messages.Trim{Before: 5, Force: force})
		wantError(t, err, leat.ErrConflict, `"ada" needs "accounts" from 3`)
	}
	must(0, tryTrim(t, db, messages.Trim{Before: 3}))
	must(0, bank.Snapshot(t.Context()))
	must(0, tryTrim(t, db, messages.Trim{Before: 5}))
	wantError(t, db.Drop(t.Context(), "accounts_snapshots"), leat.ErrInvalid, "all that is left")

	bank = start(t, db, accounts)
	wantCents(t, bank, "ada", 3)
	wantCents(t, bank, "bob", 1)
}

func TestRetentionWaitsForSnapshotsAndSaysWhose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, t.TempDir())
		bank := start(t, db, snapshotting(2))
		deposit(t, bank, "ada", 2)
		deposit(t, bank, "bob", 1)
		must(db.Alter(t.Context(), "accounts", messages.Retain{For: time.Second}))
		time.Sleep(5 * time.Second)
		want := messages.Hold{Kind: messages.EntityHolder, Name: "bob", From: 3, Overdue: 1}
		if got := must(db.Describe(t.Context(), "accounts")); got.First != 3 || got.Holds[0] != want {
			t.Errorf("it starts at %d, with the holds %v", got.First, got.Holds)
		}
		must(0, bank.Snapshot(t.Context()))
		time.Sleep(5 * time.Second)
		if got := must(db.Describe(t.Context(), "accounts")); got.First != 4 || len(got.Holds) > 0 {
			t.Errorf("after the snapshots it starts at %d, with the holds %v", got.First, got.Holds)
		}
	})
}

func TestATrimReliesOnlyOnSnapshotsOfTheVersionThatStartedLast(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	b := snapshotting(1)
	bank := start(t, db, b)
	deposit(t, bank, "ada", 2)
	wantCents(t, bank, "ada", 2)
	b.StateVersion++
	bank = start(t, db, b)
	wantError(t, tryTrim(t, db, messages.Trim{Before: 3}), leat.ErrConflict, "ada")
	must(0, bank.Snapshot(t.Context()))
	must(0, tryTrim(t, db, messages.Trim{Before: 3}))
	wantCents(t, start(t, db, b), "ada", 2)
}

func TestASnapshotOfTrimmedEventsIsUpgradedToANewVersion(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	b := snapshotting(2)
	deposit(t, start(t, db, b), "ada", 3)
	must(0, tryTrim(t, db, messages.Trim{Before: 3}))
	b.StateVersion, b.SnapshotEvery = 7, -1
	wantError(t, errorOf(entity.Start(t.Context(), db, b)), leat.ErrTrimmed, "UpgradeState")

	b.UpgradeState = func(version int, state json.RawMessage) (old Account, _ error) {
		err := json.Unmarshal(state, &old)
		return Account{Cents: 100*old.Cents + int64(version)}, err
	}
	bank := start(t, db, b)
	wantCents(t, bank, "ada", 201)

	b.UpgradeState = nil
	wantError(t, errorOf(entity.Start(t.Context(), db, b)), leat.ErrTrimmed, `1 of the entities, such as "ada"`)
	must(0, bank.Snapshot(t.Context()))
	wantCents(t, start(t, db, b), "ada", 201)
}

func TestANewVersionStartsAfterATrimIfEveryEntityCanStillRecover(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	b := snapshotting(1)
	bank := start(t, db, b)
	for _, key := range []string{"ada", "bob"} {
		deposit(t, bank, key, 1)
		wantCents(t, bank, key, 1)
	}
	must(0, tryTrim(t, db, messages.Trim{Before: 2}))
	b.StateVersion++
	wantError(t, errorOf(entity.Start(t.Context(), db, b)), leat.ErrTrimmed, `1 of the entities, such as "ada"`)
	must(0, bank.Erase(t.Context(), "ada"))
	wantCents(t, start(t, db, b), "bob", 1)
}

func TestOnlyTheEntitiesChangeTheSnapshotsOfTrimmedEvents(t *testing.T) {
	t.Parallel()
	const table = "accounts_snapshots"
	ctx, db := t.Context(), open(t, t.TempDir())
	bank := start(t, db, snapshotting(1))
	deposit(t, bank, "ada", 1)
	wantCents(t, bank, "ada", 1)
	must(0, tryTrim(t, db, messages.Trim{Before: 2}))

	row := leat.Row{"entity": "ada", "state_version": 0}
	deleting := leat.As(messages.DeleteRows)
	wantError(t, errorOf(db.Append(ctx, table, messages.Structs([]leat.Row{row}), deleting)), leat.ErrInvalid, "owner")
	wantError(t, errorOf(db.Alter(ctx, table, messages.RenameTo{Name: "other"})), leat.ErrInvalid, "owner")
	wantError(t, errorOf(db.Alter(ctx, table, messages.DropColumn{Name: "state"})), leat.ErrInvalid, "all that is left")
	wantCents(t, start(t, db, accounts), "ada", 1)
}

func TestAnOlderProgramDoesNotReplaceASnapshotThatATrimReliesOn(t *testing.T) {
	t.Parallel()
	type wider struct{ Cents, Deposits int64 }
	ctx, db := t.Context(), open(t, t.TempDir())
	older := start(t, db, accounts)
	deposit(t, older, "ada", 2)
	b := entity.Behavior[wider, Command, Event]{
		Stream: "accounts", Events: accounts.Events,
		Decide: func(wider, Command) ([]Event, error) { return nil, nil },
		Apply:  func(w wider, _ Event) wider { return wider{Deposits: w.Deposits + 1} },
	}
	must(0, start(t, db, b).Snapshot(ctx))
	must(0, tryTrim(t, db, messages.Trim{Before: 3}))
	deposit(t, older, "ada", 1)
	wantError(t, older.Snapshot(ctx), leat.ErrInvalid, "another shape")
	if got := must(start(t, db, b).Read(ctx, "ada")); got.Deposits != 3 {
		t.Errorf("the newer program has %+v", got)
	}
}

func TestRetentionHasIdleEntitiesTakeSnapshotsOfWhatIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const idle = 300 // which is more than take theirs at once
		db := open(t, t.TempDir())
		bank := start(t, db, accounts)
		for i := range idle {
			deposit(t, bank, fmt.Sprint(i), 1)
		}
		time.Sleep(2 * time.Hour) // on the bubble's clock
		deposit(t, bank, "recent", 1)
		must(db.Alter(t.Context(), "accounts", messages.Retain{For: time.Hour}))
		time.Sleep(3 * time.Minute)
		first := must(db.Describe(t.Context(), "accounts")).First
		taken := must(db.Describe(t.Context(), "accounts_snapshots")).Last
		if first != idle+1 || taken != idle {
			t.Errorf("the stream starts at %d, after %d snapshots", first, taken)
		}
		wantCents(t, start(t, db, accounts), "7", 1)
	})
}

func TestAStreamOfTheFirstFormatIsHeldBeforeItsEntitiesStart(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	storeInFirstFormat(t, db, `{"Cents":2}`, Deposited{1}, Deposited{1})
	wantError(t, tryTrim(t, db, messages.Trim{Before: 3, Force: true}), leat.ErrConflict, "ada")
	bank := start(t, db, accounts)
	wantError(t, tryTrim(t, db, messages.Trim{Before: 3}), leat.ErrConflict, "ada")
	must(0, bank.Snapshot(t.Context()))
	must(0, tryTrim(t, db, messages.Trim{Before: 3}))
	wantCents(t, start(t, db, accounts), "ada", 2)
}
