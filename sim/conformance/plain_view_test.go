//go:build cgo

package conformance_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestViewsAreMadeAndReplacedEachWay(t *testing.T) {
	type number struct {
		N int64 `leat:"n"`
	}
	rig.EachWay(t, func(r *rig.Rig) {
		rig.Need(r.DB.Exec(r.Ctx, `CREATE STREAM e (x BIGINT); INSERT INTO e VALUES (1);
			CREATE VIEW v AS SELECT x FROM e; CREATE OR REPLACE VIEW v (n) AS SELECT x + 1 FROM e;
			CREATE MATERIALIZED VIEW m AS FROM v;
			CREATE OR REPLACE MATERIALIZED VIEW m AS SELECT n * 10 AS n FROM v`))(r)
		rig.Same(r, "the rows", rig.Need(leat.Select[number](r.Ctx, r.DB, "FROM m"))(r), []number{{20}})

		v := rig.Need(r.DB.Describe(r.Ctx, "v"))(r)
		rig.Same(r, "the view",
			[]any{v.Kind, v.Columns[0].Name, v.Derived.SQL, v.Derived.Sources, v.Dependents[0].Name},
			[]any{messages.PlainView, "n", "SELECT x + 1 FROM e", []string{"e"}, "m"})
		listed := rig.Need(r.DB.Relations(r.Ctx))(r)
		rig.Same(r, "the last relation", listed[len(listed)-1].Name, "v")

		for _, err := range r.DB.Subscribe(r.Ctx, "v") {
			if !errors.Is(err, messages.ErrInvalid) || !strings.Contains(err.Error(), "STREAM SELECT") {
				r.Errorf("a subscription to the view got %v", err)
			}
			break
		}
	})
}
