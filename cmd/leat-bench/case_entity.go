package main

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/messages"
)

// cents is an account's state, a deposit, and the event of one.
type cents struct{ Cents int }

func (b *bench) bank(db *leat.DB, stateVersion, snapshotEvery int) *entity.Entities[cents, cents] {
	bank := must(entity.Start(b.ctx, db, entity.Behavior[cents, cents, cents]{
		Stream:        "accounts",
		Events:        map[string]cents{"deposited": {}},
		StateVersion:  stateVersion,
		SnapshotEvery: snapshotEvery,
		Decide:        func(_, deposit cents) ([]cents, error) { return []cents{deposit}, nil },
		Apply:         func(state, event cents) cents { return cents{state.Cents + event.Cents} },
	}))
	b.cleanup(bank.Stop)
	return bank
}

func busyEntities(b *bench) {
	const clients = 1000
	bank := b.bank(b.open(), 0, 0)
	commanding := func(name string, entities int) side {
		return side{name, func() float64 {
			var done atomic.Int64
			began := time.Now()
			together(clients, func(i int) {
				key := fmt.Sprint(name, i%entities)
				for time.Since(began) < time.Second {
					must(bank.Do(b.ctx, key, cents{1}))
					done.Add(1)
				}
			})
			return float64(done.Load()) / time.Since(began).Seconds()
		}}
	}
	b.compare(unit{name: "commands/s"}, 3, commanding("leat", clients), commanding("one-entity", 1))
}

// stateShape has an entity store a snapshot, and returns the shape of state that it records.
func (b *bench) stateShape(db *leat.DB) *string {
	bank := b.bank(db, 0, 1)
	defer bank.Stop()
	must(bank.Do(b.ctx, "sample", cents{1}))
	must(bank.Read(b.ctx, "sample")) // This is answered after the snapshot is stored.
	return must(leat.Collect[struct{ Shape *string }](must(db.Scan(b.ctx, "accounts_snapshots"))))[0].Shape
}

// entityRecovery compares a recovery from a snapshot and one event with a recovery from all the events.
func entityRecovery(b *bench) {
	const events = 100
	db, n := b.open(), b.rows/events
	key := func(i int) string { return fmt.Sprintf("account-%06d", i) }
	b.bank(db, 0, -1).Stop()
	must(db.Alter(b.ctx, "accounts", messages.Own{}))
	stream := must(leat.Use[entity.Record](b.ctx, db, "accounts"))
	must(stream.Ingest(b.ctx, func(yield func(entity.Record, error) bool) {
		for i := range b.rows {
			record := entity.Record{
				Entity: key(i % n), Number: int64(i/n + 1), Type: "deposited", Payload: []byte(`{"Cents":1}`),
			}
			if !yield(record, nil) {
				return
			}
		}
	}))
	snapshots, shape := make([]leat.Row, n), b.stateShape(db)
	for i := range snapshots {
		snapshots[i] = leat.Row{
			"entity": key(i), "state_version": 0, "generation": stream.Target().Generation,
			"seq": (events-2)*n + i + 1, "number": events - 1, "state": cents{events - 1}, "shape": shape,
		}
	}
	must(db.Alter(b.ctx, "accounts_snapshots", messages.Own{}))
	must(db.Append(b.ctx, "accounts_snapshots", messages.Structs(snapshots), leat.As(messages.UpsertRows)))
	recovering := func(name string, stateVersion int) side {
		return side{name, func() float64 {
			bank := b.bank(db, stateVersion, -1)
			sample := rand.Perm(n)[:min(n, 200)]
			defer bank.Stop()
			began := time.Now()
			for _, i := range sample {
				expect("cents", must(bank.Read(b.ctx, key(i))).Cents, events)
			}
			return 1000 * time.Since(began).Seconds() / float64(len(sample))
		}}
	}
	b.compare(milliseconds, 5, recovering("leat", 0), recovering("no-snapshot", 1))
}
