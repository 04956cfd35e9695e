package main

import (
	"math"
	"sync/atomic"
	"time"
)

// replicated is a log of one stream on three nodes, whose client is connected to the leader.
type replicated interface {
	log
	// appendOnce is append for a row that must be stored exactly once, even if the leader dies. Each has a new number.
	appendOnce(number int, rows []row)
	// leader waits until there is one, and returns its index.
	leader() int
	kill(node int)
	// stored gives every row of the stream.
	stored(take func(*row))
}

// tally is the count and a checksum of some rows, in any order.
type tally struct{ rows, sum atomic.Uint64 }

func (t *tally) add(rows ...row) {
	var sum uint64
	for i := range rows {
		sum += math.Float64bits(rows[i].Value)
	}
	t.rows.Add(uint64(len(rows)))
	t.sum.Add(sum)
}

// audited is a cluster that remembers what it was sent.
type audited struct {
	replicated
	firstLeader int
	sent        *tally
}

func audit(r replicated) *audited { return &audited{r, r.leader(), new(tally)} }

func (a *audited) append(stream int, rows []row) {
	a.replicated.append(stream, rows)
	a.sent.add(rows...)
}

func (a *audited) verify() {
	var found tally
	a.stored(func(r *row) { found.add(*r) })
	expect(a.name()+"'s rows", int(found.rows.Load()), int(a.sent.rows.Load()))
	expect(a.name()+"'s checksum", int(found.sum.Load()), int(a.sent.sum.Load()))
}

func (b *bench) finish(clusters ...*audited) {
	for _, a := range clusters {
		a.verify()
		if a.leader() != a.firstLeader {
			b.note("%s changed its leader, so some of its turns went through a follower", a.name())
		}
		if b.profile != "" {
			b.note("%s's leader was node %d", a.name(), a.firstLeader+1)
		}
	}
}

func clusterAppend(w workload) func(*bench) {
	return func(b *bench) {
		ours, theirs := audit(b.leatCluster()), audit(b.jetStreamCluster())
		b.write(w, ours, theirs)
		b.finish(ours, theirs)
	}
}

func clusterAppendBatches(b *bench) {
	w, store := workload{1, 1, batchRows}, b.leatCluster()
	ours, theirs := audit(store), audit(b.jetStreamCluster())
	writing := w.lasting(ours, sustainedTurn)
	// This is sustained, with the rows checked before they are dropped.
	checked := side{ours.name(), func() float64 {
		figure := writing.turn()
		ours.verify()
		ours.sent = new(tally)
		store.renew()
		return figure
	}}
	b.compare(rowsPerSecond, 5, checked, w.on(theirs))
	b.finish(ours, theirs)
}

// failover starts a new cluster for each turn, so that no turn has a node that is still catching up.
func failover(b *bench) {
	pauseOf := func(name string, start func(*bench) replicated) side {
		return side{name, func() float64 {
			own := &bench{ctx: b.ctx, options: b.options}
			defer own.release()
			return longestPause(audit(start(own))).Seconds() * 1000
		}}
	}
	b.compare(milliseconds, 7,
		pauseOf("leat", func(b *bench) replicated { return b.leatCluster() }),
		pauseOf("jetstream", func(b *bench) replicated { return b.jetStreamCluster() }))
}

// longestPause kills the leader under one writer, and returns the longest time between two acknowledgements.
func longestPause(a *audited) (longest time.Duration) {
	const steady = time.Second // of writing before the kill, and again once writes have resumed
	commits := ready(1)
	var killed atomic.Bool
	together(2, func(job int) {
		if job == 0 {
			time.Sleep(steady)
			defer killed.Store(true)
			a.kill(a.leader())
			return
		}
		var resumed time.Time
		for n, last := 0, time.Now(); resumed.IsZero() || time.Since(resumed) < steady; n++ {
			afterKill, rows := killed.Load(), commits[n%len(commits)]
			a.appendOnce(n, rows)
			a.sent.add(rows...)
			now := time.Now()
			longest, last = max(longest, now.Sub(last)), now
			if afterKill && resumed.IsZero() {
				resumed = now
			}
		}
	})
	a.verify()
	return longest
}
