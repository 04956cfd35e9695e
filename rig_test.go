package leat_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
)

// event is the row of most tests.
type event struct {
	Account string `leat:"account,key,identity"`
	N       int64  `leat:"n,identity"`
	Note    *string
}

// eventsOf returns count events of an account, numbered from first.
func eventsOf(account string, first, count int) []event {
	events := make([]event, count)
	for i := range events {
		events[i] = event{Account: account, N: int64(first + i)}
	}
	return events
}

// rig is a store with the stream "events".
type rig struct {
	*testing.T
	ctx     context.Context
	dir     string
	options []leat.Option
	way     way
	site    *site    // unless the way is opened
	local   *leat.DB // the store itself
	db      *leat.DB
	events  *leat.Stream[event]
}

// inBubble runs a test under synctest. There the clock moves only when everything is
// blocked, so a hang ends at once with ctx's deadline, synctest.Wait waits until the
// store has nothing left to do, and a goroutine that outlives Close fails the test.
func inBubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, test)
}

// withRig runs a test in a bubble, on a new store, once for each way to reach one. So the
// tests that use it are the conformance suite.
func withRig(t *testing.T, test func(*rig), options ...leat.Option) {
	t.Helper()
	t.Parallel()
	for _, way := range ways {
		t.Run(string(way), func(t *testing.T) {
			inBubble(t, func(t *testing.T) { test(newRigBy(t, way, t.TempDir(), options...)) })
		})
	}
}

// withLocalRig is withRig for what only the process that opens a store can do or see.
func withLocalRig(t *testing.T, test func(*rig), options ...leat.Option) {
	t.Helper()
	inBubble(t, func(t *testing.T) { test(newRig(t, t.TempDir(), options...)) })
}

func newRig(t *testing.T, dir string, options ...leat.Option) *rig {
	t.Helper()
	return newRigBy(t, opened, dir, options...)
}

func newRigBy(t *testing.T, way way, dir string, options ...leat.Option) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, dir: dir, options: options, way: way}
	r.open()
	return r
}

func (r *rig) open() {
	r.Helper()
	local := need(leat.Open(r.ctx, r.dir, r.options...))(r)
	r.Cleanup(func() { r.ok(local.Close()) })
	db := local
	r.local = local
	if r.way != opened {
		r.site = newSite(r, local)
		db = r.reach()
	}
	r.db, r.events = db, need(leat.Declare[event](r.ctx, db, "events"))(r)
}

func (r *rig) reopen() {
	r.Helper()
	r.ok(r.close())
	r.open()
}

// close closes the client, if there is one, and the store.
func (r *rig) close() error { return errors.Join(r.db.Close(), r.local.Close()) }

// recreate drops "events", and declares its next generation.
func (r *rig) recreate() {
	r.Helper()
	r.ok(r.db.Drop(r.ctx, "events"))
	r.events = need(leat.Declare[event](r.ctx, r.db, "events"))(r)
}

func (r *rig) write(events []event, options ...leat.WriteOption) leat.Receipt {
	r.Helper()
	return need(r.events.Append(r.ctx, events, options...))(r)
}

// tryWrite returns only the error of a write.
func (r *rig) tryWrite(events []event, options ...leat.WriteOption) error {
	return errorOf(r.events.Append(r.ctx, events, options...))
}

// fill writes commits of 64 KiB each to the account "a", and returns their rows.
func (r *rig) fill(commits int) []event {
	r.Helper()
	note := strings.Repeat("x", 8<<10)
	events := eventsOf("a", 1, 8*commits)
	for i := range events {
		events[i].Note = &note
	}
	for i := range commits {
		r.write(events[8*i:][:8])
	}
	return events
}

func (r *rig) scan(options ...leat.ScanOption) []event {
	r.Helper()
	return need(gather(r.events.Scan(r.ctx, options...)))(r)
}

func (r *rig) last() uint64 {
	r.Helper()
	return need(r.events.Describe(r.ctx))(r).Last
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// refused checks that err has a code, and that its text has each of some words.
func (r *rig) refused(err error, code error, words ...string) leat.Error {
	r.Helper()
	if !errors.Is(err, code) {
		r.Fatalf("got the error %v, want %v", err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			r.Errorf("the error %q does not say %q", err, word)
		}
	}
	if coded, ok := errors.AsType[*leat.Error](err); ok {
		return *coded
	}
	return leat.Error{}
}

// need turns a call's error into the test's failure: need(f())(t).
func need[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

// same compares deeply, and takes any two empty slices as equal.
func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if g, w := reflect.ValueOf(&got).Elem(), reflect.ValueOf(&want).Elem(); g.Kind() == reflect.Slice && g.Len()+w.Len() == 0 {
		return
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %.600s\nwant %.600s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// gather returns what a sequence yields before its error, and the error.
func gather[T any](values iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for value, err := range values {
		if err != nil {
			return all, err
		}
		all = append(all, value)
	}
	return all, nil
}

// follower takes a subscription's steps one at a time.
type follower[T any] struct {
	t    testing.TB
	pull func() (leat.Commit[T], error, bool)
}

func newFollower[T any](t testing.TB, steps iter.Seq2[leat.Commit[T], error]) follower[T] {
	pull, stop := iter.Pull2(steps)
	t.Cleanup(stop)
	return follower[T]{t: t, pull: pull}
}

func (r *rig) follow(options ...leat.ReadOption) follower[event] {
	return newFollower(r, r.events.Subscribe(r.ctx, options...))
}

// followLive returns a subscription that is caught up, and has joined the live tail.
func (r *rig) followLive(options ...leat.ReadOption) follower[event] {
	r.Helper()
	f := r.follow(options...)
	f.replay()
	synctest.Wait()
	return f
}

func (f follower[T]) next() leat.Commit[T] {
	f.t.Helper()
	step, err, more := f.pull()
	if err != nil || !more {
		f.t.Fatalf("the subscription ended: %v", err)
	}
	return step
}

// until returns the commits up to the first step that passes a test, and with it.
func (f follower[T]) until(done func(leat.Commit[T]) bool) (commits []leat.Commit[T]) {
	f.t.Helper()
	for {
		step := f.next()
		if step.Marker == "" {
			commits = append(commits, step)
		}
		if done(step) {
			return commits
		}
	}
}

// replay returns the commits before caught_up.
func (f follower[T]) replay() []leat.Commit[T] {
	f.t.Helper()
	return f.until(func(step leat.Commit[T]) bool { return step.Marker == leat.CaughtUp })
}

// through returns the commits until the cursor has reached a sequence number.
func (f follower[T]) through(seq uint64) []leat.Commit[T] {
	f.t.Helper()
	return f.until(func(step leat.Commit[T]) bool { return step.Last >= seq })
}

// end returns the error that comes next, after which nothing may.
func (f follower[T]) end() error {
	f.t.Helper()
	step, err, _ := f.pull()
	if err == nil {
		f.t.Fatalf("got %+v, want an error", step)
	}
	if _, _, more := f.pull(); more {
		f.t.Errorf("the subscription went on after %v", err)
	}
	return err
}

func rowsIn[T any](commits []leat.Commit[T]) (rows []T) {
	for _, commit := range commits {
		for _, change := range commit.Changes {
			rows = append(rows, change.Row)
		}
	}
	return rows
}
