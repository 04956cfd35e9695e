package entity_test

import (
	"fmt"
	"math/big"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
)

// depositNamed deposits a cent under each of the names "0", "1" and so on.
func depositNamed(t *testing.T, bank *entity.Entities[Account, Command], key string, names int) {
	for i := range names {
		must(bank.Do(t.Context(), key, Deposit{1}, entity.Once(fmt.Sprint(i))))
	}
}

// trimAll leaves the stream with no rows.
func trimAll(t *testing.T, db *leat.DB) {
	forceTrim(t, db, must(db.Describe(t.Context(), "accounts")).Last+1)
}

func TestANameIsRememberedWhileItsEventsAreHeld(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	db := open(t, dir)
	bank, other := start(t, db, snapshotting(60)), start(t, db, accounts)
	wantCents(t, other, "ada", 0)
	depositNamed(t, bank, "ada", 150)
	check := func(bank *entity.Entities[Account, Command]) {
		t.Helper()
		for _, name := range []string{"0", "85", "86", "149"} {
			must(bank.Do(ctx, "ada", Deposit{1}, entity.Once(name), entity.Metadata("try", "second")))
			wantCents(t, bank, "ada", 150)
			for _, another := range []Command{Deposit{2}, Withdraw{1}, Withdraw{1000}} {
				wantError(t, errorOf(bank.Do(ctx, "ada", another, entity.Once(name))), leat.ErrConflict, `"`+name+`"`)
			}
		}
	}
	check(bank)
	check(other)
	must(0, db.Seal(ctx))
	must(0, db.Close())

	bank = start(t, open(t, dir), accounts)
	check(bank)
	depositNamed(t, bank, "bob", 70)
	wantCents(t, bank, "bob", 70)
}

func TestASnapshotKeepsOnlyTheLatestNamesPastATrim(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, t.TempDir())
	bank := start(t, db, snapshotting(100))
	depositNamed(t, bank, "ada", 100)
	wantCents(t, bank, "ada", 100) // This is answered after the snapshot is stored.
	trimAll(t, db)

	bank = start(t, db, accounts)
	must(bank.Do(ctx, "ada", Deposit{1}, entity.Once("36")))
	wantError(t, errorOf(bank.Do(ctx, "ada", Deposit{2}, entity.Once("36"))), leat.ErrConflict, "another command")
	wantCents(t, bank, "ada", 100)
	must(bank.Do(ctx, "ada", Deposit{1}, entity.Once("35")))
	wantCents(t, bank, "ada", 101)
}

// anything takes any command, and counts those that it carries out.
var anything = entity.Behavior[int, any, bool]{
	Stream: "anything",
	Events: map[string]bool{"done": false},
	Decide: func(int, any) ([]bool, error) { return []bool{true}, nil },
	Apply:  func(count int, _ bool) int { return count + 1 },
}

func TestCommandsAreComparedByTypeAndValue(t *testing.T) {
	t.Parallel()
	type (
		hidden struct {
			cents int
			at    time.Time
		}
		pair   struct{ A, B string }
		traced struct {
			Cents int
			Trace func() `leat:"-"`
		}
	)
	now, sized := time.Now(), wrapperspb.String("a")
	proto.Size(sized) // This fills a cache within the message.
	entities := start(t, open(t, t.TempDir()), anything)
	for name, c := range map[string]struct{ first, same, other any }{
		"type":       {Deposit{1}, Deposit{1}, Withdraw{1}},
		"unexported": {hidden{cents: 1}, hidden{cents: 1}, hidden{cents: 2}},
		"time":       {hidden{at: now}, hidden{at: now.Round(0)}, hidden{at: now.Add(1)}},
		"pointer":    {&Deposit{1}, &Deposit{1}, &Deposit{2}},
		"nil":        {[]*int{nil}, []*int{nil}, []*int{new(0)}},
		"map":        {map[int]int{1: 2, 3: 4}, map[int]int{3: 4, 1: 2}, map[int]int{1: 4, 3: 2}},
		"boundary":   {pair{"ab", "c"}, pair{"ab", "c"}, pair{"a", "bc"}},
		"bytes":      {"\xff", "\xff", "\xfe"},
		"big":        {big.NewInt(7), big.NewInt(7), big.NewInt(-7)},
		"protobuf":   {wrapperspb.String("a"), sized, wrapperspb.String("b")},
		"left out":   {traced{1, func() {}}, traced{Cents: 1}, traced{Cents: 2}},
	} {
		must(entities.Do(t.Context(), name, c.first, entity.Once("n")))
		if count, err := entities.Do(t.Context(), name, c.same, entity.Once("n")); count != 1 || err != nil {
			t.Errorf("%s: a repeat gave %d, %v", name, count, err)
		}
		wantError(t, errorOf(entities.Do(t.Context(), name, c.other, entity.Once("n"))), leat.ErrConflict, name)
	}
}

func TestACommandThatCannotBeComparedTakesNoName(t *testing.T) {
	t.Parallel()
	type ring struct{ Next *ring }
	endless := new(ring)
	endless.Next = endless
	entities := start(t, open(t, t.TempDir()), anything)
	for words, command := range map[string]any{"func()": func() {}, "chan int": make(chan int), "itself": endless} {
		wantError(t, errorOf(entities.Do(t.Context(), "k", command, entity.Once("n"))), leat.ErrInvalid, words)
		must(entities.Do(t.Context(), "k", command))
	}
}
