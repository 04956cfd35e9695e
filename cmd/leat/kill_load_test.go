//go:build cgo && unix

package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leatdb/leat"
)

// Each writer numbers its rows from 1, so every reader can tell a gap or a repeat at once.
type event struct {
	Writer string `leat:"writer,key"`
	N      int64  `leat:"n"`
	Filler string `leat:"filler"`
}

type counter struct {
	ID int64 `leat:"id,primary"`
	N  int64 `leat:"n"`
}

const (
	keyedWriter = "append-1"
	// lastRow is the filler of the rows that tell subscribers that the writers have stopped.
	lastRow = "last"
)

// tally is each writer's last number.
type tally map[string]int64

func (c tally) add(e event) error {
	c[e.Writer]++
	if e.N != c[e.Writer] {
		return fmt.Errorf("row %d of %s came in place of row %d", e.N, e.Writer, c[e.Writer])
	}
	return nil
}

// load is writers that name no producer, and subscribers that keep no cursor, on one connection.
type load struct {
	t        *testing.T
	ctx      context.Context
	db       *leat.DB
	events   *leat.Stream[event]
	counters *leat.Table[counter]

	writers, subscribers errgroup.Group
	fail                 context.CancelCauseFunc
	stopping             atomic.Bool
	progress             map[string]chan struct{}
	written              map[string]*int64
	seen                 map[string]tally
	refusedIngests       int
}

func startLoad(t *testing.T, db *leat.DB) *load {
	l := &load{
		t:        t,
		db:       db,
		progress: map[string]chan struct{}{},
		written:  map[string]*int64{},
		seen:     map[string]tally{},
	}
	l.ctx, l.fail = context.WithCancelCause(t.Context())
	var err error
	l.events, err = leat.Declare[event](l.ctx, db, "events")
	l.check(err)
	l.counters, err = leat.DeclareTable[counter](l.ctx, db, "counters")
	l.check(err)
	_, err = l.counters.Insert(l.ctx, []counter{{ID: 1}})
	l.check(err)

	for i := range 3 {
		l.write(fmt.Sprint("append-", i), l.appendSome)
	}
	l.write("ingest", l.ingestMany)
	l.write("insert", func(name string, last int64) (int64, error) {
		const insert = "INSERT INTO events SELECT ?, ? + range, '' FROM range(1, 3) ORDER BY range"
		_, err := db.Exec(l.ctx, insert, name, last)
		return 2, err
	})
	l.write("update", func(string, int64) (int64, error) {
		_, err := db.Exec(l.ctx, "UPDATE counters SET n = n + 1 WHERE id = 1")
		return 1, err
	})

	l.follow("plain", l.events.Subscribe(l.ctx, leat.FromStart()), nil)
	l.follow("keyed", l.events.Subscribe(l.ctx, leat.FromStart(), leat.Key(keyedWriter)), nil)
	named := l.events.Subscribe(l.ctx, leat.FromStart(), leat.Named("named"))
	l.follow("named", named, func(step leat.Commit[event]) error {
		if step.Cursor == "" || rand.IntN(50) > 0 { // so most faults find some commits not acknowledged
			return nil
		}
		return db.AckThrough(l.ctx, "named", step.Cursor)
	})
	l.follow("live", leat.Watch[event](l.ctx, db, "STREAM SELECT * FROM events WHERE writer = ?", keyedWriter), nil)
	l.followCounter()
	return l
}

func (l *load) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// run starts a writer or a subscriber, which calls advanced after each step.
func (l *load) run(group *errgroup.Group, name string, work func(advanced func()) error) {
	progress := make(chan struct{}, 1)
	l.progress[name] = progress
	group.Go(func() error {
		err := work(func() {
			select {
			case progress <- struct{}{}:
			default:
			}
		})
		if err != nil {
			l.fail(fmt.Errorf("%s: %w", name, err))
		}
		return context.Cause(l.ctx)
	})
}

// write repeats a write, which returns how many numbers it used.
func (l *load) write(name string, once func(name string, last int64) (int64, error)) {
	last := new(int64)
	l.written[name] = last
	l.run(&l.writers, name, func(advanced func()) error {
		for !l.stopping.Load() {
			n, err := once(name, *last)
			if err != nil {
				return err
			}
			*last += n
			if n > 0 {
				advanced()
			}
		}
		return nil
	})
}

func (l *load) appendSome(name string, last int64) (int64, error) {
	rows := make([]event, 1+rand.IntN(3))
	for i := range rows {
		rows[i] = event{Writer: name, N: last + int64(i) + 1}
	}
	_, err := l.events.Append(l.ctx, rows)
	return int64(len(rows)), err
}

func (l *load) ingestMany(name string, last int64) (int64, error) {
	const rows = 1500 // several frames
	filler := strings.Repeat("x", 400)
	_, err := l.events.Ingest(l.ctx, func(yield func(event, error) bool) {
		for n := int64(1); n <= rows; n++ {
			if !yield(event{name, last + n, filler}, nil) {
				return
			}
		}
	})
	// An ingest cannot be sent again, so it may be refused. It must then have stored nothing,
	// or the next one, which has the same numbers, will show as a repeat.
	if errors.Is(err, leat.ErrUnavailable) {
		l.refusedIngests++
		return 0, nil
	}
	return rows, err
}

func (l *load) follow(name string, steps iter.Seq2[leat.Commit[event], error], handled func(leat.Commit[event]) error) {
	seen := tally{}
	l.seen[name] = seen
	l.run(&l.subscribers, name, func(advanced func()) error {
		for step, err := range steps {
			if err != nil {
				return err
			}
			for _, change := range step.Changes {
				if change.Row.Filler == lastRow {
					return nil
				} else if err := seen.add(change.Row); err != nil {
					return err
				}
				advanced()
			}
			if handled != nil {
				if err := handled(step); err != nil {
					return err
				}
			}
		}
		return errors.New("it ended")
	})
}

func (l *load) followCounter() {
	seen := tally{}
	l.seen["table"] = seen
	l.run(&l.subscribers, "table", func(advanced func()) error {
		for step, err := range l.counters.Subscribe(l.ctx, leat.FromSeq(2)) {
			if err != nil {
				return err
			}
			for _, change := range step.Changes {
				if change.Op == leat.Delete {
					return nil
				} else if err := seen.add(event{Writer: "update", N: change.Row.N}); err != nil {
					return err
				}
				advanced()
			}
		}
		return errors.New("it ended")
	})
}

func (l *load) await(happened <-chan struct{}, what string) {
	select {
	case <-happened:
	case <-l.ctx.Done():
		l.t.Fatal(context.Cause(l.ctx))
	case <-time.After(hangLimit):
		l.t.Fatalf("there is no sign of %s", what)
	}
}

// awaitProgress returns once each writer and subscriber has taken a step that began after the call.
func (l *load) awaitProgress() {
	for range 3 { // the first may be from before, and the second may have been under way
		for name, progress := range l.progress {
			l.await(progress, name)
		}
	}
}

// finish stops the writers, and checks that what was acknowledged is just what is stored and what was delivered.
func (l *load) finish() string {
	defer time.AfterFunc(hangLimit, func() { l.fail(errors.New("the load does not finish")) }).Stop()
	l.stopping.Store(true)
	l.check(l.writers.Wait())
	written, stored := tally{}, tally{}
	for name, last := range l.written {
		written[name] = *last
	}
	for row, err := range l.events.Scan(l.ctx) {
		l.check(err)
		l.check(stored.add(row))
	}
	row, _, err := l.counters.Get(l.ctx, 1)
	l.check(err)
	stored["update"] = row.N
	if !maps.Equal(stored, written) {
		l.t.Errorf("the store has %v, and the writers were told of %v", stored, written)
	}

	_, err = l.events.Append(l.ctx, []event{{Writer: keyedWriter, Filler: lastRow}})
	l.check(err)
	_, err = l.counters.Delete(l.ctx, []any{1})
	l.check(err)
	l.check(l.subscribers.Wait())
	all, keyed := maps.Clone(written), tally{keyedWriter: written[keyedWriter]}
	delete(all, "update")
	wanted := map[string]tally{
		"plain": all,
		"named": all,
		"keyed": keyed,
		"live":  keyed,
		"table": {"update": written["update"]},
	}
	for name, want := range wanted {
		if !maps.Equal(l.seen[name], want) {
			l.t.Errorf("the %s subscriber got %v, want %v", name, l.seen[name], want)
		}
	}
	return fmt.Sprintf("rows by writer %v; %d ingests refused", written, l.refusedIngests)
}
