package rig

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
)

// Event is the row of most tests.
type Event struct {
	Account string `leat:"account,key,identity"`
	N       int64  `leat:"n,identity"`
	Note    *string
}

// EventsOf returns count events of an account, numbered from first.
func EventsOf(account string, first, count int) []Event {
	events := make([]Event, count)
	for i := range events {
		events[i] = Event{Account: account, N: int64(first + i)}
	}
	return events
}

// Rig is a store with the stream "events".
type Rig struct {
	*testing.T
	Ctx     context.Context
	Dir     string
	Options []leat.Option
	Way     Way
	Server  *Server  // nil unless the way is Dialed or Connected
	Cluster *Cluster // nil unless it is Clustered
	Local   *leat.DB // the store itself, or the node that led when the cluster was opened
	DB      *leat.DB // the store as the test reaches it: Local, a client of Server, or another node
	Events  *leat.Stream[Event]
}

// InBubble runs a test under synctest. There the clock moves only when everything is
// blocked, so a hang ends at once with the deadline of Rig.Ctx, synctest.Wait waits until the
// store has nothing left to do, and a goroutine that outlives Close fails the test.
func InBubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, test)
}

// EachWay runs a test in a bubble, on a new store, once for each way to reach one. A cluster is slower, so it is a
// way only under `make test-cluster`, and then the only one.
func EachWay(t *testing.T, test func(*Rig), options ...leat.Option) {
	t.Helper()
	if os.Getenv("LEAT_TEST_CLUSTER") != "" {
		runOver(t, []Way{Clustered}, test, options)
		return
	}
	runOver(t, []Way{Opened, Dialed, Connected}, test, options)
}

// EachClient is [EachWay] for what only a client of a server can meet.
func EachClient(t *testing.T, test func(*Rig), options ...leat.Option) {
	t.Helper()
	runOver(t, []Way{Dialed, Connected}, test, options)
}

func runOver(t *testing.T, ways []Way, test func(*Rig), options []leat.Option) {
	t.Helper()
	t.Parallel()
	for _, way := range ways {
		t.Run(string(way), func(t *testing.T) {
			InBubble(t, func(t *testing.T) { test(NewBy(t, way, t.TempDir(), options...)) })
		})
	}
}

// Local is [EachWay] for what only the process that opens a store can do or see.
func Local(t *testing.T, test func(*Rig), options ...leat.Option) {
	t.Helper()
	InBubble(t, func(t *testing.T) { test(New(t, t.TempDir(), options...)) })
}

// New opens the store in dir, or creates it, and uses it directly.
func New(t *testing.T, dir string, options ...leat.Option) *Rig {
	t.Helper()
	return NewBy(t, Opened, dir, options...)
}

// NewBy is [New] with a choice of the way to reach the store.
func NewBy(t *testing.T, way Way, dir string, options ...leat.Option) *Rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	t.Cleanup(cancel)
	r := &Rig{T: t, Ctx: ctx, Dir: dir, Options: options, Way: way}
	r.Open()
	return r
}

// Open opens the store in r.Dir, reaches it in r.Way and declares "events". The end of the test closes it.
func (r *Rig) Open() {
	r.Helper()
	if r.Way == Clustered {
		r.openCluster()
	} else {
		r.openAlone()
	}
	r.Events = Need(leat.Declare[Event](r.Ctx, r.DB, "events"))(r)
}

func (r *Rig) openAlone() {
	r.Helper()
	local := Need(leat.Open(r.Ctx, r.Dir, r.Options...))(r)
	r.Cleanup(func() { r.OK(local.Close()) })
	r.Local, r.DB = local, local
	if r.Way != Opened {
		r.Server = newServer(r, local)
		r.DB = r.Reach()
	}
}

// Reopen closes the store and opens it again, with a new server and client if it had them.
func (r *Rig) Reopen() {
	r.Helper()
	r.OK(r.Close())
	r.Open()
}

// Close closes the client, if there is one, and the store.
func (r *Rig) Close() error {
	if r.Cluster != nil {
		return errors.Join(r.DB.Close(), r.Cluster.close())
	}
	return errors.Join(r.DB.Close(), r.Local.Close())
}

// Recreate drops "events", and declares its next generation.
func (r *Rig) Recreate() {
	r.Helper()
	r.OK(r.DB.Drop(r.Ctx, "events"))
	r.Events = Need(leat.Declare[Event](r.Ctx, r.DB, "events"))(r)
}

// Write appends to "events", and ends the test if that fails.
func (r *Rig) Write(events []Event, options ...leat.WriteOption) leat.Receipt {
	r.Helper()
	return Need(r.Events.Append(r.Ctx, events, options...))(r)
}

// TryWrite returns only the error of a write.
func (r *Rig) TryWrite(events []Event, options ...leat.WriteOption) error {
	return ErrorOf(r.Events.Append(r.Ctx, events, options...))
}

// Fill writes commits of 64 KiB each to the account "a", and returns their rows.
func (r *Rig) Fill(commits int) []Event {
	r.Helper()
	note := strings.Repeat("x", 8<<10)
	events := EventsOf("a", 1, 8*commits)
	for i := range events {
		events[i].Note = &note
	}
	for i := range commits {
		r.Write(events[8*i:][:8])
	}
	return events
}

// Scan returns the rows of "events".
func (r *Rig) Scan(options ...leat.ScanOption) []Event {
	r.Helper()
	return Need(Gather(r.Events.Scan(r.Ctx, options...)))(r)
}

// Last returns the last sequence number of "events".
func (r *Rig) Last() uint64 {
	r.Helper()
	return Need(r.Events.Describe(r.Ctx))(r).Last
}
