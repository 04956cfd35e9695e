package clustertest_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/clustertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func create(t *testing.T, db *leat.DB) {
	columns := []messages.Column{{Name: "n", Type: must(messages.ParseType("BIGINT"))}}
	must(db.Create(t.Context(), leat.Definition{Name: "events", Columns: columns}))
}

func tryAdd(t *testing.T, db *leat.DB, n int) error {
	_, err := db.Append(t.Context(), "events", messages.JSON(fmt.Appendf(nil, `{"n": %d}`, n)))
	return err
}

func add(t *testing.T, db *leat.DB, rows int) {
	t.Helper()
	for n := range rows {
		if err := tryAdd(t, db, n); err != nil {
			t.Fatal(err)
		}
	}
}

func expectRows(t *testing.T, db *leat.DB, want int) {
	t.Helper()
	got, rows := 0, must(db.Scan(t.Context(), "events"))
	defer rows.Close()
	for rows.Next() {
		got++
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	if got != want {
		t.Fatalf("there are %d rows, and not %d", got, want)
	}
}

func TestAProgramCarriesOnWhenTheLeaderStops(t *testing.T) {
	t.Parallel()
	c := clustertest.Open(t, 3)
	a, b := c.Nodes[0], c.Nodes[1]
	create(t, b.DB)
	add(t, b.DB, 3)
	a.Stop()
	add(t, must(leat.Attach(b.ActorSystem(), b.PID())), 2)
	a.Start()
	for _, n := range c.Nodes {
		expectRows(t, n.DB, 5)
	}

	for _, n := range c.Nodes {
		n.Stop()
	}
	b.Start(leat.WithPatience(50 * time.Millisecond))
	if err := tryAdd(t, b.DB, 0); !errors.Is(err, leat.ErrUnavailable) {
		t.Fatalf("a write with no majority gave %v", err)
	}
	b.Stop()
	b.Start(leat.WithStaleReads())
	must(b.Status(t.Context()))
	expectRows(t, b.DB, 5)
}
