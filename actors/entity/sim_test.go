package entity_test

import (
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

var seeds = flag.Int("seeds", 150, "how many seeds to simulate")

// attempt is a request, and what its sender knew and was told.
type attempt struct {
	key    string
	move   *move  // nil for a read
	once   string // its own tag, or that of another move
	holder *actor.PID
	known  int64 // how many of the key's events had been acknowledged when it was sent
	lost   bool  // in a crash, or in the mailbox of a holder that was stopped
	reply  *entity.Reply[ledger]
}

type trial struct {
	*sim.World
	behavior entity.Behavior[ledger, move, moved]
	link     *actor.PID
	client   *actor.PID
	holders  [2]*actor.PID
	attempts []*attempt
	known    map[string]int64
	calm     bool
	timed    bool                     // the behavior is timedLedgers
	plant    func(*messages.Transact) // a bug, or nil
	counts   map[string]int
}

var keys = []string{"a", "b", "c"}

// relay stands between the entities and the store, as a network would. It refuses some
// appends as overloaded, and says of others that their outcome is unknown, and then drops
// them or delivers them late.
func (t *trial) relay(ctx actor.Context) {
	request, ok := ctx.Message().(messages.Request)
	_, appends := request.(*messages.Append)
	transaction, transacts := request.(*messages.Transact)
	if transacts && t.plant != nil && ctx.Sender() != nil {
		t.plant(transaction)
	}
	switch chance := t.Rand().IntN(20); {
	case !ok:
	case !appends && !transacts || t.calm || chance > 3 || ctx.Sender() == nil:
		ctx.Forward(t.Store())
	case chance > 1:
		t.counts["overloaded append"]++
		ctx.Respond(&messages.Failed{ID: request.RequestID(), Err: messages.ErrOverloaded.Errorf("injected")})
	default:
		ctx.Respond(&messages.Failed{ID: request.RequestID(), Err: messages.ErrOutcomeUnknown.Errorf("injected")})
		if chance == 0 {
			t.After(time.Duration(t.Rand().IntN(500))*time.Microsecond, ctx.Self(), request)
		}
	}
}

func (t *trial) boot() {
	for _, a := range t.attempts {
		a.lost = a.lost || a.reply == nil
	}
	t.link = t.Spawn(actor.PropsFromFunc(t.relay))
	for i := range t.holders {
		t.holders[i] = t.Spawn(must(t.behavior.Props(t.link, t)))
	}
	t.client = t.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case func(actor.Context):
			m(ctx)
		case *entity.Reply[ledger]:
			a := t.attempts[m.ID]
			if a.reply != nil {
				t.Fail(fmt.Errorf("request %d was answered twice", m.ID))
			}
			a.reply, t.known[a.key] = m, max(t.known[a.key], m.State.Events)
		}
	}))
}

func (t *trial) send(a *attempt, holder int) {
	id := uint64(len(t.attempts))
	t.attempts, a.holder, a.known = append(t.attempts, a), t.holders[holder], t.known[a.key]
	var request any = &entity.Read{ID: id, Key: a.key}
	if a.move != nil {
		do := &entity.Do[move]{ID: id, Key: a.key, Command: *a.move, Once: a.once}
		request = do
	}
	t.Send(t.client, func(ctx actor.Context) { ctx.Request(a.holder, request) })
}

func (t *trial) replace(holder int) {
	old := t.holders[holder]
	for _, a := range t.attempts {
		a.lost = a.lost || a.holder == old && a.reply == nil
	}
	t.Send(t.client, func(ctx actor.Context) { ctx.Stop(old) })
	t.holders[holder] = t.Spawn(must(t.behavior.Props(t.link, t)))
}

func (t *trial) newMove() *move {
	r := t.Rand()
	m := &move{Tag: fmt.Sprint("m", len(t.attempts)), Cents: r.Int64N(21) - 10, Parts: 1 + r.IntN(3)}
	if t.timed {
		m.timing = randomTiming(r, 2*t.behavior.IdleAfter)
		m.Repeats = r.IntN(3)
	}
	return m
}

// reuseName sends a recent or an old name again, with the same command or with another.
func (t *trial) reuseName(holder int) {
	r := t.Rand()
	earlier := t.attempts[len(t.attempts)-1-r.IntN(min(len(t.attempts), 10))]
	if r.IntN(2) == 0 {
		earlier = t.attempts[r.IntN(len(t.attempts))]
	}
	if earlier.once == "" {
		return
	}
	a := &attempt{key: earlier.key, move: earlier.move, once: earlier.once}
	if r.IntN(3) == 0 {
		a.move = t.newMove()
	}
	t.send(a, holder)
}

// nameMany gives an entity more names than it keeps in memory.
func (t *trial) nameMany(key string) {
	t.calm = true
	for range 80 {
		m := t.newMove()
		m.Cents = 1
		t.send(&attempt{key: key, move: m, once: m.Tag}, t.Rand().IntN(2))
		t.Advance(time.Millisecond)
	}
	t.calm = false
}

func (t *trial) step() {
	r := t.Rand()
	key, holder := keys[r.IntN(len(keys))], r.IntN(2)
	switch chance := r.IntN(100); {
	case chance < 50:
		a := &attempt{key: key, move: t.newMove()}
		if r.IntN(2) == 0 {
			a.once = a.move.Tag
		}
		t.send(a, holder)
	case chance < 70 && len(t.attempts) > 0:
		t.reuseName(holder)
	case chance < 82:
		t.send(&attempt{key: key}, holder)
	case chance < 93:
		t.Advance(time.Duration(r.Int64N(int64(3 * t.behavior.IdleAfter))))
	case chance < 95:
		t.behavior.KeepState = t.timed && r.IntN(2) == 0 // so the table comes late, and not every holder asks for it
		t.replace(holder)
	case chance < 96:
		t.FailNextCommit()
	case chance < 98:
		t.CrashInNextCommit()
	default:
		t.Crash()
	}
	t.Run(r.IntN(25))
}

func (t *trial) run() error {
	t.Boot(t.boot)
	long := t.Rand().IntN(4) == 0
	for i := range 120 {
		if long && i == 30 {
			t.nameMany(keys[0])
		}
		t.step()
	}
	t.calm = true
	t.Advance(time.Second)
	for _, a := range t.attempts {
		if a.reply == nil && !a.lost {
			return errors.New("a request was never answered")
		}
	}
	t.behavior.KeepState = t.timed
	t.Crash()
	t.Advance(time.Second) // for the last timers
	for _, key := range keys {
		t.send(&attempt{key: key}, 0)
	}
	t.Settle()
	records, err := sim.Rows[entity.Record](t.World, "ledgers")
	if err != nil {
		return err
	}
	h, err := historyOf(records)
	if err != nil {
		return err
	}
	for _, a := range t.attempts[len(t.attempts)-len(keys):] {
		err = errors.Join(err, a.reply.Err, h.endsWith(a.key, a.reply.State))
	}
	t.counts["event"] += len(records)
	if err != nil {
		return err
	}
	t.checkSnapshots()
	if t.timed {
		err = t.checkTimed(h)
	}
	return errors.Join(err, t.check(h))
}

// checkSnapshots fails the world if a snapshot ever replaced a later one.
func (t *trial) checkSnapshots() {
	type snapshot struct {
		Entity string
		Number int64
	}
	latest := map[string]int64{}
	t.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			ctx.Request(t.Store(), &messages.Subscribe{
				Relation: messages.Target{Name: "ledgers_snapshots"}, From: messages.Start{Beginning: true},
			})
		case *messages.Delivery:
			for _, commit := range m.Commits {
				if commit.Marker != "" {
					continue
				}
				s := must(messages.Decode[snapshot](commit.Rows))[0]
				t.counts["snapshot"]++
				if s.Number < latest[s.Entity] {
					t.Fail(fmt.Errorf("the snapshot %v replaced one of %d events", s, latest[s.Entity]))
				}
				latest[s.Entity] = s.Number
			}
		}
	}))
}

func newTrial(w *sim.World, timed bool, counts map[string]int) *trial {
	b, r := ledgers(), w.Rand()
	if timed {
		b = timedLedgers()
		b.KeepState = r.IntN(2) == 0
		must(0, sim.Declare[audited](w, "audit"))
	}
	b.SnapshotEvery, b.MaxHeld = []int{-1, 1, 5}[r.IntN(3)], []int{2, 100}[r.IntN(2)]
	b.IdleAfter = []time.Duration{50 * time.Microsecond, 5 * time.Millisecond}[r.IntN(2)]
	return &trial{World: w, behavior: b, timed: timed, known: map[string]int64{}, counts: counts}
}

func TestTwoHoldersAgreeWithTheirEventsUnderFaults(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	err := sim.Explore(*seeds, func(w *sim.World) error { return newTrial(w, w.Rand().IntN(2) == 0, counts).run() })
	if err != nil {
		t.Fatal(err)
	}
	t.Log(counts)
	for _, path := range []string{
		"event", "snapshot", "refused", "duplicate", "duplicate after a long gap", "name taken",
		"overloaded append", "overloaded", "outcome_unknown", "unavailable", "closed",
		"timer handled", "timer cancelled once due", "timer refused",
	} {
		if counts[path] == 0 {
			t.Errorf("no seed reached: %s", path)
		}
	}
}

func TestAnEntityIsStoppedOnlyWhenIdle(t *testing.T) {
	t.Parallel()
	err := sim.Explore(5, func(w *sim.World) error {
		var writers []*actor.PID
		var system *actor.ActorSystem
		link := w.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			if _, ok := ctx.Message().(*messages.Append); ok {
				writers, system = append(writers, ctx.Sender()), ctx.ActorSystem()
			}
			if _, ok := ctx.Message().(messages.Request); ok {
				ctx.Forward(w.Store())
			}
		}))
		bank := w.Spawn(must(accounts.Props(link, w)))
		pauses := []time.Duration{59 * time.Second, 59 * time.Second, 59 * time.Second, 121 * time.Second, 0}
		for _, pause := range pauses {
			w.Send(bank, &entity.Do[Command]{Key: "ada", Command: Deposit{1}})
			w.Advance(pause)
		}
		_, alive := system.ProcessRegistry.Get(writers[0])
		if len(writers) != 5 || !writers[3].Equal(writers[0]) || writers[4].Equal(writers[0]) || alive {
			return fmt.Errorf("the appends came from %v, and the first is alive: %v", writers, alive)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
