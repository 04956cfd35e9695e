//go:build cgo

package conformance_test

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// idsOf returns the one column of a query's rows.
func idsOf(r *rig.Rig, query string, params ...any) []int64 {
	r.Helper()
	var ids []int64
	for _, row := range rig.Need(leat.Select[struct{ ID int64 }](r.Ctx, r.DB, query, params...))(r) {
		ids = append(ids, row.ID)
	}
	return ids
}

func TestANilSliceIsTheEmptyListAndAnyOtherNullIsNoList(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rig.Need(r.DB.Exec(r.Ctx, "CREATE TABLE t (id BIGINT PRIMARY KEY, tags TEXT[])"))(r)
		rig.Need(r.DB.Exec(r.Ctx, "INSERT INTO t VALUES (1, ?), (2, ?)", []string(nil), []string{}))(r)
		rig.Same(r, "rows with NULL for a list", idsOf(r, "SELECT id FROM t WHERE tags IS NULL"), []int64{1})

		for _, where := range []string{"id NOT IN ?", "id NOT IN ?::BIGINT[]", "id <> ALL(?)"} {
			for _, null := range []any{nil, (*[]int64)(nil), sql.NullInt64{}, []byte(nil), map[string]int(nil)} {
				_, err := r.DB.Exec(r.Ctx, "DELETE FROM t WHERE "+where, null)
				if !errors.Is(err, leat.ErrInvalid) {
					r.Fatalf("%s with %#v: got %v, want invalid", where, null, err)
				}
			}
			for _, empty := range []any{[]int64(nil), []any(nil), new([]int64), []int64{}} {
				rig.Same(r, where, idsOf(r, "SELECT id FROM t WHERE "+where+" ORDER BY id", empty), []int64{1, 2})
			}
		}
	})
}

func TestAParameterKeepsItsName(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		ids := idsOf(r, "SELECT id FROM range(4) r(id) WHERE id > $least AND id NOT IN $others ORDER BY id",
			sql.Named("others", []int64(nil)), sql.Named("least", 1))
		rig.Same(r, "ids", ids, []int64{2, 3})
	})
}
