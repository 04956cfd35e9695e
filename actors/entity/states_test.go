package entity_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

func keeping(b entity.Behavior[Account, Command, Event]) entity.Behavior[Account, Command, Event] {
	b.KeepState = true
	return b
}

// wantStates checks each entity's version and state, or the code of its error.
func wantStates(t *testing.T, db *leat.DB, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, row := range rowsOf[stateRow](t, db, "accounts_state") {
		got[row.Entity] = fmt.Sprintf("%d %s", row.StateVersion, row.State)
		if row.Error != nil {
			code, _, _ := strings.Cut(*row.Error, ":")
			got[row.Entity] += code
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the states are %v, want %v", got, want)
	}
}

func TestTheTableOfStatesFollowsEveryChangeOfProgram(t *testing.T) {
	eachWay(t, func(t *testing.T, db *leat.DB) {
		ctx := t.Context()
		storeInFirstFormat(t, db, `{"Cents":7}`, Deposited{3}, Deposited{4})
		unaware := start(t, db, accounts)
		deposit(t, unaware, "bob", 1)

		start(t, db, keeping(accounts))
		wantStates(t, db, map[string]string{"ada": `0 {"Cents":7}`, "bob": `0 {"Cents":1}`})
		deposit(t, unaware, "bob", 1)
		deposit(t, start(t, db, accounts), "cy", 1)
		wantStates(t, db, map[string]string{"ada": `0 {"Cents":7}`, "bob": `0 {"Cents":2}`, "cy": `0 {"Cents":1}`})

		before := must(db.Describe(ctx, "accounts_state")).Last
		start(t, db, keeping(accounts))
		if after := must(db.Describe(ctx, "accounts_state")).Last; after != before {
			t.Fatalf("starting the same program wrote %d rows", after-before)
		}

		tenfold := keeping(accounts)
		tenfold.StateVersion = 1
		tenfold.Apply = func(a Account, e Event) Account { return Account{a.Cents + 10*e.(Deposited).Cents} }
		start(t, db, tenfold)
		deposit(t, unaware, "cy", 1)
		wantStates(t, db, map[string]string{"ada": `1 {"Cents":70}`, "bob": `1 {"Cents":20}`, "cy": `0 {"Cents":2}`})

		must(0, db.Drop(ctx, "accounts"))
		deposit(t, start(t, db, keeping(accounts)), "bob", 1)
		wantStates(t, db, map[string]string{"bob": `0 {"Cents":1}`})

		must(0, db.Drop(ctx, "accounts_state"))
		must(leat.DeclareTable[note](ctx, db, "accounts_state")) // the user's own
		deposit(t, start(t, db, accounts), "bob", 1)
	})
}

func TestAnEntityThatCannotRecoverHasAnErrorForItsState(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, t.TempDir())
	snapshots, bank := start(t, db, snapshotting(2)), start(t, db, accounts)
	deposit(t, snapshots, "covered", 2)
	wantCents(t, snapshots, "covered", 2) // after its snapshot
	deposit(t, bank, "lost", 1)
	forceTrim(t, db, 4)
	for _, key := range []string{"lost", "old", "new"} { // the holder still has the first in memory
		deposit(t, bank, key, 1)
	}
	must(bank.Do(ctx, "old", Withdraw{1}))

	unread := keeping(accounts)
	unread.Events = map[string]Event{"deposited": Deposited{}}
	start(t, db, unread)
	want := map[string]string{
		"covered": `0 {"Cents":2}`, "new": `0 {"Cents":1}`, "lost": "0 trimmed", "old": "0 unsupported",
	}
	wantStates(t, db, want)
	start(t, db, keeping(accounts))
	want["old"] = `0 {"Cents":0}`
	wantStates(t, db, want)
}

func TestAStateTooLargeForARowDoesNotStopItsEntity(t *testing.T) {
	eachWay(t, func(t *testing.T, db *leat.DB) {
		b := entity.Behavior[string, int, int]{
			Stream: "accounts", Events: map[string]int{"resized": 0}, KeepState: true,
			Decide: func(_ string, size int) ([]int, error) { return []int{size}, nil },
			Apply:  func(_ string, size int) string { return strings.Repeat("x", size) },
		}
		texts := start(t, db, b)
		must(texts.Do(t.Context(), "ada", 1))
		must(texts.Do(t.Context(), "ada", 5000))
		start(t, db, b)
		wantStates(t, db, map[string]string{"ada": "0 too_large"})
		must(texts.Do(t.Context(), "ada", 2))
		wantStates(t, db, map[string]string{"ada": `0 "xx"`})
	}, leat.WithLimits(leat.Limits{Row: 4096}))
}

const foreignEvent = `{"entity": "ada", "number": 2, "type": "deposited", "payload": {"Cents": 9}}`

func TestOthersWriteToTheStreamOnlyOnPurpose(t *testing.T) {
	eachWay(t, func(t *testing.T, db *leat.DB) {
		ctx, row := t.Context(), messages.JSON([]byte(foreignEvent))
		deposit(t, start(t, db, keeping(accounts)), "ada", 1)
		if got := must(db.Describe(ctx, "accounts")).Owner; got != messages.EntitiesWithState {
			t.Fatalf("the owner is %q", got)
		}
		source := func(yield func(messages.Rows, error) bool) { yield(row, nil) }
		onlyIf := leat.Appending("accounts", messages.Structs([]leat.Row{}), leat.IfKeySeq("ada", 1))
		within := func(options ...leat.WriteOption) error {
			return db.Transact(ctx, func(tx *leat.Tx) error {
				return tx.Write(ctx, leat.Appending("accounts", row, options...))
			})
		}
		for _, err := range []error{
			errorOf(db.Append(ctx, "accounts", row)),
			errorOf(db.Append(ctx, "accounts", row, leat.At(time.Now()))),
			errorOf(db.Ingest(ctx, "accounts", source)),
			errorOf(db.Ingest(ctx, "accounts", source, leat.Producer("p", 1))),
			errorOf(db.Commit(ctx, onlyIf, leat.Appending("accounts", row))),
			within(),
			within(leat.At(time.Now())),
		} {
			wantError(t, err, leat.ErrInvalid, `ALTER STREAM "accounts" SET OWNER NONE`)
		}
		ada := messages.JSON([]byte(`{"entity": "ada"}`))
		wantError(t, errorOf(db.Append(ctx, "accounts_state", ada, leat.As(messages.DeleteRows))),
			leat.ErrInvalid, `ALTER TABLE "accounts_state" SET OWNER NONE`)
		must(db.Commit(ctx, onlyIf))

		must(db.Alter(ctx, "accounts", messages.Own{}))
		must(db.Append(ctx, "accounts", row))
		start(t, db, keeping(accounts))
		wantStates(t, db, map[string]string{"ada": `0 {"Cents":10}`})
		wantError(t, errorOf(db.Append(ctx, "accounts", row)), leat.ErrInvalid, "owner")
	})
}

func TestTheGuardOutlastsARestartAndStopsWritersFromBeforeIt(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	db := open(t, dir)
	must(leat.Declare[entity.Record](ctx, db, "accounts"))
	source := must(leat.Declare[entity.Record](ctx, db, "source"))
	copying := func(c leat.Change[entity.Record]) ([]entity.Record, error) { return []entity.Record{c.Row}, nil }
	must(0, leat.DeclareTransform(ctx, db, "earlier", "source", "accounts", copying))
	row := messages.JSON([]byte(foreignEvent))
	tx := must(db.Begin(ctx))
	must(tx.Append(ctx, "accounts", row))

	start(t, db, accounts)
	wantError(t, errorOf(tx.Commit(ctx)), leat.ErrConflict, "") // and it is refused when it is run again
	wantError(t, leat.DeclareTransform(ctx, db, "later", "source", "accounts", copying), leat.ErrInvalid, "owner")
	must(source.Append(ctx, []entity.Record{{Entity: "ada", Payload: []byte("{}")}}))
	_, err := db.Scan(ctx, "accounts")
	wantError(t, err, leat.ErrStalled, "owner")
	must(0, db.Close())
	wantError(t, errorOf(open(t, dir).Append(ctx, "accounts", row)), leat.ErrInvalid, "owner")
}
