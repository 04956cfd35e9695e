package entity_test

import (
	"encoding/json"
	"errors"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
)

// storeAsEvent stores a value as an event, and storeAsState stores it as a state.
func storeAsEvent[T any](t *testing.T, db *leat.DB, key string, value T) error {
	return errorOf(start(t, db, entity.Behavior[int, int, T]{
		Stream: "values", Events: map[string]T{"e": value},
		Decide: func(int, int) ([]T, error) { return []T{value}, nil },
		Apply:  func(n int, _ T) int { return n + 1 },
	}).Do(t.Context(), key, 0))
}

func storeAsState[T any](t *testing.T, db *leat.DB, key string, value T) error {
	return errorOf(start(t, db, entity.Behavior[T, int, int]{
		Stream: "values", Events: map[string]int{"e": 0},
		Decide: func(T, int) ([]int, error) { return []int{1}, nil },
		Apply:  func(T, int) T { return value },
	}).Do(t.Context(), key, 0))
}

// wantOutcome requires that a value is refused with some words or, given none, is stored.
func wantOutcome[T any](t *testing.T, db *leat.DB, name string, value T, words string) {
	t.Helper()
	for key, store := range map[string]func(*testing.T, *leat.DB, string, T) error{
		name + " as an event": storeAsEvent[T], name + " as a state": storeAsState[T],
	} {
		err := store(t, db, key, value)
		stored := must(db.LastSeq(t.Context(), "values", key)) > 0
		refused := errors.Is(err, leat.ErrInvalid) && strings.Contains(err.Error(), words) && !stored
		if words == "" && err != nil || words != "" && !refused {
			t.Errorf("%s gave the error %v, want %q; stored: %v", key, err, words, stored)
		}
	}
}

// word keeps its text where only its methods reach it.
type word struct{ text string }

func (w word) MarshalText() ([]byte, error) { return []byte(w.text), nil }

func (w *word) UnmarshalText(text []byte) error {
	w.text = string(text)
	return nil
}

// writeOnly has JSON that nothing reads.
type writeOnly int

func (writeOnly) MarshalText() ([]byte, error) { return []byte("one"), nil }

func TestAValueThatJSONWouldChangeIsRefused(t *testing.T) {
	t.Parallel()
	type (
		note    struct{ Lines []string }
		stamped struct {
			time.Time
			Cents int
		}
		buyer     struct{ ID int }
		seller    struct{ ID int }
		ambiguous struct {
			buyer
			seller
		}
	)
	db := open(t, t.TempDir())
	wantOutcome(t, db, "text", note{[]string{"fine", "a\xffb"}}, "Lines[1] is not valid UTF-8")
	wantOutcome(t, db, "a map's key", map[string]int{"\xff": 1}, "UTF-8")
	wantOutcome(t, db, "marshalled text", word{"\xff"}, "UTF-8")
	wantOutcome(t, db, "raw JSON", json.RawMessage("\"\xff\""), "UTF-8")
	wantOutcome(t, db, "beside an embedded time", stamped{time.Now(), 5}, "Cents")
	wantOutcome(t, db, "two fields of one name", ambiguous{buyer{1}, seller{2}}, "ID")
	wantOutcome(t, db, "a pointer to nil", struct{ P **int }{new(*int)}, "P")
	wantOutcome(t, db, "an offset with seconds", time.Unix(0, 0).In(time.FixedZone("", 61)), "another value")
	wantOutcome(t, db, "a big float", new(big.Float).SetFloat64(0.1), "another value")
	wantOutcome(t, db, "no way back", writeOnly(1), "read back")
}

func TestOrdinaryValuesAreKept(t *testing.T) {
	t.Parallel()
	type sparse struct {
		Tags   []string `json:",omitempty"`
		Cached int      `json:"-"`
		Raw    json.RawMessage
		Number json.Number
	}
	db := open(t, t.TempDir())
	wantOutcome(t, db, "text", "\uFFFD \\ufffd <\x00\u2028>", "")
	wantOutcome(t, db, "bytes", []byte{0xff}, "")
	wantOutcome(t, db, "raw JSON", json.RawMessage(`{ "a": "\ufffd<" }`), "")
	wantOutcome(t, db, "times", []time.Time{{}, time.Now(), time.Now().In(time.FixedZone("Paris", 3600))}, "")
	wantOutcome(t, db, "times as keys", map[time.Time]int{time.Now(): 1, time.Unix(0, 0): 2}, "")
	wantOutcome(t, db, "empty parts", sparse{Tags: []string{}, Cached: 1}, "")
	wantOutcome(t, db, "numbers", map[int]*big.Rat{1: big.NewRat(1, 3), 2: nil, 3: new(big.Rat)}, "")
	wantOutcome(t, db, "an address", net.IP{127, 0, 0, 1}, "")
	wantOutcome(t, db, "marshalled keys", map[netip.Addr]word{netip.IPv6Loopback(): {"é"}}, "")
}

func TestBadUTF8InARequestIsRefusedEvenIfNothingWouldBeStored(t *testing.T) {
	t.Parallel()
	b := accounts
	b.Decide = func(Account, Command) ([]Event, error) { return nil, nil }
	ctx, bank := t.Context(), start(t, open(t, t.TempDir()), b)
	wantError(t, errorOf(bank.Read(ctx, "\xff")), leat.ErrInvalid, "UTF-8")
	options := []entity.Option{entity.Once("\xff"), entity.Metadata("\xff", ""), entity.Metadata("", "\xff")}
	for _, option := range options {
		wantError(t, errorOf(bank.Do(ctx, "ada", Deposit{1}, option)), leat.ErrInvalid, "UTF-8")
	}
}
