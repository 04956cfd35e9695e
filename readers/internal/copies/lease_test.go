//go:build cgo

package copies_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/copies"
	"github.com/leatdb/leat/readers/internal/duck"
)

func must[T any](value T, err error) T { return journaltest.Must(value, err) }

// countingConn counts the transactions that load rows, and can fail the statements that change them.
type countingConn struct {
	*duck.Conn
	loads     int
	changeErr error
}

func (c *countingConn) Load(
	ctx context.Context, table string, schema *messages.Schema, batches iter.Seq2[*messages.Batch, error],
) error {
	c.loads++
	return c.Conn.Load(ctx, table, schema, batches)
}

func (c *countingConn) Change(ctx context.Context, script string) (uint64, error) {
	if c.changeErr != nil {
		return 0, c.changeErr
	}
	return c.Conn.Change(ctx, script)
}

// fixture is a journal with the stream "logs", and a cache of copies in a DuckDB of its own.
type fixture struct {
	*journaltest.Store
	t     *testing.T
	conn  *countingConn
	cache *copies.Cache
}

func newFixture(t *testing.T, budget int64) *fixture {
	db := must(duck.Open(duck.Config{Memory: 256 << 20}))
	t.Cleanup(db.Close)
	f := &fixture{Store: journaltest.New(t), t: t, conn: &countingConn{Conn: must(db.Connect())}}
	t.Cleanup(f.conn.Release)
	exec := func(script string) error { return f.conn.Exec(t.Context(), script) }
	f.cache = copies.NewCache(budget, exec, slog.New(slog.DiscardHandler))
	t.Cleanup(f.cache.Close)
	return f
}

func (f *fixture) lease() *copies.Lease { return new(f.cache.Lease(f.conn)) }

// appendLines adds lines with some numbers to a stream, in one commit.
func (f *fixture) appendLines(stream string, numbers ...int32) {
	var lines []journaltest.Line
	for _, n := range numbers {
		lines = append(lines, journaltest.Line{Session: "s", Number: n})
	}
	f.Do(f.Commit(stream, 0, lines...))
}

func (f *fixture) span(lease *copies.Lease, stream string, from, through uint64) copies.Rows {
	return must(lease.Span(f.t.Context(), f.Relation(stream), timeline.Span{From: from, Through: through}, false))
}

// expect checks the first column of a query's rows, as in "1 2 3".
func (f *fixture) expect(query, want string) {
	f.t.Helper()
	rows := must(f.conn.Query(f.t.Context(), query, nil))
	defer rows.Close()
	var got []string
	for page := must(rows.Next()); page != nil; page = must(rows.Next()) {
		for i := range page.Len() {
			got = append(got, fmt.Sprint(page.Values(i)[0]))
		}
	}
	if strings.Join(got, " ") != want {
		f.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

func (f *fixture) expectColumn(rows copies.Rows, column, want string) {
	f.t.Helper()
	f.expect(rows.SQL([]messages.Column{{Name: column}}), want)
}

func (f *fixture) expectCopies(want int) {
	f.t.Helper()
	f.expect("SELECT count(*) FROM duckdb_tables()", fmt.Sprint(want))
}

func TestQueriesAtDifferentMomentsShareACopyOfAStream(t *testing.T) {
	f := newFixture(t, 1<<20)
	lease := f.lease()
	f.appendLines("logs", 10, 20)
	early := f.span(lease, "logs", 1, 2)
	f.appendLines("logs", 30)
	late := f.span(lease, "logs", 1, 3)
	middle := f.span(lease, "logs", 2, 2)

	f.expectColumn(early, "number", "10 20")
	f.expectColumn(late, "number", "10 20 30")
	f.expectColumn(middle, messages.SeqColumn, "2")
	f.expectCopies(1)
	if f.conn.loads != 2 {
		t.Errorf("two commits took %d loads", f.conn.loads)
	}
}

func TestACommitLargerThanAStepIsLoadedInSeveral(t *testing.T) {
	f := newFixture(t, 4) // any row fills a step
	f.appendLines("logs", 1, 2, 3)
	f.expectColumn(f.span(f.lease(), "logs", 1, 3), "number", "1 2 3")
	if f.conn.loads != 3 {
		t.Errorf("three rows took %d loads", f.conn.loads)
	}
}

func TestEachLookupSeesOnlyTheRowsThatItFound(t *testing.T) {
	f := newFixture(t, 1<<20)
	lease, logs := f.lease(), f.Relation("logs")
	found := func(lines ...journaltest.Line) copies.Rows {
		return must(lease.Found(t.Context(), logs, journaltest.Encode(logs.Version(), lines...)))
	}
	first := found(journaltest.Line{Number: 1}, journaltest.Line{Number: 2})
	second := found(journaltest.Line{Number: 3})
	f.expectColumn(first, "number", "1 2")
	f.expectColumn(second, "number", "3")
	f.expectCopies(1)
}

type account struct {
	ID      int64 `leat:"id,primary"`
	Balance int64 `leat:"balance"`
}

// change commits an action on the table "accounts", and returns the table as it then is.
func change[Row any](f *fixture, action messages.Action, rows ...Row) *journal.Relation {
	r := f.Relation("accounts")
	editor := table.NewEditor(r.Entry, must(r.Table().Current()))
	if err := editor.Apply(journaltest.Encode(r.Version().Input(action), rows...), action, false); err != nil {
		f.t.Fatal(err)
	}
	f.Do(&op.Append{Generation: r.Generation(), First: r.Head() + 1, Rows: op.BatchRows(r.Version(), editor.Take())})
	return f.Relation("accounts")
}

func TestQueriesAtDifferentMomentsShareACopyOfCurrentRows(t *testing.T) {
	f := newFixture(t, 1<<20)
	journaltest.Create[account](f.Store, "accounts")
	lease := f.lease()
	current := func(r *journal.Relation) copies.Rows { return must(lease.Current(t.Context(), r, r.Head())) }

	inserted := current(change(f, messages.UpsertRows, account{1, 10}, account{2, 20}))
	afterUpdate := change(f, messages.UpsertRows, account{1, 11})
	deleted := current(change(f, messages.DeleteRows, struct{ ID int64 }{2}))
	updated := current(afterUpdate)

	f.expectColumn(inserted, "balance", "10 20")
	f.expectColumn(updated, "balance", "20 11")
	f.expectColumn(deleted, "balance", "11")
	f.expectCopies(1)
}

func TestACopyThatFailsToFollowAChangeIsReplaced(t *testing.T) {
	f := newFixture(t, 1<<20)
	journaltest.Create[account](f.Store, "accounts")
	lease := f.lease()
	before := must(lease.Current(t.Context(), change(f, messages.UpsertRows, account{1, 10}), 1))
	updated := change(f, messages.UpsertRows, account{1, 11})

	f.conn.changeErr = errors.New("out of memory")
	if _, err := lease.Current(t.Context(), updated, 2); !errors.Is(err, f.conn.changeErr) {
		t.Errorf("got %v, want DuckDB's error", err)
	}
	f.conn.changeErr = nil
	f.expectColumn(must(lease.Current(t.Context(), updated, 2)), "balance", "11")
	f.expectColumn(before, "balance", "10")
	f.expectCopies(2)
}

func TestPastItsBudgetTheCacheKeepsWhatIsHeldAndWhatWasUsedLast(t *testing.T) {
	f := newFixture(t, 4)
	leases := map[string]*copies.Lease{}
	rows := map[string]copies.Rows{}
	for i, stream := range []string{"held", "earlier", "later"} {
		journaltest.Create[journaltest.Line](f.Store, stream)
		f.appendLines(stream, int32(i))
		leases[stream] = f.lease()
		rows[stream] = f.span(leases[stream], stream, 1, 1)
	}
	leases["earlier"].Release()
	f.expectCopies(3)
	leases["later"].Release()
	f.expectCopies(2)
	f.expectColumn(rows["held"], "number", "0")
	f.expectColumn(f.span(f.lease(), "later", 1, 1), "number", "2")
	f.expectCopies(2)
}

func TestACopyIsEvictedOnceItsRowsAreSealedAndNoQueryHoldsIt(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.appendLines("logs", 1)
	unsealed := f.State()
	lease := f.lease()
	f.span(lease, "logs", 1, 1)
	f.Seal("logs")
	f.cache.EvictOutdated(f.State())
	f.expectCopies(1)

	lease.Release()
	f.cache.EvictOutdated(unsealed)
	f.expectCopies(1)
	f.cache.EvictOutdated(f.State())
	f.expectCopies(0)
}
