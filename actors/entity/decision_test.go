package entity_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

type decision = entity.Decision[Command]

// script is a command that does as it likes with its decision, and deposits a cent.
type script struct {
	Do func(*decision) `leat:"-"`
}

func (script) command() {}

func scripted() entity.Behavior[Account, Command, Event] {
	b := accounts
	b.Decide, b.Commands = nil, map[string]Command{"deposit": Deposit{}, "withdraw": Withdraw{}}
	b.DecideWith = func(d *decision, a Account, command Command) ([]Event, error) {
		switch c := command.(type) {
		case script:
			c.Do(d)
			command = Deposit{1}
		case Deposit:
			if c.Cents == 0 {
				return nil, nil
			}
		}
		return accounts.Decide(a, command)
	}
	return b
}

func setNow(name string, command Command) script {
	return script{func(d *decision) { d.SetTimer(name, d.Now, command) }}
}

func rowsOf[T any](t *testing.T, db *leat.DB, name string, options ...leat.ScanOption) []T {
	return must(leat.Collect[T](must(db.Scan(t.Context(), name, options...))))
}

// awaitDue waits until the commands that are due for a stream's entities pass a test, and no timer is pending.
func awaitDue(t *testing.T, db *leat.DB, stream string, settled func([]dueRow) bool) []dueRow {
	for _, err := range db.Subscribe(t.Context(), stream+"_due") {
		must(0, err)
		if len(rowsOf[leat.Row](t, db, messages.Timers)) > 0 {
			continue
		}
		if due := rowsOf[dueRow](t, db, stream+"_due"); settled(due) {
			return due
		}
	}
	return nil
}

// awaitTimers waits until every timer's command is handled or refused, and returns those that are refused.
func awaitTimers(t *testing.T, db *leat.DB, stream string) []dueRow {
	return awaitDue(t, db, stream, func(due []dueRow) bool {
		return !slices.ContainsFunc(due, func(row dueRow) bool { return row.Error == nil })
	})
}

type note struct {
	Text string `leat:",primary"`
}

func TestADecisionsWritesAreStoredWithItsEventsOrNotAtAll(t *testing.T) {
	eachWay(t, func(t *testing.T, db *leat.DB) {
		ctx, bank := t.Context(), start(t, db, scripted())
		notes := must(leat.DeclareTable[note](ctx, db, "notes"))
		noting := func(text string, options ...leat.WriteOption) script {
			return script{func(d *decision) { d.Write(notes.Inserting([]note{{text + d.Key}}, options...)) }}
		}
		for range 2 {
			must(bank.Do(ctx, "ada", noting("for "), entity.Once("first")))
		}
		wantError(t, errorOf(bank.Do(ctx, "ada", noting("for "))), leat.ErrConflict, "already has a row")
		elsewhere := func(name string) script {
			return script{func(d *decision) { d.Write(leat.Appending(name, messages.JSON([]byte("{}")))) }}
		}
		wantError(t, errorOf(bank.Do(ctx, "ada", elsewhere("absent"))), leat.ErrNotFound, "absent")
		for words, command := range map[string]Command{
			"producer":       noting("x", leat.Producer("p", 1)),
			"own stream":     elsewhere("ACCOUNTS"),
			"is nil":         script{func(d *decision) { d.Write(nil) }},
			"is empty":       setNow("", Deposit{1}),
			"among the Comm": setNow("t", script{}),
			"no time":        script{func(d *decision) { d.SetTimer("t", time.Time{}, Deposit{1}) }},
		} {
			wantError(t, errorOf(bank.Do(ctx, "ada", command)), leat.ErrInvalid, words)
		}
		wantCents(t, bank, "ada", 1)
		if got := rowsOf[note](t, db, "notes"); !slices.Equal(got, []note{{"for ada"}}) {
			t.Fatalf("the notes are %v", got)
		}
	})
}

func TestADecisionWithNoEventCannotWrite(t *testing.T) {
	t.Parallel()
	b := scripted()
	b.DecideWith = func(d *decision, _ Account, _ Command) ([]Event, error) {
		d.CancelTimer("t")
		return nil, nil
	}
	bank := start(t, open(t, t.TempDir()), b)
	wantError(t, errorOf(bank.Do(t.Context(), "ada", Deposit{1})), leat.ErrInvalid, "needs an event")
}

func TestATimersCommandIsHandledOnceUnlessItIsCancelledOrReplaced(t *testing.T) {
	eachWay(t, func(t *testing.T, db *leat.DB) {
		ctx, bank, other := t.Context(), start(t, db, scripted()), start(t, db, scripted())
		must(bank.Do(ctx, "a/b", script{func(d *decision) {
			d.SetTimer("c", d.Now.Add(5*time.Millisecond), Deposit{10})
			d.SetTimer("replaced", d.Now.Add(time.Hour), Deposit{1000})
			d.SetTimer("cancelled", d.Now.Add(time.Hour), Deposit{1000})
			d.SetTimer("no event", d.Now, Deposit{0})
			d.SetTimer("at once", d.Now, Deposit{1000})
			d.CancelTimer("at once")
		}}))
		must(bank.Do(ctx, "a", script{func(d *decision) { d.CancelTimer("b/c") }}))
		must(other.Do(ctx, "a/b", script{func(d *decision) {
			d.SetTimer("replaced", d.Now, Deposit{100})
			d.CancelTimer("cancelled")
		}}))
		if refused := awaitTimers(t, db, "accounts"); len(refused) > 0 {
			t.Fatalf("%s was refused: %s", refused[0].Timer, *refused[0].Error)
		}
		wantCents(t, bank, "a/b", 112)
	})
}

func TestARefusedCommandIsKeptAndCanBeTriedAgain(t *testing.T) {
	eachWay(t, func(t *testing.T, db *leat.DB) {
		ctx, bank := t.Context(), start(t, db, scripted())
		must(bank.Do(ctx, "ada", script{func(d *decision) {
			d.SetTimer("rent", d.Now, Withdraw{50})
			d.SetTimer("wage", d.Now, Deposit{100})
		}}))
		refused := awaitTimers(t, db, "accounts")
		if len(refused) != 1 || refused[0].Timer != "rent" || *refused[0].Error != ErrOverdrawn.Error() {
			t.Fatalf("got the refusals %v", refused)
		}
		wantCents(t, bank, "ada", 101)
		rows := rowsOf[leat.Row](t, db, "accounts_due")
		rows[0]["error"] = nil
		must(db.Append(ctx, "accounts_due", messages.Structs(rows), leat.As(messages.UpdateRows)))
		awaitTimers(t, db, "accounts")
		wantCents(t, bank, "ada", 51)
	})
}

func TestACommandThatCannotBeReadWaitsForAProgramThatCan(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	older := scripted()
	older.Commands = map[string]Command{"withdraw": Withdraw{}}
	bank := start(t, db, older)
	deposit(t, bank, "ada", 5)
	makeDue(t, db,
		dueCommand{"ada", "a", "deposit", `{"Cents":10}`},
		dueCommand{"ada", "b", "withdraw", `{"Dollars":1}`},
		dueCommand{"ada", "c", "withdraw", `{"Cents":2}`})
	refused := awaitTimers(t, db, "accounts")
	if len(refused) != 2 || !strings.Contains(*refused[0].Error+*refused[1].Error, "Dollars") {
		t.Fatalf("got the refusals %v", refused)
	}
	wantCents(t, bank, "ada", 3)

	start(t, db, scripted())
	awaitDue(t, db, "accounts", func(due []dueRow) bool { return len(due) == 1 && due[0].Timer == "b" })
	wantCents(t, bank, "ada", 13)
}

// dueCommand is as a timer of any program would leave it.
type dueCommand struct{ key, timer, kind, text string }

func makeDue(t *testing.T, db *leat.DB, commands ...dueCommand) {
	generation := must(db.Describe(t.Context(), "accounts")).Generation
	var rows []byte
	for _, c := range commands {
		rows = fmt.Appendf(rows, `{"entity":%q,"timer":%q,"due":"2020-01-01T00:00:00Z","type":%q,"command":%s,`+
			`"generation":%d}`+"\n", c.key, c.timer, c.kind, c.text, generation)
	}
	must(db.Append(t.Context(), "accounts_due", messages.JSON(rows)))
}

func TestACommandFromADroppedStreamIsNotHandled(t *testing.T) {
	t.Parallel()
	db := open(t, t.TempDir())
	start(t, db, scripted()).Stop()
	makeDue(t, db, dueCommand{"ada", "a", "deposit", `{"Cents":10}`})
	must(0, db.Drop(t.Context(), "accounts"))
	bank := start(t, db, scripted())
	refused := awaitTimers(t, db, "accounts")
	if len(refused) != 1 || !strings.HasPrefix(*refused[0].Error, "dropped") {
		t.Fatalf("got the refusals %v", refused)
	}
	wantCents(t, bank, "ada", 0)
}

func TestMoreCommandsThanTheQueueHoldsAreAllHandled(t *testing.T) {
	t.Parallel()
	const count = 5000
	db := open(t, t.TempDir())
	start(t, db, scripted())
	commands := make([]dueCommand, count)
	for i := range commands {
		commands[i] = dueCommand{fmt.Sprint(i), "t", "deposit", `{"Cents":1}`}
	}
	makeDue(t, db, commands...)
	for commit, err := range must(leat.Use[entity.Record](t.Context(), db, "accounts")).Subscribe(t.Context(),
		leat.FromStart()) {
		if must(commit, err).Last == count {
			break
		}
	}
	if due := rowsOf[dueRow](t, db, "accounts_due"); len(due) > 0 {
		t.Fatalf("%d events are stored, and yet %d commands are still due", count, len(due))
	}
}
