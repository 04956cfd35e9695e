package entity_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

func open(t testing.TB, dir string, options ...leat.Option) *leat.DB {
	db := must(leat.Open(t.Context(), dir, append(options, leat.WithLogger(slog.New(slog.DiscardHandler)))...))
	t.Cleanup(func() { db.Close() })
	return db
}

func start[S, C, E any](t testing.TB, db *leat.DB, b entity.Behavior[S, C, E]) *entity.Entities[S, C] {
	entities := must(entity.Start(t.Context(), db, b))
	t.Cleanup(entities.Stop)
	return entities
}

func deposit(t *testing.T, bank *entity.Entities[Account, Command], key string, times int) {
	for range times {
		must(bank.Do(t.Context(), key, Deposit{1}))
	}
}

func wantCents(t *testing.T, bank *entity.Entities[Account, Command], key string, want int64) {
	t.Helper()
	if got, err := bank.Read(t.Context(), key); err != nil || got.Cents != want {
		t.Fatalf("%s has %d cents and the error %v, want %d", key, got.Cents, err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err, code error, words string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want %v with %q", err, code, words)
	}
}

func snapshotting(every int) entity.Behavior[Account, Command, Event] {
	b := accounts
	b.SnapshotEvery = every
	return b
}

func TestRecoveryUsesOnlyASnapshotOfItsOwnVersionAndStream(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	deposit(t, start(t, db, snapshotting(10)), "ada", 23)
	replayed := func(version int, cents, want int64) {
		t.Helper()
		var applied atomic.Int64
		b := snapshotting(-1)
		b.StateVersion, b.Apply = version, func(a Account, e Event) Account {
			applied.Add(1)
			return accounts.Apply(a, e)
		}
		wantCents(t, start(t, db, b), "ada", cents)
		if applied.Load() != want {
			t.Fatalf("version %d replayed %d events, want %d", version, applied.Load(), want)
		}
	}
	replayed(0, 23, 3)
	replayed(1, 23, 23)

	type renamed struct{ Balance int64 }
	forgotVersion := start(t, db, entity.Behavior[renamed, Command, Event]{
		Stream: "accounts", Events: accounts.Events, SnapshotEvery: -1,
		Decide: func(renamed, Command) ([]Event, error) { return nil, nil },
		Apply:  func(r renamed, e Event) renamed { return renamed{r.Balance + e.(Deposited).Cents} },
	})
	if got := must(forgotVersion.Read(t.Context(), "ada")); got.Balance != 23 {
		t.Fatalf("a renamed field has %d, want 23", got.Balance)
	}

	before := start(t, db, accounts)
	must(0, db.Drop(t.Context(), "accounts"))
	must(start(t, db, accounts).Do(t.Context(), "ada", Deposit{7}))
	replayed(0, 7, 1)
	wantError(t, errorOf(before.Do(t.Context(), "ada", Deposit{1})), leat.ErrDropped, "")
}

func TestATrimFailsOnlyTheEntitiesThatLostEvents(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	bank, behind := start(t, db, snapshotting(5)), start(t, db, snapshotting(5))
	wantCents(t, behind, "covered", 0)
	for key, events := range map[string]int{
		"covered": 5, "covered, and more": 5, "all gone": 3, "start gone": 2, "middle gone": 6, "end gone": 6,
	} {
		deposit(t, bank, key, events)
	}
	cut := must(db.Describe(t.Context(), "accounts")).Last + 1
	for _, key := range []string{"covered, and more", "start gone", "middle gone", "new"} {
		deposit(t, bank, key, 1)
	}
	wantCents(t, bank, "covered", 5) // after its snapshot
	forceTrim(t, db, cut)

	bank = start(t, db, accounts)
	for key, cents := range map[string]int64{"covered": 5, "covered, and more": 6, "new": 1, "never used": 0} {
		wantCents(t, bank, key, cents)
	}
	wantCents(t, behind, "covered", 5)
	for key, first := range map[string]int{"all gone": 1, "start gone": 1, "middle gone": 6, "end gone": 6} {
		_, err := bank.Do(t.Context(), key, Deposit{1})
		wantError(t, err, leat.ErrTrimmed, fmt.Sprintf("event %d of %q", first, key))
	}
}

func TestSnapshotsOutlastATrimOfTheirTable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for life := range int64(3) {
		db := open(t, dir)
		bank := start(t, db, snapshotting(2))
		deposit(t, bank, "ada", 2)
		wantCents(t, bank, "ada", 2*life+2)
		for _, name := range []string{"accounts", "accounts_snapshots"} {
			must(db.Alter(t.Context(), name, messages.Trim{Before: must(db.Describe(t.Context(), name)).Last + 1}))
		}
		must(0, errors.Join(db.Seal(t.Context()), db.Close()))
	}
}

func TestAnOldEventIsUpgradedOrRefused(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	deposit(t, start(t, db, accounts), "ada", 2)
	b := accounts
	b.Events = map[string]Event{"deposited.v2": Deposited{}}
	wantError(t, errorOf(start(t, db, b).Read(t.Context(), "ada")), leat.ErrUnsupported, `"deposited"`)
	inCents := entity.Upgrade(func(old Deposited) Event { return Deposited{old.Cents * 100} })
	b.Upgrades = map[string]entity.Upgrader[Event]{"deposited": inCents}
	deposit(t, start(t, db, b), "ada", 1)
	wantCents(t, start(t, db, b), "ada", 201)
}

func TestAFailureInTheUsersCodeLeavesNoTrace(t *testing.T) {
	t.Parallel()
	type tally map[string]float64
	db := open(t, t.TempDir())
	tallies := start(t, db, entity.Behavior[tally, string, any]{
		Stream:  "tallies",
		Events:  map[string]any{"counted": ""},
		Initial: func(key string) tally { return tally{key: 0} },
		Decide: func(s tally, word string) ([]any, error) {
			s["scribble"]++
			switch word {
			case "decide":
				panic("in Decide")
			case "unknown":
				return []any{"fine", 7}, nil
			}
			return []any{"fine", word}, nil
		},
		Apply: func(s tally, event any) tally {
			s[event.(string)]++
			switch event {
			case "apply":
				panic("in Apply")
			case "nan":
				s["nan"] = math.NaN()
			}
			return s
		},
	})
	must(tallies.Do(t.Context(), "k", "good"))["the caller's"] = 1
	for word, why := range map[string]string{
		"decide": "in Decide", "apply": "in Apply", "unknown": "not among the Events", "nan": "NaN",
	} {
		wantError(t, errorOf(tallies.Do(t.Context(), "k", word)), leat.ErrInvalid, why)
	}
	for _, key := range []string{"", "\xff"} {
		wantError(t, errorOf(tallies.Do(t.Context(), key, "good")), leat.ErrInvalid, "")
	}
	got, stored := must(tallies.Do(t.Context(), "k", "good")), must(db.Describe(t.Context(), "tallies")).Last
	if !reflect.DeepEqual(got, tally{"k": 0, "fine": 2, "good": 2}) || stored != 4 {
		t.Fatalf("got %v from %d events", got, stored)
	}
}

func startError[S any](t *testing.T, db *leat.DB, change func(*entity.Behavior[S, Command, Event])) error {
	b := entity.Behavior[S, Command, Event]{
		Stream: "accounts", Events: accounts.Events,
		Decide: func(S, Command) ([]Event, error) { return nil, nil }, Apply: func(s S, _ Event) S { return s },
	}
	if change != nil {
		change(&b)
	}
	return errorOf(entity.Start(t.Context(), db, b))
}

func TestABehaviorThatWouldLoseDataIsRefused(t *testing.T) {
	t.Parallel()
	type behavior = entity.Behavior[Account, Command, Event]
	db := open(t, t.TempDir())
	must(leat.Declare[Account](t.Context(), db, "taken"))
	for words, err := range map[string]error{
		"field wall":    startError[map[string][]struct{ wall time.Time }](t, db, nil),
		"map pointers":  startError[map[string]struct{ Cents big.Int }](t, db, nil),
		"concrete type": startError[struct{ Last Event }](t, db, nil),
		"needs Events":  startError(t, db, func(b *behavior) { b.Apply = nil }),
		"is nil":        startError(t, db, func(b *behavior) { b.Events = map[string]Event{"a": nil} }),
		"stored as both": startError(t, db, func(b *behavior) {
			b.Events = map[string]Event{"a": Deposited{}, "b": Deposited{}}
		}),
		"negative":         startError(t, db, func(b *behavior) { b.MaxHeld = -1 }),
		"name":             startError(t, db, func(b *behavior) { b.Stream = "" }),
		`key of "taken" i`: startError(t, db, func(b *behavior) { b.Stream = "taken" }),
	} {
		wantError(t, err, leat.ErrInvalid, words)
	}
}

func TestAValueWhoseJSONNeedsAPointerIsKept(t *testing.T) {
	t.Parallel()
	type amount struct{ Cents big.Int }
	db := open(t, t.TempDir())
	sums := must(entity.Start(t.Context(), db, entity.Behavior[amount, int64, amount]{
		Stream:  "sums",
		Events:  map[string]amount{"added": {}},
		Initial: func(string) amount { return amount{*big.NewInt(100)} },
		Decide:  func(_ amount, cents int64) ([]amount, error) { return []amount{{*big.NewInt(cents)}}, nil },
		Apply:   func(sum, added amount) amount { return amount{*new(big.Int).Add(&sum.Cents, &added.Cents)} },
	}))
	defer sums.Stop()
	if sum, err := sums.Do(t.Context(), "ada", 7); err != nil || sum.Cents.Int64() != 107 {
		t.Errorf("got %v, %v; want 107", &sum.Cents, err)
	}
}

func TestAFullWriteQueueOnlyDelaysCommands(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir(), leat.WithLimits(leat.Limits{Queue: 2000}))
	bank := start(t, db, accounts)
	var clients sync.WaitGroup
	for i := range 40 {
		clients.Go(func() { deposit(t, bank, fmt.Sprint(i%20), 2) })
	}
	clients.Wait()
	for i := range 20 {
		wantCents(t, bank, fmt.Sprint(i), 4)
	}
}

func TestStoppingAnswersWhatCameBefore(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	bank, after := start(t, db, accounts), start(t, db, accounts)
	for range 20 {
		db.ActorSystem().Root.Send(bank.PID(), &entity.Do[Command]{Key: "ada", Command: Deposit{1}})
	}
	bank.Stop()
	wantError(t, errorOf(bank.Do(t.Context(), "ada", Deposit{1})), leat.ErrClosed, "stopped")
	wantCents(t, after, "ada", 20)
	reply := must(db.ActorSystem().Root.RequestFuture(after.PID(), Deposit{1}, time.Minute).Result())
	wantError(t, reply.(*entity.Reply[Account]).Err, leat.ErrUnsupported, "Deposit")

	must(0, db.Close())
	wantError(t, errorOf(after.Do(t.Context(), "ada", Deposit{1})), leat.ErrClosed, "store")
	wantError(t, errorOf(entity.Start(t.Context(), db, accounts)), leat.ErrClosed, "store")
}

func TestGivingUpOnACommandIsAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	b, returned := accounts, make(chan struct{})
	b.Decide = func(a Account, c Command) ([]Event, error) {
		cancel()
		<-returned
		return accounts.Decide(a, c)
	}
	bank := start(t, open(t, t.TempDir()), b)
	_, err := bank.Do(ctx, "ada", Deposit{1})
	close(returned)
	wantError(t, err, leat.ErrOutcomeUnknown, "")
	wantCents(t, bank, "ada", 1)
}
