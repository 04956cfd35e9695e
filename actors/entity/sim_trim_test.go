package entity_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

var ledgersStream = messages.Target{Name: "ledgers"}

// trimTrial is a trial whose stream is trimmed by hand, by age and by size.
type trimTrial struct {
	*trial
	alterer *actor.PID
	forces  bool // the planted bug: its trims pass the entities
}

func (t *trimTrial) describe() (messages.Relation, error) {
	reply, _, err := t.Ask(&messages.Describe{Relation: ledgersStream})
	if err != nil {
		return messages.Relation{}, err
	}
	return reply.(*messages.Described).Relation, nil
}

// alter sends some changes, and does not wait for them.
func (t *trimTrial) alter(changes ...messages.Alteration) {
	t.Send(t.alterer, func(ctx actor.Context) {
		for _, change := range changes {
			ctx.Request(t.Store(), &messages.Alter{ID: t.Rand().Uint64(), Relation: ledgersStream, Change: change})
		}
	})
}

func (t *trimTrial) startAlterer() {
	t.alterer = t.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case func(actor.Context):
			m(ctx)
		case *messages.Failed:
			if m.Err.Code == messages.ErrConflict {
				t.counts["trim held back"]++
			}
		}
	}))
}

func (t *trimTrial) randomRetention() messages.Retain {
	return []messages.Retain{{For: time.Millisecond}, {Bytes: 1}, {Bytes: 2000}}[t.Rand().IntN(3)]
}

func (t *trimTrial) trimSome() {
	var events int64
	for _, key := range keys {
		events += t.known[key]
	}
	trim := messages.Trim{Before: 1 + t.Rand().Uint64N(uint64(events)+1), Force: t.Rand().IntN(2) == 0}
	switch chance := t.Rand().IntN(8); {
	case t.forces:
		t.alter(messages.Own{}, trim, messages.Own{Owner: messages.Entities})
	case chance < 5:
		t.alter(trim)
	case chance < 7:
		t.alter(t.randomRetention())
	default:
		t.Advance(time.Minute) // for the keepers to look
	}
}

func (t *trimTrial) run() error {
	t.Boot(t.boot)
	t.Boot(t.startAlterer)
	for range 100 {
		t.step()
		if t.Rand().IntN(4) == 0 {
			t.trimSome()
		}
	}
	t.calm = true
	t.Crash()
	t.Settle()
	retention := t.randomRetention()
	t.alter(retention)
	t.Advance(2 * time.Minute)
	if err := t.checkRetained(retention); err != nil {
		return err
	}
	t.Crash()
	for _, key := range keys {
		t.send(&attempt{key: key}, 0)
	}
	t.Settle()
	return t.checkRecovered()
}

// checkRetained requires a retention to have done its work, though nobody has asked for a snapshot.
func (t *trimTrial) checkRetained(retention messages.Retain) error {
	stream, err := t.describe()
	if err != nil || t.behavior.SnapshotEvery < 0 || stream.Last == 0 || t.forces {
		return err
	}
	held, err := sim.Rows[entity.Record](t.World, "ledgers")
	if err != nil {
		return err
	}
	const largestCommit, smallestRow = 3, 40
	most := largestCommit + int(retention.Bytes)/smallestRow
	switch {
	case retention.For > 0 && len(held) > 0, stream.Segments == 0 && len(held) > most:
		return fmt.Errorf("%d events outlast the retention %+v, with the holds %v", len(held), retention, stream.Holds)
	case retention.Bytes > 0 && stream.First > 1 && len(held) > 0 && stream.Segments == 0:
		t.counts["kept by size"]++
	}
	return nil
}

// checkRecovered requires that no entity ever lacked its events, and that the last reads have all of them.
func (t *trimTrial) checkRecovered() error {
	states := map[string]ledger{} // by key and number of events
	var events uint64
	for id, a := range t.attempts {
		last := id >= len(t.attempts)-len(keys)
		switch {
		case a.reply == nil && last:
			return errors.New("a last read was never answered")
		case a.reply == nil:
			continue
		case a.reply.Err != nil && (last || a.once == "" && errors.Is(a.reply.Err, messages.ErrTrimmed)):
			return fmt.Errorf("request %d: %w", id, a.reply.Err)
		case a.reply.Err != nil:
			continue
		case last:
			events += uint64(a.reply.State.Events)
		}
		at := fmt.Sprint(a.key, a.reply.State.Events)
		if earlier, seen := states[at]; seen && earlier != a.reply.State || a.reply.State.Events < a.known {
			return fmt.Errorf("request %d gave %+v after %d events were known", id, a.reply.State, a.known)
		}
		states[at] = a.reply.State
	}
	stream, err := t.describe()
	if err == nil && events != stream.Last {
		return fmt.Errorf("the entities have %d events of %d", events, stream.Last)
	}
	return err
}

func exploreTrims(seeds int, forces bool, counts map[string]int) error {
	return sim.Explore(seeds, func(w *sim.World) error {
		t := &trimTrial{trial: newTrial(w, false, counts), forces: forces}
		t.behavior.SnapshotEvery = []int{-1, 1, 5, 100}[w.Rand().IntN(4)]
		return t.run()
	})
}

func TestEntitiesRecoverWhateverIsTrimmedUnderFaults(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	if err := exploreTrims(*seeds/8, false, counts); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"trim held back", "kept by size"} {
		if counts[path] == 0 {
			t.Errorf("no seed reached: %s", path)
		}
	}
	if err := exploreTrims(20, true, counts); !errors.Is(err, messages.ErrTrimmed) {
		t.Errorf("trims that pass the entities gave %v", err)
	}
}
