package main

import (
	"sync/atomic"
	"time"
)

const (
	manyWriters   = 64
	sustainedTurn = 3 * time.Second
)

// workload is some writers that each wait for a commit before they make the next.
type workload struct{ writers, streams, rows int }

func (w workload) on(l log) side { return w.lasting(l, 2*shortestTurn) }

func (w workload) lasting(l log, turn time.Duration) side {
	if l == nil {
		return side{}
	}
	commits := ready(w.rows)
	var next atomic.Int64
	return side{l.name(), func() float64 {
		before, began := next.Load(), time.Now()
		together(w.writers, func(writer int) {
			for time.Since(began) < turn {
				l.append(writer%w.streams, commits[int(next.Add(1))%len(commits)])
			}
		})
		return float64(int(next.Load()-before)*w.rows) / time.Since(began).Seconds()
	}}
}

func (b *bench) write(w workload, logs ...log) {
	var sides []side
	for _, l := range logs {
		sides = append(sides, w.on(l))
	}
	b.compare(rowsPerSecond, 7, sides...)
}

func (b *bench) jetStreams(streams int) []log {
	return []log{
		b.jetStream(jetStreamOptions{streams: streams}),
		b.jetStream(jetStreamOptions{streams: streams, unsynced: true}),
	}
}

func appendOne(b *bench) {
	logs := []log{b.leat(b.open(), 1), b.bolt(), b.sqlite(), b.redis(1)}
	b.write(workload{1, 1, 1}, append(logs, b.jetStreams(1)...)...)
}

func appendMany(b *bench) {
	logs := []log{b.leat(b.open(), 1), b.bolt(), b.sqlite(), b.redis(1)}
	b.write(workload{manyWriters, 1, 1}, append(logs, b.jetStreams(1)...)...)
}

// appendStreams first writes a tenth of a history to Leat. Its tails are then full, so it seals
// during the turns as it would in long use.
func appendStreams(b *bench) {
	w := workload{manyWriters, manyWriters, 1}
	l := b.leat(b.open(), manyWriters)
	commits := ready(1)
	together(w.writers, func(writer int) {
		for i := writer; i < b.rows/10; i += w.writers {
			l.append(writer, commits[i%len(commits)])
		}
	})
	b.write(w, append([]log{l, b.redis(manyWriters)}, b.jetStreams(manyWriters)...)...)
}

// sustained gives Leat a turn in which its tail fills many times over, so that its rate is that with
// sealing. What is left to seal at the end is dropped, or it would be done in the next side's turn.
func sustained(l *leatLog, w workload) side {
	writing := w.lasting(l, sustainedTurn)
	return side{l.name(), func() float64 {
		defer l.renew()
		return writing.turn()
	}}
}

// labelled is a log under another name.
type labelled struct {
	log
	label string
}

func (l labelled) name() string { return l.label }

func appendBatches(b *bench) {
	w := workload{1, 1, batchRows}
	peers := []log{b.bolt(), b.sqlite(), labelled{b.sqlite().index(), "sqlite-indexed"}, b.redis(1)}
	peers = append(peers, b.jetStreams(1)...)
	sides := []side{sustained(b.leat(b.open(), 1), w)}
	for _, peer := range peers {
		sides = append(sides, w.on(peer))
	}
	b.compare(rowsPerSecond, 5, sides...)
}
