package entity_test

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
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
	b.StateVersion = 7
	wantError(t, errorOf(start(t, db, b).Read(t.Context(), "ada")), leat.ErrTrimmed, "UpgradeState")

	b.UpgradeState = func(version int, state json.RawMessage) (old Account, _ error) {
		err := json.Unmarshal(state, &old)
		return Account{Cents: 100*old.Cents + int64(version)}, err
	}
	wantCents(t, start(t, db, b), "ada", 201)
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
