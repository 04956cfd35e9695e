package entity_test

import (
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

func TestAnEncodedCommandKeepsItsNameAndMetadata(t *testing.T) {
	t.Parallel()
	ctx, db, b := t.Context(), open(t, t.TempDir()), accounts
	b.Commands = map[string]Command{"deposit": Deposit{}}
	sender, receiver := start(t, db, b), start(t, db, b)

	encoded := must(sender.Encode("ada", Deposit{5}, entity.Once("gift"), entity.Metadata("by", "bob")))
	must(receiver.DoEncoded(ctx, encoded))
	must(receiver.DoEncoded(ctx, encoded))
	must(sender.Do(ctx, "ada", Deposit{5}, entity.Once("gift")))

	records := must(leat.Collect[entity.Record](must(db.Scan(ctx, b.Stream))))
	if len(records) != 1 || records[0].Metadata["by"] != "bob" {
		t.Fatalf("got the events %+v, want one by bob", records)
	}
	wantCents(t, sender, "ada", 5)
}

func TestACommandThatEncodingWouldChangeIsRefused(t *testing.T) {
	t.Parallel()
	ctx, b := t.Context(), accounts
	b.Commands = map[string]Command{"deposit": Deposit{}}
	bank := start(t, open(t, t.TempDir()), b)

	wantError(t, errorOf(bank.Encode("ada", Withdraw{5})), messages.ErrInvalid, "not among the Commands")
	wantError(t, errorOf(bank.Encode("ada", nil)), messages.ErrInvalid, "not among the Commands")
	wantError(t, errorOf(bank.Encode("\xff", Deposit{5})), messages.ErrInvalid, "UTF-8")
	wantError(t, errorOf(bank.Encode("ada", Deposit{5}, entity.Once("\xff"))), messages.ErrInvalid, "UTF-8")

	encoded := string(must(bank.Encode("ada", Deposit{5})))
	doChanged := func(from, to string) error {
		return errorOf(bank.DoEncoded(ctx, []byte(strings.Replace(encoded, from, to, 1))))
	}
	wantError(t, doChanged("deposit", "borrow"), messages.ErrUnsupported, "borrow")
	wantError(t, doChanged("Cents", "Euros"), messages.ErrUnsupported, "Euros")
	wantError(t, doChanged("{", ""), messages.ErrInvalid, "Encode")
	wantCents(t, bank, "ada", 0)
}
