//go:build cgo

package conformance_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// migrating is a rig for the tests of schema changes, which compare rows as text.
type migrating struct{ *rig.Rig }

func eachMigrating(t *testing.T, test func(migrating)) {
	t.Helper()
	rig.EachWay(t, func(r *rig.Rig) { test(migrating{r}) })
}

func localMigrating(t *testing.T, test func(migrating)) {
	t.Helper()
	rig.Local(t, func(r *rig.Rig) { test(migrating{r}) })
}

// run runs statements that are set apart by semicolons.
func (m migrating) run(script string) {
	m.Helper()
	for statement := range strings.SplitSeq(script, ";") {
		if _, err := m.DB.Exec(m.Ctx, statement); err != nil {
			m.Fatalf("%s: %v", statement, err)
		}
	}
}

func (m migrating) refuses(statement string, code error, words ...string) {
	m.Helper()
	m.Refused(rig.ErrorOf(m.DB.Exec(m.Ctx, statement)), code, words...)
}

func rowTexts(batch *messages.Batch) (rows []string) {
	for row := range batch.Len() {
		cells := make([]string, batch.Schema().Len())
		for i := range cells {
			cells[i] = "NULL"
			if cell := batch.Cell(row, i); cell != nil {
				cells[i] = batch.Schema().Column(i).Type.Format(cell)
			}
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}

// text returns some rows in sorted order.
func (m migrating) text(rows *leat.Rows, err error) string {
	m.Helper()
	m.OK(err)
	var all []string
	for batch, err := range rows.Batches() {
		m.OK(err)
		all = append(all, rowTexts(batch)...)
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

func (m migrating) query(sql string) string {
	m.Helper()
	return m.text(m.DB.Query(m.Ctx, sql))
}

func (m migrating) gives(sql, want string) {
	m.Helper()
	rig.Same(m, sql, m.query(sql), want)
}

func (m migrating) scans(name, want string, options ...leat.ScanOption) {
	m.Helper()
	rig.Same(m, "a scan of "+name, m.text(m.DB.Scan(m.Ctx, name, options...)), want)
}

// inEveryStorage checks something now, after a seal, and after a reopening.
func (m migrating) inEveryStorage(check func()) {
	m.Helper()
	check()
	m.OK(m.DB.Seal(m.Ctx))
	check()
	m.Reopen()
	check()
}

// reconnect has a client's followers carry on over a new connection.
func (m migrating) reconnect() {
	if m.Server != nil {
		synctest.Wait()
		m.Restart()
	}
}

// folded is the rows that a subscription or a live query has come to.
type folded struct {
	mu     sync.Mutex
	rows   []string
	resets int
	cursor leat.Cursor
	err    error
}

func (m migrating) fold(follow func(context.Context) iter.Seq2[messages.Commit, error]) *folded {
	ctx, cancel := context.WithCancel(m.Ctx)
	m.Cleanup(cancel)
	f, steps := new(folded), follow(ctx)
	go steps(f.take)
	synctest.Wait()
	return f
}

func (m migrating) live(sql string, params ...any) *folded {
	return m.fold(func(ctx context.Context) iter.Seq2[messages.Commit, error] {
		return m.DB.Live(ctx, sql, params...)
	})
}

func (m migrating) subscribe(name string, options ...leat.ReadOption) *folded {
	return m.fold(func(ctx context.Context) iter.Seq2[messages.Commit, error] {
		return m.DB.Subscribe(ctx, name, options...)
	})
}

func (f *folded) take(step messages.Commit, err error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err = err; step.Cursor != "" {
		f.cursor = step.Cursor
	}
	if step.Marker == messages.Reset {
		f.rows = nil
		f.resets++
	}
	remove := func(row string) {
		if i := slices.Index(f.rows, row); i >= 0 {
			f.rows = slices.Delete(f.rows, i, i+1)
		} else {
			f.rows = append(f.rows, "removed but never given: "+row)
		}
	}
	olds := rowTexts(step.Old)
	for i, row := range rowTexts(step.Rows) {
		switch step.Op(i) {
		case messages.Delete:
			remove(row)
			continue
		case messages.Update:
			remove(olds[0])
			olds = olds[1:]
		}
		f.rows = append(f.rows, row)
	}
	return err == nil
}

// has checks the rows that a follower has once the store has nothing left to do.
func (m migrating) has(what string, f *folded, want string) {
	m.Helper()
	time.Sleep(10 * time.Second) // on the bubble's clock: past every rest and reconnection
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		m.Fatalf("%s: %v", what, f.err)
	}
	rig.Same(m, what, strings.Join(slices.Sorted(slices.Values(f.rows)), "; "), want)
}
