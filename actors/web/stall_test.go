//go:build cgo

package web_test

import (
	"strings"
	"testing"
)

func TestEveryTransportTellsOfAStallAndOfItsEnd(t *testing.T) {
	r := newRig(t)
	need(r.db.Exec(r.ctx, "CREATE MATERIALIZED VIEW v AS SELECT customer::INT AS n FROM orders"))(r)
	followers := r.followers("/v1/relations/v/changes")
	followers["live query"] = r.post("/v1/sql", `{"sql":"STREAM SELECT n FROM v"}`).ok()
	for _, f := range followers {
		until(f, caughtUp)
	}

	need(r.db.Exec(r.ctx, "INSERT INTO orders VALUES (1, 'ann')"))(r)
	for name, f := range followers {
		l := f.next()
		if !strings.HasPrefix(l.text, `{"op":"stalled","reason":"the materialized view \"v\"`) || l.Cursor == "" {
			t.Errorf("%s gives %s", name, l.text)
		}
	}
	need(r.db.Exec(r.ctx, "UPDATE orders SET customer = '7'; ALTER MATERIALIZED VIEW v RESUME"))(r)
	for name, f := range followers {
		same(r, name+": the row", string(f.next().Row), `{"n":7}`)
		same(r, name+": the marker", f.next().Op, "resumed")
	}
}
