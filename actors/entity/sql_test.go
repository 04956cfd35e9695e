//go:build cgo

package entity_test

import (
	"slices"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

func TestSQLReadsPayloadsAndMetadata(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	bank := start(t, db, accounts)
	for _, command := range []Command{Deposit{1<<53 + 1}, Withdraw{5}, Deposit{2}} {
		must(bank.Do(t.Context(), "ada", command, entity.Metadata("user", "it's me")))
	}
	must(bank.Do(t.Context(), "ada", Deposit{10}))
	got := must(leat.Select[int64](t.Context(), db, `SELECT sum((payload->>'Cents')::BIGINT) FROM accounts
		WHERE type = 'deposited' AND (metadata IS NULL OR (metadata->>'user') = ?)
		GROUP BY entity, metadata IS NULL ORDER BY 1`, "it's me"))
	if want := []int64{10, 1<<53 + 3}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestSQLFollowsTheStatesAndWritesEventsOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, t.TempDir())
	bank := start(t, db, keeping(accounts))
	deposit(t, bank, "ada", 2)
	var totals []int64
	const total = "STREAM SELECT sum((state->>'Cents')::BIGINT) FROM accounts_state"
	for step, err := range leat.Watch[int64](ctx, db, total) {
		for _, change := range must(step, err).Changes {
			totals = append(totals, change.Row)
		}
		if step.Marker == leat.CaughtUp {
			must(bank.Do(ctx, "bob", Deposit{5}))
		}
		if len(totals) == 2 {
			break
		}
	}
	if !slices.Equal(totals, []int64{2, 7}) {
		t.Fatalf("got the totals %v", totals)
	}

	const insert = `INSERT INTO accounts (entity, number, type, payload) VALUES ('cy', 1, 'deposited', '{"Cents":3}')`
	for _, statement := range []string{
		insert,
		"BEGIN; " + insert + "; COMMIT",
		"UPDATE accounts_state SET number = 0",
		"CREATE STREAM other (entity TEXT); CREATE TRANSFORM t INTO accounts AS SELECT entity FROM other",
	} {
		wantError(t, errorOf(db.Exec(ctx, statement)), leat.ErrInvalid, "SET OWNER NONE")
	}
	must(db.Exec(ctx, "ALTER STREAM accounts SET OWNER NONE; "+insert))
	wantCents(t, bank, "cy", 3)
}

func TestSQLCannotChangeTheSnapshotsOfTrimmedEvents(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	bank := start(t, db, accounts)
	deposit(t, bank, "ada", 1)
	must(0, bank.Snapshot(t.Context()))
	must(0, tryTrim(t, db, messages.Trim{Before: 2}))
	const upsert = "INSERT INTO accounts_snapshots FROM accounts_snapshots ON CONFLICT DO UPDATE SET state = '{}'"
	for statement, words := range map[string]string{
		"UPDATE accounts_snapshots SET shape = NULL":         "owner",
		"TRUNCATE accounts_snapshots":                        "all that is left",
		"ERASE FROM accounts_snapshots WHERE entity = 'ada'": "all that is left",
		upsert: "owner",
	} {
		wantError(t, errorOf(db.Exec(t.Context(), statement)), leat.ErrInvalid, words)
	}
	wantCents(t, start(t, db, accounts), "ada", 1)
}
