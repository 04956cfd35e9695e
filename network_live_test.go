//go:build cgo

package leat_test

import (
	"fmt"
	"iter"
	"testing"

	"github.com/leatdb/leat"
)

func TestALiveQueryKeepsItsColumnsAcrossAReconnection(t *testing.T) {
	withClient(t, func(r *rig) {
		need(r.db.Exec(r.ctx, "CREATE STREAM pay (cents INT)"))(r)
		next, stop := iter.Pull2(r.db.Live(r.ctx, "SELECT *, cents // 100 AS euros FROM pay WHERE euros >= 10"))
		defer stop()
		step := func() (marker string, rows []string) {
			step, err, _ := next()
			r.ok(err)
			for i := range step.Rows.Len() {
				rows = append(rows, fmt.Sprint(step.Rows.Values(i)))
			}
			return string(step.Marker), rows
		}
		for marker := ""; marker != string(leat.CaughtUp); {
			marker, _ = step()
		}
		r.site.set(true, true)
		need(r.local.Exec(r.ctx, "ALTER STREAM pay ADD euros INT; INSERT INTO pay VALUES (2000, 0), (100, 99)"))(r)
		r.restart()
		marker, rows := step()
		same(r, "the marker of the next step", marker, "")
		same(r, "its rows", rows, []string{"[2000 20]"})
	})
}
