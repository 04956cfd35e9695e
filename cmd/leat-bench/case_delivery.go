package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

func memoryInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

func fanoutIdle(b *bench) {
	subscribers := b.rows / 100
	quiet, watched := b.leat(b.open(), 1), b.leat(b.open(), 1)
	before := memoryInUse()
	waiting := subscribers
	caughtUp, failed := make(chan struct{}), make(chan error, 1)
	watched.db.ActorSystem().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			for i := range subscribers {
				keys := []messages.Key{{fmt.Sprint("idle ", i)}}
				ctx.Request(watched.db.PID(), &messages.Subscribe{
					ID:        uint64(i),
					Relation:  watched.streams[0].Target(),
					Selection: messages.Selection{Keys: keys},
				})
			}
		case *messages.Delivery:
			if slices.ContainsFunc(m.Commits, func(c messages.Commit) bool { return c.Marker == messages.CaughtUp }) {
				waiting--
				if waiting == 0 {
					close(caughtUp)
				}
			}
		case *messages.Failed:
			select {
			case failed <- m.Err:
			default:
			}
		}
	}))
	select {
	case <-caughtUp:
	case err := <-failed:
		check(err)
	}
	each := (memoryInUse() - before) / float64(subscribers)
	w := workload{manyWriters, 1, 1}
	b.compare(rowsPerSecond, 11, w.on(watched), w.on(labelled{quiet, "none"}))
	b.against(unit{"bytes a subscriber", true}, "4-KiB", each, 4096)
}

const fanoutSubscribers = 100

// delivering is a side whose turn lasts until every subscriber has had every row that was written in it.
func (b *bench) delivering(f feed, w workload) side {
	var want atomic.Int64
	var behind sync.WaitGroup
	for range fanoutSubscribers {
		got := int64(0)
		b.cleanup(f.follow(false, func(*row) {
			got++
			if got == want.Load() {
				behind.Done()
			}
		}))
	}
	commits := ready(w.rows)
	each := 6400 / w.writers / w.rows
	return rate(f.name(), func() int {
		behind.Add(fanoutSubscribers)
		want.Add(int64(w.writers * each * w.rows))
		together(w.writers, func(writer int) {
			for i := range each {
				f.append(0, commits[writer*each+i])
			}
		})
		done := make(chan struct{})
		go func() {
			behind.Wait()
			close(done)
		}()
		b.await(done)
		return w.writers * each * w.rows * fanoutSubscribers
	})
}

func fanout(w workload) func(*bench) {
	return func(b *bench) {
		ours := b.delivering(b.leat(b.open(), 1), w)
		theirs := b.delivering(b.jetStream(jetStreamOptions{}), w)
		b.compare(deliveriesPerSecond, 5, ours, theirs)
	}
}

// p99 offers commits at a steady rate for as long as some other work lasts, and a second at least.
// Each is made on a goroutine of its own, so that a slow one delays no other's start.
func (b *bench) p99(f feed, perSecond float64, meanwhile func()) float64 {
	var latencies []float64
	var undelivered sync.WaitGroup
	began := time.Now()
	defer f.follow(false, func(r *row) {
		latencies = append(latencies, 1000*(time.Since(began)-time.Duration(r.Line)).Seconds())
		undelivered.Done()
	})()
	var over atomic.Bool
	var failure atomic.Pointer[error]
	together(2, func(i int) {
		if i == 0 {
			defer over.Store(true)
			meanwhile()
			return
		}
		for sent := 0; !over.Load() || time.Since(began) < time.Second; sent++ {
			time.Sleep(time.Duration(float64(sent)/perSecond*float64(time.Second)) - time.Since(began))
			r := sessionLog{}.row(sent)
			undelivered.Add(1)
			go func() {
				r.Line = int64(time.Since(began))
				if err := attempt(func() { f.append(0, []row{r}) }); err != nil {
					failure.Store(&err)
					undelivered.Done()
				}
			}()
		}
	})
	undelivered.Wait()
	if failure.Load() != nil {
		check(*failure.Load())
	}
	slices.Sort(latencies)
	return latencies[len(latencies)*99/100]
}

// latency offers both sides half the load that JetStream, the slower, can take. Meanwhile Leat seals a full
// tail, and merges it with all that came before. JetStream's turn lasts as long as Leat's, so that it is as
// likely to meet a slow spell of the disk.
func latency(b *bench) {
	ours, theirs := b.leat(b.open(), 1), b.jetStream(jetStreamOptions{})
	saturating := workload{manyWriters, 1, 1}.on(theirs)
	perSecond := spreadOf([]float64{saturating.turn(), saturating.turn(), saturating.turn()}).Median / 2
	b.note("%.0f commits a second", perSecond)
	var lasted time.Duration
	b.compare(unit{"ms at p99", true}, 7, side{"leat", func() float64 {
		sessionLog{rows: b.rows / 25}.each(func(rows []row) { ours.append(0, rows) })
		return b.p99(ours, perSecond, func() {
			began := time.Now()
			check(ours.db.Seal(b.ctx))
			lasted = time.Since(began)
		})
	}}, side{"jetstream", func() float64 { return b.p99(theirs, perSecond, func() { time.Sleep(lasted) }) }})
}
