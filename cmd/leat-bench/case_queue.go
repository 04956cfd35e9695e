package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/leatdb/leat"
)

// queue has many workers drain a backlog. Each takes one row, acknowledges it, and waits for that before the next.
func queue(b *bench) {
	// Interleaved rows keep all the workers busy, though Leat gives out one key's rows one at a time.
	count := min(max(b.rows/500/batchRows, 1), 20) * batchRows
	rows := sessionLog{rows: 100 * batchRows, interleaved: true}.slice(0, count)
	sides := []side{
		b.leatQueue(rows),
		b.jetStream(jetStreamOptions{}).queue(rows),
	}
	if r, ok := b.redis(1).(*redisLog); ok {
		sides = append(sides, r.queue(rows))
	}
	b.compare(unit{name: "changes/s"}, 7, sides...)
}

// draining is a side whose turn stores a backlog, which is not timed, and then works it off.
func draining(name string, count int, fill, drain func()) side {
	return side{name, func() float64 {
		fill()
		began := time.Now()
		drain()
		return float64(count) / time.Since(began).Seconds()
	}}
}

// sharing has many workers do some number of jobs between them.
func sharing(count int, do func(worker int)) func() {
	return func() {
		var taken atomic.Int64
		together(manyWriters, func(worker int) {
			for taken.Add(1) <= int64(count) {
				do(worker)
			}
		})
	}
}

func (b *bench) leatQueue(rows []row) side {
	db := b.open()
	l := b.leat(db, 1)
	check(db.DeclareSubscription(b.ctx, "workers", "rows", leat.SubscriptionOptions{Shared: true}))
	return draining(l.name(), len(rows), func() { l.append(0, rows) }, func() {
		ctx, cancel := context.WithCancel(b.ctx)
		defer cancel()
		var handled atomic.Int64
		err := leat.Work(ctx, db, "workers", manyWriters, func(context.Context, *leat.Job[row]) error {
			if handled.Add(1) == int64(len(rows)) {
				cancel()
			}
			return nil
		})
		if !errors.Is(err, context.Canceled) {
			check(err)
		}
		expect("what is pending", int(must(db.Describe(b.ctx, "workers")).Derived.Work.Pending), 0)
	})
}

// queue uses one durable pull consumer, and the acknowledgement that the server confirms. The server stores a
// consumer's state in the background, so unlike the other sides it confirms before it has synced.
func (j *jetStream) queue(rows []row) side {
	ctx := j.b.ctx
	consumer := must(j.first.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: "workers", AckPolicy: jetstream.AckExplicitPolicy,
	}))
	fill := func() {
		for from := 0; from < len(rows); from += batchRows {
			j.append(0, rows[from:from+batchRows])
		}
	}
	return draining(j.name(), len(rows), fill, sharing(len(rows), func(int) {
		m := must(consumer.Next())
		decodeRow(m.Data())
		check(m.DoubleAck(ctx))
	}))
}

// queue uses a consumer group. A worker sends its acknowledgement and its next read together, so they share a sync.
func (r *redisLog) queue(rows []row) side {
	ctx, key := context.Background(), r.keys[0]
	check(r.client.XGroupCreateMkStream(ctx, key, "workers", "$").Err())
	var held [manyWriters]string
	take := sharing(len(rows), func(worker int) {
		pipe := r.client.Pipeline()
		if held[worker] != "" {
			pipe.XAck(ctx, key, "workers", held[worker])
		}
		read := pipe.XReadGroup(ctx, &redis.XReadGroupArgs{
			Group: "workers", Consumer: fmt.Sprint(worker), Streams: []string{key, ">"}, Count: 1, Block: -1,
		})
		must(pipe.Exec(ctx))
		m := read.Val()[0].Messages[0]
		decodeRow([]byte(m.Values["r"].(string)))
		held[worker] = m.ID
	})
	return draining(r.name(), len(rows), func() { r.append(0, rows) }, func() {
		take()
		last := slices.DeleteFunc(held[:], func(id string) bool { return id == "" })
		check(r.client.XAck(ctx, key, "workers", last...).Err())
		clear(held[:])
		expect("what is pending", int(must(r.client.XPending(ctx, key, "workers").Result()).Count), 0)
	})
}
