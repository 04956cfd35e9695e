//go:build cgo

package entity_test

import (
	"slices"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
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
