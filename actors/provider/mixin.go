package provider

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/persistence"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages"
)

// mixinState is a [state] that makes up for two faults of [persistence.Mixin].
//
// The mixin asks for a snapshot within PersistReceive, where nothing shows whether the actor
// has applied the event yet. And it names an actor by its PID, which may differ in each life.
// Both need the actor's context, which the mixin does not give to a provider. So the provider
// begins each replay with an [introduction], and from then on chooses the name, counts the
// events and asks for snapshots itself.
//
// A caller other than the mixin, which never calls Restart, gets the state's own behaviour.
type mixinState struct {
	*state
	usedByMixin atomic.Bool

	livesMu sync.Mutex
	lives   map[string]*life // by the id of the actor's PID
}

// life is an actor from its start to its stop or restart.
type life struct {
	name      string // under which it is stored
	system    *actor.ActorSystem
	pid       *actor.PID
	recovered bool
	// uncovered is a sequence number at or before that of its first event after its snapshot, or 0 if there is none.
	uncovered atomic.Uint64
}

// requestSnapshot goes by way of the mailbox, so that the actor has both persisted and applied each of its events.
func (l *life) requestSnapshot() { l.system.Root.Send(l.pid, &persistence.RequestSnapshot{}) }

// introduction learns an actor's context, which Proto.Actor gives to any [actor.AutoRespond]
// after the actor has received it.
type introduction struct{ ctx actor.Context }

func (i *introduction) GetAutoResponse(ctx actor.Context) any {
	i.ctx = ctx
	return noResponse{}
}

// noResponse answers an introduction. It has nobody to go to, and should not be logged for that.
type noResponse struct{}

func (noResponse) IgnoreDeadLetterLogging() {}

// Restart is the mixin's first call in each life.
func (s *mixinState) Restart() { s.usedByMixin.Store(true) }

// GetSnapshotInterval keeps the mixin from asking for snapshots, which it does when its count is
// a multiple of this. The count is never 0, because it includes the introduction.
func (s *mixinState) GetSnapshotInterval() int {
	if s.usedByMixin.Load() {
		return math.MaxInt
	}
	return s.interval
}

// GetSnapshot gives the mixin none. GetEvents delivers it, once the actor's name is known.
func (s *mixinState) GetSnapshot(id string) (any, int, bool) {
	if s.usedByMixin.Load() {
		return nil, 0, false
	}
	return s.state.GetSnapshot(id)
}

func (s *mixinState) GetEvents(id string, start, stop int, deliver func(any)) {
	if !s.usedByMixin.Load() {
		s.state.GetEvents(id, start, stop, deliver)
		return
	}
	l := new(life)
	s.livesMu.Lock()
	s.lives[id] = l
	s.livesMu.Unlock()

	var hello introduction
	deliver(&hello)
	if hello.ctx == nil {
		panic(messages.ErrUnsupported.Errorf("the replay of %q did not reach its actor's context", id))
	}
	l.name = storedName(hello.ctx)
	l.system, l.pid = hello.ctx.ActorSystem(), hello.ctx.Self()
	s.recoverActor(l, deliver)
}

func (s *mixinState) recoverActor(l *life, deliver func(any)) {
	covered, through := 0, uint64(0)
	taken, found := s.snapshotOf(l.name)
	if found && !taken.ambiguous() {
		deliver(taken.unpack())
		covered, through = taken.EventIndex, taken.Seq
	}
	s.state.GetEvents(l.name, covered, 0, deliver)
	l.recovered = true
	if s.endOf(l.name).events > covered {
		l.uncovered.Store(through + 1)
	}
	s.watch(l)

	// An actor that stops soon after an event may not have got as far as its request for a snapshot.
	overdue := covered/s.interval < s.endOf(l.name).events/s.interval
	if overdue || taken.ambiguous() {
		deliver(&persistence.RequestSnapshot{})
	}
}

func (s *mixinState) lifeOf(id string) *life {
	s.livesMu.Lock()
	defer s.livesMu.Unlock()
	return s.lives[id]
}

func (s *mixinState) PersistEvent(id string, index int, message proto.Message) {
	l := s.lifeOf(id)
	if l == nil {
		s.state.PersistEvent(id, index, message)
		return
	}
	if !l.recovered {
		panic(messages.ErrInvalid.Errorf("%q cannot persist an event, since it has not recovered", id))
	}
	events := s.endOf(l.name).events
	s.state.PersistEvent(l.name, events, message)
	l.uncovered.CompareAndSwap(0, s.endOf(l.name).seq)
	if (events+1)%s.interval == 0 {
		l.requestSnapshot()
	}
}

// PersistSnapshot passes over a snapshot that is taken during a replay, since that may or may
// not include the event being replayed.
func (s *mixinState) PersistSnapshot(id string, index int, message proto.Message) {
	l := s.lifeOf(id)
	if l == nil {
		s.state.PersistSnapshot(id, index, message)
	} else if l.recovered {
		s.state.PersistSnapshot(l.name, s.endOf(l.name).events, message)
		l.uncovered.Store(0)
	}
}
