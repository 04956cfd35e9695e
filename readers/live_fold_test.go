//go:build cgo

package readers_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// spell returns a row as "1 x NULL".
func spell(rows *messages.Batch, i int) string {
	row, _ := render(func(yield func(*messages.Batch, error) bool) { yield(rows.Slice(i, i+1), nil) })
	return row
}

// fold is a live query's result, as its changes so far make it.
type fold struct {
	schema *messages.Schema
	key    []string
	rows   []string
	keys   map[string]bool
	rough  map[string]string // what [roughly] gives for each row
}

func (f *fold) keyOf(rows *messages.Batch, i int) string {
	var key []byte
	for _, name := range f.key {
		key = codec.AppendCell(key, rows.Cell(i, f.schema.Index(name)))
	}
	return string(key)
}

// apply fails on a change that removes a row which is not there, repeats a key, or changes nothing.
func (f *fold) apply(step messages.Commit) error {
	if step.Marker == messages.SchemaMarker {
		*f = fold{schema: step.Schema, key: step.Key, keys: map[string]bool{}, rough: map[string]string{}}
	}
	for i, updates := 0, 0; i < step.Rows.Len(); i++ {
		old, at := step.Rows, i
		if step.Op(i) == messages.Update {
			old, at = step.Old, updates
			updates++
			if slices.Equal(rows.Encoded(old, at), rows.Encoded(step.Rows, i)) {
				return fmt.Errorf("an update leaves %q as it is", spell(old, at))
			}
		}
		if step.Op(i) != messages.Insert {
			found := slices.Index(f.rows, spell(old, at))
			if found < 0 {
				return fmt.Errorf("%s of %q, which is not among %q", step.Op(i), spell(old, at), f.rows)
			}
			f.rows = slices.Delete(f.rows, found, found+1)
			delete(f.keys, f.keyOf(old, at))
		}
		if step.Op(i) != messages.Delete {
			if f.keys[f.keyOf(step.Rows, i)] {
				return fmt.Errorf("%q repeats the key %v", spell(step.Rows, i), f.key)
			}
			f.rows = append(f.rows, spell(step.Rows, i))
			f.keys[f.keyOf(step.Rows, i)] = len(f.key) > 0
			f.rough[spell(step.Rows, i)] = roughly(step.Rows, i)
		}
	}
	return nil
}

// roughly spells a row with its floats rounded to 40 bits, and with one zero. DuckDB's last
// digit of an avg depends on its plan, and it shows either zero for a group that has both.
func roughly(rows *messages.Batch, i int) string {
	values := rows.Values(i)
	for j, value := range values {
		switch x := value.(type) {
		case float32:
			values[j] = cmp.Or(x, 0)
		case float64:
			const dropped = 1<<12 - 1
			values[j] = cmp.Or(math.Float64frombits((math.Float64bits(x)+dropped/3)&^dropped), 0)
		}
	}
	return fmt.Sprintln(values...)
}

// agrees compares the fold's columns and rows with those of a plain query.
func (f *fold) agrees(ctx context.Context, db *leat.DB, sql string) error {
	result, err := db.Query(ctx, sql)
	if err != nil {
		return err
	}
	var got, want []string
	for page, err := range result.Batches() {
		if err != nil {
			return err
		}
		sameType := func(a, b messages.Column) bool { return a.Type.Equal(b.Type) }
		if !slices.EqualFunc(page.Schema().Columns(), f.schema.Columns(), sameType) {
			return fmt.Errorf("the columns are %v, and not %v", f.schema.Columns(), page.Schema().Columns())
		}
		for i := range page.Len() {
			want = append(want, roughly(page, i))
		}
	}
	for _, row := range f.rows {
		got = append(got, f.rough[row])
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("the fold is\n%q\nbut the query gives\n%q", got, want)
	}
	return nil
}

// follower reads a live query a step at a time.
type follower struct {
	fold
	t       *testing.T
	next    func() (messages.Commit, error, bool)
	order   []messages.Order
	partial bool   // the query has more of an order than that
	first   string // the changes before caught_up
}

// follow returns once a query has caught up.
func follow(t *testing.T, db *leat.DB, sql string, params ...any) *follower {
	t.Helper()
	f := start(t, db, sql, params...)
	f.first = f.until(func(step messages.Commit) bool { return step.Marker == messages.CaughtUp })
	return f
}

func start(t *testing.T, db *leat.DB, sql string, params ...any) *follower {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull2(db.Live(ctx, sql, params...))
	t.Cleanup(func() {
		cancel()
		stop()
	})
	return &follower{t: t, next: next}
}

func (f *follower) step() messages.Commit {
	f.t.Helper()
	step, err, _ := f.next()
	if err != nil {
		f.t.Fatal(err)
	}
	if err := f.apply(step); err != nil {
		f.t.Fatal(err)
	}
	if step.Marker == messages.SchemaMarker {
		f.order, f.partial = step.Order, step.PartialOrder
	}
	return step
}

// until spells the changes up to a step as "insert 1 x; update 1 y".
func (f *follower) until(last func(messages.Commit) bool) string {
	f.t.Helper()
	var changes []string
	for {
		step := f.step()
		for i := range step.Rows.Len() {
			changes = append(changes, fmt.Sprint(step.Op(i), " ", spell(step.Rows, i)))
		}
		if last(step) {
			return strings.Join(changes, "; ")
		}
	}
}

// nextCursor reads up to the next step that has a cursor, and returns that.
func (f *follower) nextCursor() (cursor leat.Cursor) {
	f.t.Helper()
	for cursor == "" {
		cursor = f.step().Cursor
	}
	return cursor
}

// ending returns the error that ends the query.
func (f *follower) ending() error {
	for {
		if _, err, _ := f.next(); err != nil {
			return err
		}
	}
}

// hears checks the changes up to the end of a commit.
func (f *follower) hears(through leat.Receipt, want string) {
	f.t.Helper()
	got := f.until(func(step messages.Commit) bool { return !step.More && !step.Time.Before(through.Time) })
	if got != want {
		f.t.Errorf("got the changes %q, want %q", got, want)
	}
}

func planOf(t *testing.T, db *leat.DB, sql string) string {
	t.Helper()
	plan, err := answer(t, db, "EXPLAIN "+sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return strings.Fields(strings.Split(plan, ":")[1])[1]
}
