// Package committest gives a test the write path, on a rig, with nothing that seals or delivers.
package committest

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
)

// Writer is a committer and streams. It stands in for their [commit.Room] and their [commit.Listener].
type Writer struct {
	*runtest.Rig
	Committer *commit.Committer
	Streams   *commit.Streams
	Paused    atomic.Bool // writes wait, until this is cleared and the committer is woken
	// OnEntry, if it is set before the first write, is told of each entry.
	OnEntry func(journal.Applied)
	drained chan struct{}
}

// New returns a writer that drains when its test ends. Each of setUp is called before any actor starts.
func New(t testing.TB, setUp ...func(*run.Env)) *Writer {
	w := &Writer{Rig: runtest.New(t), drained: make(chan struct{})}
	for _, change := range setUp {
		change(w.Env)
	}
	w.Committer = commit.NewCommitter(w.Env, commit.Storage{Log: w.Journal, Sweeper: w.Journal, Epoch: 7})
	w.Committer.Start(room{w}, listener{w})
	w.Streams = commit.NewStreams(w.Env, w.Committer, room{w})
	w.AfterIdle = func() {
		w.Committer.Drain()
		runtest.Receive(t, w.drained)
	}
	return w
}

// Room returns one that always has some, unless the writer is paused.
func (w *Writer) Room() commit.Room { return room{w} }

// Send starts an append to "logs".
func (w *Writer) Send(terms messages.Terms, lines ...journaltest.Line) *runtest.Request {
	batch := journaltest.Encode(w.Relation("logs").Version(), lines...)
	request := &messages.Append{Relation: messages.Target{Name: "logs"}, Terms: terms, Rows: batch}
	return w.Open(func(c *run.Call) error { return w.Streams.Append(context.Background(), c, request) })
}

type room struct{ *Writer }

func (r room) MustWait() bool { return r.Paused.Load() }
func (room) CheckRoom() error { return nil }

type listener struct{ *Writer }

func (listener) Published([]uint64)               {}
func (listener) Stopped()                         {}
func (l listener) Dropped(gone *journal.Relation) { l.Streams.Dropped(gone.Generation()) }

func (l listener) Committed(_ *journal.State, applied journal.Applied) {
	if l.OnEntry != nil {
		l.OnEntry(applied)
	}
}

func (l listener) Drained() {
	l.Streams.Stop()
	close(l.drained)
}
