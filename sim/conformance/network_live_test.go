//go:build cgo

package conformance_test

import (
	"fmt"
	"iter"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestALiveQueryKeepsItsColumnsAcrossAReconnection(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		rig.Need(r.DB.Exec(r.Ctx, "CREATE STREAM pay (cents INT)"))(r)
		next, stop := iter.Pull2(r.DB.Live(r.Ctx, "SELECT *, cents // 100 AS euros FROM pay WHERE euros >= 10"))
		defer stop()
		step := func() (marker string, rows []string) {
			step, err, _ := next()
			r.OK(err)
			for i := range step.Rows.Len() {
				rows = append(rows, fmt.Sprint(step.Rows.Values(i)))
			}
			return string(step.Marker), rows
		}
		for marker := ""; marker != string(leat.CaughtUp); {
			marker, _ = step()
		}
		r.Server.Lose(rig.Everything)
		rig.Need(r.Local.Exec(r.Ctx, "ALTER STREAM pay ADD euros INT; INSERT INTO pay VALUES (2000, 0), (100, 99)"))(r)
		r.Restart()
		marker, rows := step()
		rig.Same(r, "the marker of the next step", marker, "")
		rig.Same(r, "its rows", rows, []string{"[2000 20]"})
	})
}
