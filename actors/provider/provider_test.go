package provider_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/persistence"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/provider"
	"github.com/leatdb/leat/messages"
)

// diary is an actor written for Proto.Actor's persistence, which knows nothing of Leat.
type diary struct {
	persistence.Mixin
	text string
}

type read struct{}

func (d *diary) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *wrapperspb.StringValue:
		if !d.Recovering() {
			d.PersistReceive(m)
		}
		d.text += m.Value
	case *persistence.RequestSnapshot:
		d.PersistSnapshot(wrapperspb.Bytes([]byte(d.text)))
	case *wrapperspb.BytesValue:
		d.text = string(m.Value)
	case read:
		ctx.Respond(d.text)
	}
}

// live starts a diary, gives it a letter at a time, stops it, and returns its text.
func live(root *actor.RootContext, p persistence.Provider, name, letters string) string {
	pid := must(root.SpawnNamed(diaryProps(p), name))
	for _, letter := range letters {
		root.Send(pid, wrapperspb.String(string(letter)))
	}
	text := must(root.RequestFuture(pid, read{}, time.Minute).Result())
	must(0, root.StopFuture(pid).Wait())
	return text.(string)
}

func diaryProps(p persistence.Provider, options ...actor.PropsOption) *actor.Props {
	options = append(options, actor.WithReceiverMiddleware(persistence.Using(p)))
	return actor.PropsFromProducer(func() actor.Actor { return new(diary) }, options...)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func ExampleNew() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "diaries")
	defer os.RemoveAll(dir)
	for _, letters := range []string{"hello", ", world"} {
		db := must(leat.Open(ctx, dir))
		diaries := must(provider.New(ctx, db, "diaries", 3)) // for persistence.Using
		fmt.Println(live(db.ActorSystem().Root, diaries, "ada", letters))
		db.Close()
	}
	// Output:
	// hello
	// hello, world
}

func open(t *testing.T, interval int) (*leat.DB, persistence.Provider) {
	t.Parallel()
	db := must(leat.Open(t.Context(), t.TempDir()))
	t.Cleanup(func() { db.Close() })
	return db, must(provider.New(t.Context(), db, "diaries", interval))
}

func wantPanic(t *testing.T, code error, do func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if err, _ := recover().(error); !errors.Is(err, code) {
			t.Errorf("got the panic %v, want %v", err, code)
		}
	}()
	do()
}

func events(s persistence.ProviderState, name string, start, stop int) (text string) {
	s.GetEvents(name, start, stop, func(e any) { text += e.(*wrapperspb.StringValue).Value })
	return text
}

type inMemory struct{ *persistence.InMemoryProvider }

func (m inMemory) GetState() persistence.ProviderState { return m }

func TestItAgreesWithProtoActorsOwnProvider(t *testing.T) {
	db, ours := open(t, 4)
	theirs, root := inMemory{persistence.NewInMemoryProvider(4)}, db.ActorSystem().Root
	for i, letters := range []string{"", "a", "bcd", "e", "", "fghijk", "l", "m", ""} {
		for _, name := range []string{"ada", "o'bob"} {
			if got, want := live(root, ours, name, letters), live(root, theirs, name, letters); got != want {
				t.Fatalf("life %d of %s has %q, want %q", i, name, got, want)
			}
		}
	}
	s := ours.GetState()
	for _, span := range [][2]int{{0, 0}, {2, 5}, {11, 0}, {12, 13}, {13, 0}} {
		if got, want := events(s, "ada", span[0], span[1]), events(theirs, "ada", span[0], span[1]); got != want {
			t.Errorf("the events %v are %q, want %q", span, got, want)
		}
	}
	for through, want := range map[int]bool{11: true, 12: false} {
		name := map[bool]string{true: "ada", false: "o'bob"}[want]
		s.DeleteSnapshots(name, through)
		if _, _, found := s.GetSnapshot(name); found != want {
			t.Errorf("after deleting through %d, the snapshot at 12 is found: %v", through, found)
		}
	}
	type row struct{ Payload []byte }
	second := must(db.Scan(t.Context(), "diaries", leat.Key("ada"), leat.Where("event_index", "=", 1)))
	rows := must(leat.Collect[row](second))
	if !slices.EqualFunc(rows, []string{`"b"`}, func(r row, want string) bool { return string(r.Payload) == want }) {
		t.Errorf("the JSON of event 1 is %s", rows)
	}
}

type failures chan any

func (f *failures) HandleFailure(
	_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any,
) {
	*f <- reason
	supervisor.RestartChildren(child)
}

func TestAFailedWriteFailsTheActor(t *testing.T) {
	db, p := open(t, 100)
	root, failed := db.ActorSystem().Root, make(failures, 1)
	live(root, p, "ada", "ab")
	must(db.Alter(t.Context(), "diaries", messages.Retire{}))
	pid := must(root.SpawnNamed(diaryProps(p, actor.WithGuardian(&failed)), "ada"))
	root.Send(pid, wrapperspb.String("c"))
	if text := must(root.RequestFuture(pid, read{}, time.Minute).Result()); text != "ab" || len(failed) != 1 {
		t.Fatalf("the actor has %q, after %d failures", text, len(failed))
	}
	if err, _ := (<-failed).(error); !errors.Is(err, leat.ErrRetired) {
		t.Fatalf("the actor failed with %v", err)
	}
}

func TestOfTwoActorsWithOneNameTheOneBehindFails(t *testing.T) {
	_, p := open(t, 100)
	first, second := p.GetState(), p.GetState()
	events(second, "ada", 0, 0)
	first.PersistEvent("ada", 0, wrapperspb.String("a"))
	wantPanic(t, leat.ErrConflict, func() { second.PersistEvent("ada", 0, wrapperspb.String("x")) })
	wantPanic(t, leat.ErrConflict, func() { p.GetState().PersistEvent("ada", 2, wrapperspb.String("x")) })
	wantPanic(t, leat.ErrInvalid, func() { first.PersistEvent("ada", 1, nil) })
	p.GetState().PersistEvent("ada", 1, wrapperspb.String("b"))
	if got := events(second, "ada", 0, 0); got != "ab" {
		t.Fatalf("the events are %q", got)
	}
}

func TestATrimFailsOnlyTheActorsThatLostEvents(t *testing.T) {
	db, p := open(t, 100)
	s := p.GetState()
	// Each has three events before the trim, and a snapshot to be followed by the event with this index.
	next := map[string]int{"covered": 3, "covered, and more": 3, "end gone": 2, "middle gone": 2, "all gone": 0}
	for name, index := range next {
		for i := range 3 {
			s.PersistEvent(name, i, wrapperspb.String("x"))
		}
		if index > 0 {
			s.PersistSnapshot(name, index, wrapperspb.Bytes(nil))
		}
	}
	cut := must(db.Describe(t.Context(), "diaries")).Last + 1
	s.PersistEvent("covered, and more", 3, wrapperspb.String("y"))
	s.PersistEvent("middle gone", 3, wrapperspb.String("y"))
	forceTrim(t, db, cut)
	for name, index := range next {
		if strings.HasSuffix(name, "gone") {
			wantPanic(t, leat.ErrTrimmed, func() { events(p.GetState(), name, index, 0) })
		}
	}
	for name, want := range map[string]string{"covered": "z", "covered, and more": "yz", "new": "z"} {
		live(db.ActorSystem().Root, p, name, "z")
		if got := live(db.ActorSystem().Root, p, name, ""); got != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
}
