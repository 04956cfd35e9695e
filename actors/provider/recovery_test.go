package provider_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/persistence"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// writer is a diary that applies some letters before it persists them, and answers each.
type writer struct {
	diary
	appliesFirst string
}

func (w *writer) Receive(ctx actor.Context) {
	letter, ok := ctx.Message().(*wrapperspb.StringValue)
	switch {
	case !ok || w.Recovering():
		w.diary.Receive(ctx)
	case strings.Contains(w.appliesFirst, letter.Value):
		w.text += letter.Value
		w.PersistReceive(letter)
		ctx.Respond(w.text)
	default:
		w.diary.Receive(ctx)
		ctx.Respond(w.text)
	}
}

func writerProps(p persistence.Provider, appliesFirst string, options ...actor.PropsOption) *actor.Props {
	options = append(options, actor.WithReceiverMiddleware(persistence.Using(p)))
	return actor.PropsFromProducer(func() actor.Actor { return &writer{appliesFirst: appliesFirst} }, options...)
}

// write gives a writer a letter at a time, stops it, and returns its text.
func write(root *actor.RootContext, pid *actor.PID, letters string) string {
	for _, letter := range letters {
		root.Send(pid, wrapperspb.String(string(letter)))
	}
	// The second read follows whatever the letters put in the mailbox.
	must(root.RequestFuture(pid, read{}, time.Minute).Result())
	text := must(root.RequestFuture(pid, read{}, time.Minute).Result())
	must(0, root.StopFuture(pid).Wait())
	return text.(string)
}

func trimAll(t *testing.T, db *leat.DB) {
	forceTrim(t, db, must(db.Describe(t.Context(), "diaries")).Last+1)
}

// forceTrim trims whether or not the actors need the events.
func forceTrim(t *testing.T, db *leat.DB, before uint64) {
	for _, change := range []messages.Alteration{
		messages.Own{}, messages.Trim{Before: before, Force: true}, messages.Own{Owner: messages.PersistentActors},
	} {
		must(db.Alter(t.Context(), "diaries", change))
	}
}

var orders = map[string]string{"persists first": "", "applies first": "abcdefghi", "does both": "adeh"}

func TestEachEventIsRecoveredOnceInEitherOrder(t *testing.T) {
	db, p := open(t, 3)
	system := actor.NewActorSystem() // The actors need not share the store's.
	defer system.Shutdown()
	life := func(name, letters string) string {
		return write(system.Root, must(system.Root.SpawnNamed(writerProps(p, orders[name]), name)), letters)
	}
	for name := range orders {
		want := ""
		for _, letters := range []string{"a", "", "bcd", "", "efghi"} {
			want += letters
			if got := life(name, letters); got != want {
				t.Fatalf("the actor that %s has %q, want %q", name, got, want)
			}
		}
	}
	trimAll(t, db)
	for name := range orders {
		if got := life(name, ""); got != "abcdefghi" {
			t.Errorf("from its snapshot alone, the actor that %s has %q", name, got)
		}
	}
}

func TestAnActorKeepsItsSenderAcrossPersistReceive(t *testing.T) {
	db, p := open(t, 1)
	root := db.ActorSystem().Root
	pid := must(root.SpawnNamed(writerProps(p, ""), "ada"))
	defer root.Stop(pid)
	for _, want := range []string{"a", "aa"} {
		if got, err := root.RequestFuture(pid, wrapperspb.String("a"), 20*time.Second).Result(); got != want {
			t.Fatalf("got %v, %v; want %q", got, err, want)
		}
	}
}

// storeAsTheMixinAsks stores "abcd", and a snapshot from within the PersistReceive of "c".
func storeAsTheMixinAsks(p persistence.Provider, name, snapshot string) {
	s := p.GetState()
	for i, letter := range "abcd" {
		s.PersistEvent(name, i, wrapperspb.String(string(letter)))
		if letter == 'c' {
			s.PersistSnapshot(name, i, wrapperspb.Bytes([]byte(snapshot)))
		}
	}
}

// stopper is a supervisor that stops an actor at its first failure.
type stopper chan error

func (s *stopper) HandleFailure(
	_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any,
) {
	err, _ := reason.(error)
	supervisor.StopChildren(child)
	*s <- err
}

// wantRefusal requires that the actor that spawn starts fails before it has recovered.
func wantRefusal(t *testing.T, p persistence.Provider, code error, words string, spawn func(*actor.Props, *stopper)) {
	t.Helper()
	outcome := make(stopper, 1)
	recovered := func(next actor.ReceiverFunc) actor.ReceiverFunc {
		return func(ctx actor.ReceiverContext, envelope *actor.MessageEnvelope) {
			next(ctx, envelope)
			if _, ok := envelope.Message.(*actor.Started); ok {
				outcome <- errors.New("it recovered")
			}
		}
	}
	spawn(writerProps(p, "", actor.WithReceiverMiddleware(recovered)), &outcome)
	if err := <-outcome; !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, code, words)
	}
}

func TestASnapshotFromWithinPersistReceiveIsNotTrusted(t *testing.T) {
	db, p := open(t, 100)
	root := db.ActorSystem().Root
	snapshots := map[string]string{"persists first": "ab", "applies first": "abc"}
	storeAsTheMixinAsks(p, "dormant", "abc")
	for name, snapshot := range snapshots {
		storeAsTheMixinAsks(p, name, snapshot)
	}
	check := func() {
		t.Helper()
		for name := range snapshots {
			if got := write(root, must(root.SpawnNamed(writerProps(p, orders[name]), name)), ""); got != "abcd" {
				t.Errorf("the actor that %s has %q", name, got)
			}
		}
	}
	check()
	forceTrim(t, db, 3)
	wantRefusal(t, p, leat.ErrTrimmed, "PersistReceive", func(props *actor.Props, s *stopper) {
		must(root.SpawnNamed(props.Configure(actor.WithGuardian(s)), "dormant"))
	})
	trimAll(t, db)
	check() // Their first recovery replaced their snapshots.
}

func TestAGeneratedNameIsRefused(t *testing.T) {
	db, p := open(t, 100)
	root := db.ActorSystem().Root
	parent := func(child *actor.Props, s *stopper) *actor.Props {
		return actor.PropsFromFunc(func(ctx actor.Context) {
			if _, ok := ctx.Message().(*actor.Started); ok {
				must(ctx.SpawnNamed(child, "ada"))
			}
		}, actor.WithSupervisor(s))
	}
	for _, spawn := range []func(*actor.Props, *stopper){
		func(props *actor.Props, s *stopper) { root.Spawn(props.Configure(actor.WithGuardian(s))) },
		func(props *actor.Props, s *stopper) { root.SpawnPrefix(props.Configure(actor.WithGuardian(s)), "ada") },
		func(props *actor.Props, s *stopper) { root.Spawn(parent(props, s)) },
	} {
		wantRefusal(t, p, leat.ErrInvalid, "SpawnNamed", spawn)
	}
	for _, name := range []string{"activator/Remote$1", "cost$center", "$", "a$01", "a$1-b"} {
		live(root, p, name, "ab")
		if got := live(root, p, name, ""); got != "ab" {
			t.Errorf("%s has %q", name, got)
		}
	}
}

func TestAGrainIsKnownByItsKindAndIdentity(t *testing.T) {
	db, p := open(t, 2)
	root := db.ActorSystem().Root
	grains := [][2]string{{"user", "ada"}, {"cart", "ada"}, {"a/b", "c"}, {"a", "b/c"}}
	for life := range 3 {
		for i, grain := range grains {
			// This is how a cluster activates one.
			props := cluster.WithClusterIdentity(writerProps(p, ""), cluster.NewClusterIdentity(grain[1], grain[0]))
			letter := fmt.Sprint(i)
			if got := write(root, root.SpawnPrefix(props, grain[1]), letter); got != strings.Repeat(letter, life+1) {
				t.Fatalf("in its life %d, the grain %v has %q", life, grain, got)
			}
		}
	}
}

func TestAnActorThatIsBehindReplacesNoLaterSnapshot(t *testing.T) {
	_, p := open(t, 100)
	ahead, behind := p.GetState(), p.GetState()
	events(behind, "ada", 0, 0)
	ahead.PersistEvent("ada", 0, wrapperspb.String("a"))
	ahead.PersistSnapshot("ada", 1, wrapperspb.Bytes([]byte("a")))
	behind.PersistSnapshot("ada", 0, wrapperspb.Bytes(nil))
	if _, index, _ := ahead.GetSnapshot("ada"); index != 1 {
		t.Fatalf("the snapshot is of %d events, want 1", index)
	}
}
