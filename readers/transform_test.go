//go:build cgo

package readers_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat"
)

func TestATransformGivesEachInputOnce(t *testing.T) {
	t.Parallel()
	const query = "SELECT _leat_seq AS seq, n * 2 AS twice FROM s WHERE n % 3 > 0"
	dir := t.TempDir()
	db := openIn(t, dir, `CREATE STREAM s (n INT); INSERT INTO s FROM range(5);
		CREATE TRANSFORM t INTO doubled AS `+query+`;
		CREATE MATERIALIZED VIEW v AS SELECT count(*) AS c FROM doubled`)
	for _, between := range []string{
		"ALTER STREAM s ADD more INT", "ALTER STREAM doubled ADD more INT; ALTER STREAM doubled DROP more",
	} {
		var writers sync.WaitGroup
		for range 3 {
			writers.Go(func() {
				for i := range 6 {
					if _, err := db.Exec(t.Context(), "INSERT INTO s (n) FROM range(?)", i); err != nil {
						t.Error(err)
					}
				}
			})
		}
		equalsQuery(t, db, "doubled", query)
		equalsQuery(t, db, "v", "SELECT count(*) FROM s WHERE n % 3 > 0")
		writers.Wait()
		exec(t, db, between)
		seal(t, db)
		db = reopen(t, db, dir)
	}
	exec(t, db, "INSERT INTO s (n) VALUES (1)")
	equalsQuery(t, db, "doubled", query)
	expect(t, db, "FROM v", "c: 52")
}

func TestAFailingTransformStopsAtItsCommitAndSaysWhy(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (word TEXT); CREATE TRANSFORM t INTO numbers AS SELECT word::INT AS n FROM s;
		CREATE MATERIALIZED VIEW v AS SELECT sum(n) AS total FROM numbers; INSERT INTO s VALUES ('1'); FROM v`)
	before := snapshot(t, db)
	exec(t, db, "INSERT INTO s VALUES ('2'), ('three'); INSERT INTO s VALUES ('4')")
	for range 2 {
		refused(t, db, "FROM numbers", leat.ErrStalled, "three")
		refused(t, db, "FROM v", leat.ErrStalled, "three")
		described, err := db.Describe(t.Context(), "t")
		d := described.Derived
		if err != nil || d.Position != 1 || d.Lag != 3 || !strings.Contains(d.Stalled, "three") {
			t.Errorf("the transform is described as %+v, %v", d, err)
		}
		exec(t, db, "ALTER TRANSFORM t RESUME")
	}
	expect(t, db, "SELECT count(*) AS c FROM s", "c: 4")
	expect(t, before, "FROM numbers", "n: 1")
	exec(t, db, "INSERT INTO numbers VALUES (9); DROP TRANSFORM t")
	expect(t, db, "FROM numbers, v ORDER BY n", "n total: 1 10; 9 10")
	exec(t, db, "CREATE TRANSFORM t INTO numbers AS SELECT TRY_CAST(word AS INT) AS n FROM s WHERE _leat_seq > 1")
	expect(t, db, "FROM numbers", "n: 1; 9; 2; NULL; 4")
}

func TestAStalledTransformResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (n INT); CREATE TRANSFORM t INTO u AS FROM s; INSERT INTO s VALUES (1); FROM u;
		ALTER STREAM u RETIRE; INSERT INTO s VALUES (2); INSERT INTO s VALUES (3)`)
	refused(t, db, "FROM u", leat.ErrStalled, "retired")
	exec(t, db, "ALTER STREAM u REVIVE; ALTER TRANSFORM t RESUME")
	expect(t, db, "FROM u", "n: 1; 2; 3")
}
