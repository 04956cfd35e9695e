package entity_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
)

// firstSnapshot is a snapshot as the first storage format has it, with no shape and no digests.
type firstSnapshot struct {
	Entity       string `leat:",primary"`
	StateVersion int    `leat:",primary"`
	Generation   uint64
	Seq          uint64
	Number       int64
	State        json.RawMessage `leat:",notnull"`
	Once         []string
}

// storeInFirstFormat gives "ada" a command for each event, named "0", "1" and so on, and
// then a snapshot of a state.
func storeInFirstFormat(t *testing.T, db *leat.DB, state string, events ...Event) {
	ctx := t.Context()
	stream := must(leat.Declare[entity.Record](ctx, db, "accounts"))
	var names []string
	for i, event := range events {
		record := entity.Record{Entity: "ada", Number: int64(i + 1), Type: "deposited", Once: new(fmt.Sprint(i))}
		if _, ok := event.(Withdrawn); ok {
			record.Type = "withdrawn"
		}
		record.Payload = must(json.Marshal(event))
		must(stream.Append(ctx, []entity.Record{record}))
		names = append(names, *record.Once)
	}
	must(must(leat.DeclareTable[firstSnapshot](ctx, db, "accounts_snapshots")).Upsert(ctx, []firstSnapshot{{
		Entity: "ada", Generation: stream.Target().Generation, Seq: uint64(len(events)), Number: int64(len(events)),
		State: []byte(state), Once: names[max(len(names)-64, 0):],
	}}))
}

func TestANameWithNoDigestIsJudgedByItsEvents(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, t.TempDir())
	events := []Event{Deposited{500}, Withdrawn{500}}
	for range 70 {
		events = append(events, Deposited{1})
	}
	storeInFirstFormat(t, db, `{"Cents":70}`, events...)
	bank := start(t, db, snapshotting(1))
	// The withdrawal would be refused today, so it must be decided on the state that it had.
	for name, command := range map[string]Command{"0": Deposit{500}, "1": Withdraw{500}, "71": Deposit{1}} {
		if got, err := bank.Do(ctx, "ada", command, entity.Once(name)); err != nil || got.Cents != 70 {
			t.Errorf("repeating %q gave %v, %v", name, got, err)
		}
		wantError(t, errorOf(bank.Do(ctx, "ada", Deposit{2}, entity.Once(name))), leat.ErrConflict, name)
	}
	wantCents(t, bank, "ada", 70)

	forceTrim(t, db, 71)
	bank = start(t, db, accounts)
	must(bank.Do(ctx, "ada", Deposit{1}, entity.Once("71")))
	wantError(t, errorOf(bank.Do(ctx, "ada", Deposit{2}, entity.Once("71"))), leat.ErrConflict, "71")
	wantError(t, errorOf(bank.Do(ctx, "ada", Deposit{1}, entity.Once("60"))), leat.ErrConflict, "trimmed")
	wantCents(t, bank, "ada", 70)
}

func TestASnapshotWithNoShapeYieldsToItsEvents(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	storeInFirstFormat(t, db, `{"Cents":0}`, Deposited{3}, Deposited{4}) // A renamed field had folded as zero.
	wantCents(t, start(t, db, accounts), "ada", 7)
}

func TestASnapshotWithNoShapeStandsInForTrimmedEventsIfItFits(t *testing.T) {
	t.Parallel()
	type (
		wider   struct{ Cents, Deposits int64 }
		renamed struct{ Balance int64 }
	)
	for _, firstHeld := range []uint64{2, 3} {
		db := open(t, t.TempDir())
		storeInFirstFormat(t, db, `{"Cents":7}`, Deposited{3}, Deposited{4})
		forceTrim(t, db, firstHeld)
		wantError(t, errorOf(readAs[wider](t, db, nil)), leat.ErrTrimmed, "shape")
		wantError(t, errorOf(readAs[renamed](t, db, nil)), leat.ErrTrimmed, "shape")
		deposit(t, start(t, db, accounts), "ada", 1)
		wantCents(t, start(t, db, accounts), "ada", 8)
	}
}

// A change to either text would make stored names conflict, or stored snapshots be ignored.
func TestDigestsAndShapesStayAsTheyAreStored(t *testing.T) {
	t.Parallel()
	hash := func(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
	db := open(t, t.TempDir())
	bank := start(t, db, snapshotting(1))
	depositNamed(t, bank, "ada", 1)
	wantCents(t, bank, "ada", 1)
	type row struct {
		OnceDigests []string
		Shape       *string
	}
	got := must(leat.Collect[row](must(db.Scan(t.Context(), "accounts_snapshots"))))[0]
	digest, shape := hash("19:entity_test.Deposit{Cents=1,}"), hash(`struct ["Cents":int64 []]`)
	if got.OnceDigests[0] != digest || *got.Shape != shape {
		t.Fatalf("got the digests %v and the shape %s", got.OnceDigests, *got.Shape)
	}
}
