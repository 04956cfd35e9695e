package entity_test

import (
	"encoding/json"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

// forceTrim trims "accounts" whether or not its entities need the events.
func forceTrim(t *testing.T, db *leat.DB, before uint64) {
	owner := must(db.Describe(t.Context(), "accounts")).Owner
	for _, change := range []messages.Alteration{
		messages.Own{}, messages.Trim{Before: before, Force: true}, messages.Own{Owner: owner},
	} {
		must(db.Alter(t.Context(), "accounts", change))
	}
}

// readAs reads "ada" with a behavior whose state is an S, and stores no snapshot.
func readAs[S any](t *testing.T, db *leat.DB, deposited func(state *S, cents int64)) (none S, _ error) {
	entities, err := entity.Start(t.Context(), db, entity.Behavior[S, Command, Event]{
		Stream: "accounts", Events: accounts.Events, SnapshotEvery: -1,
		Decide: func(S, Command) ([]Event, error) { return nil, nil },
		Apply: func(state S, event Event) S {
			deposited(&state, event.(Deposited).Cents)
			return state
		},
	})
	if err != nil {
		return none, err
	}
	defer entities.Stop()
	return entities.Read(t.Context(), "ada")
}

func TestASnapshotOfAnotherShapeIsIgnored(t *testing.T) {
	t.Parallel()
	type (
		wider struct {
			Cents    int64
			Deposits int64 `json:",omitempty"`
		}
		retyped   struct{ Cents float64 }
		sameShape struct {
			Balance int64 `json:"Cents"`
		}
	)
	db := open(t, t.TempDir())
	bank := start(t, db, snapshotting(2))
	deposit(t, bank, "ada", 4)
	wantCents(t, bank, "ada", 4)

	if got := must(readAs(t, db, func(s *wider, _ int64) { s.Deposits++ })); got.Deposits != 4 {
		t.Errorf("an added field has %d, want 4", got.Deposits)
	}
	if got := must(readAs(t, db, func(s *retyped, _ int64) { s.Cents += 0.5 })); got.Cents != 2 {
		t.Errorf("a retyped field has %v, want 2", got.Cents)
	}
	trimAll(t, db)
	wantError(t, errorOf(readAs[wider](t, db, nil)), leat.ErrTrimmed, "shape")
	if got := must(readAs[sameShape](t, db, nil)); got.Balance != 4 {
		t.Errorf("a state of the same shape has %d, want 4", got.Balance)
	}
}

func TestARenamedFieldIsAnErrorUntilAnUpgradeHandlesIt(t *testing.T) {
	t.Parallel()
	type renamed struct{ Amount int64 }
	db := open(t, t.TempDir())
	deposit(t, start(t, db, accounts), "ada", 3)
	b := entity.Behavior[int64, Command, renamed]{
		Stream: "accounts", Events: map[string]renamed{"deposited": {}}, SnapshotEvery: 1,
		Decide: func(int64, Command) ([]renamed, error) { return nil, nil },
		Apply:  func(sum int64, e renamed) int64 { return sum + e.Amount },
	}
	read := func() (int64, error) { return start(t, db, b).Read(t.Context(), "ada") }
	wantError(t, errorOf(read()), leat.ErrUnsupported, "Cents")

	b.Events = map[string]renamed{"deposited.v2": {}}
	b.Upgrades = map[string]entity.Upgrader[renamed]{}
	b.Upgrades["deposited"] = entity.Upgrade(func(old renamed) renamed { return old })
	wantError(t, errorOf(read()), leat.ErrUnsupported, "Cents")

	b.Upgrades["deposited"] = entity.Upgrade(func(old Deposited) renamed { return renamed{old.Cents} })
	if sum, err := read(); sum != 3 || err != nil {
		t.Fatalf("got %d, %v; want 3", sum, err)
	}
}

// selfReading has an UnmarshalJSON of the usual sort, which encoding/json cannot make strict.
type selfReading struct{ N int }

func (s *selfReading) UnmarshalJSON(text []byte) error {
	type plain selfReading
	return json.Unmarshal(text, (*plain)(s))
}

// labelled writes a field that it does not read.
type labelled struct{ N, Added int }

func (l labelled) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"Label": "x", "N": l.N, "Added": l.Added})
}

func TestNoPartOfAStoredEventIsPassedOver(t *testing.T) {
	t.Parallel()
	type event struct {
		N        int
		Optional int `json:",omitempty"`
		Pair     [2]int
		Lines    map[string][]*Deposited
		Own      selfReading
		Labelled labelled
		Raw      json.RawMessage
	}
	b := entity.Behavior[int, int, event]{Events: map[string]event{"e": {}}}
	for payload, words := range map[string]string{
		`{"Gone":0}`:                         "Gone",
		`{"Lines":{"a":[{"Dollars":1}]}}`:    "Dollars",
		`{"Own":{"N":1,"M":2}}`:              "Own.M",
		`{"Pair":[1,2,3]}`:                   "Pair[2]",
		`{"N":null}`:                         "null",
		`{"N":1,"n":2}`:                      "n",
		`{}`:                                 "",
		`{"n":1, "Optional":0}`:              "",
		`{"Lines":{"a":[null],"A":[]}}`:      "",
		`{"Labelled":{"Label":"x","N":1}}`:   "",
		`{"Raw":{"any":[null,{"thing":1}]}}`: "",
	} {
		_, err := b.Event(entity.Record{Type: "e", Payload: []byte(payload)})
		if words != "" {
			wantError(t, err, leat.ErrUnsupported, words)
		} else if err != nil {
			t.Errorf("%s: %v", payload, err)
		}
	}
}
