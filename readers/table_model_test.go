//go:build cgo

package readers_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

// tableWrite returns a statement that means the same to Leat and to DuckDB. The large ones
// make a copy outgrow its history.
func tableWrite(r *rand.Rand) string {
	id, width := r.IntN(60), []int{1, 3, 10, 700}[r.IntN(4)]
	value := []string{"NULL", "'nan'", "-0.5", "1e300", "7"}[r.IntN(5)]
	rows := fmt.Sprintf(" INTO t SELECT i, 'g' || i %% 3, %d, %s FROM range(%d, %d) r(i)",
		r.IntN(4), value, id, id+width)
	where := []string{
		fmt.Sprint("id = ", id), fmt.Sprintf("id IN (%d, 7)", id), fmt.Sprint("id > ", id), "g = 'g1' AND n < 2",
		"x IS NULL", "n > (SELECT avg(n) FROM t)", "true",
	}[r.IntN(7)]
	return []string{
		"INSERT" + rows, "INSERT OR IGNORE" + rows, "INSERT OR REPLACE" + rows, "INSERT OR REPLACE" + rows,
		"UPDATE t SET n = n + 1, x = " + value + " WHERE " + where,
		"UPDATE t SET g = g WHERE " + where,
		"UPDATE t SET id = -id - 1 WHERE id >= 0 AND " + where,
		"UPDATE t SET n = m FROM (SELECT g AS h, count(*) AS m FROM t GROUP BY g) WHERE g = h AND " + where,
		"DELETE FROM t WHERE " + where,
	}[r.IntN(9)]
}

func observation(r *rand.Rand) string {
	value := func() string { return []string{"NULL", "1", "2"}[r.IntN(3)] }
	return fmt.Sprintf("'k%d', %d, %s, %s", r.IntN(2), r.IntN(3), value(), value())
}

func TestTablesAgreeWithDuckDBsAtEveryMoment(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE t (id INT PRIMARY KEY, g TEXT, n INT, x DOUBLE)"
	queries := []string{"FROM t%s ORDER BY id", "FROM t%s WHERE id IN (3, 7, -8) ORDER BY id"}
	type moment struct {
		snapshot *leat.Snapshot
		version  uint64
		answers  map[string]string
	}
	for seed := range uint64(2) {
		r, conn := rand.New(rand.NewPCG(seed, 5)), connect(t)
		db := open(t, table+"; CREATE ATTRIBUTE TABLE a (k TEXT, x INT, p INT, q INT) ENTITY (k) AXIS (x)")
		direct := func(sql string) {
			if err := conn.Exec(t.Context(), sql); err != nil {
				t.Fatal(err)
			}
		}
		direct(table + `; CREATE TABLE log (step INT, k TEXT, x INT, p INT, q INT);
			CREATE VIEW a AS SELECT k, x, arg_max(p, step) AS p, arg_max(q, step) AS q FROM log GROUP BY ALL`)
		var moments []moment
		var version, trimmed uint64
		for step := range 30 {
			write, observed := tableWrite(r), observation(r)
			receipt, err := db.Exec(t.Context(), write)
			if theirs := conn.Exec(t.Context(), write); (err == nil) != (theirs == nil) {
				t.Fatalf("seed %d: %s gave %v, and in DuckDB %v", seed, write, err, theirs)
			}
			exec(t, db, "INSERT INTO a VALUES ("+observed+")")
			direct(fmt.Sprintf("INSERT INTO log VALUES (%d, %s)", step, observed))
			version = max(version, receipt.Last)
			switch r.IntN(12) {
			case 0:
				seal(t, db)
			case 1:
				exec(t, db, fmt.Sprintf("ALTER TABLE t TRIM BEFORE %d", version+1))
				exec(t, db, fmt.Sprintf("ALTER TABLE a TRIM BEFORE %d", step+1))
				trimmed = version
			case 2:
				exec(t, db, "ALTER TABLE t ADD more INT; ALTER TABLE t DROP more")
			case 3, 4, 5:
				continue
			}
			now := moment{snapshot(t, db), version, map[string]string{}}
			for _, query := range append(queries, "FROM a%s ORDER BY k, x") {
				if now.answers[query], err = directAnswer(t, conn, fmt.Sprintf(query, "")); err != nil {
					t.Fatal(err)
				}
				expect(t, db, fmt.Sprintf(query, ""), now.answers[query])
			}
			moments = append(moments, now)
			past := moments[max(0, len(moments)-1-r.IntN(8))]
			for query, want := range past.answers {
				expect(t, past.snapshot, fmt.Sprintf(query, ""), want)
				if past.version >= trimmed && strings.HasPrefix(query, "FROM t") {
					expect(t, db, fmt.Sprintf(query, " AT (VERSION => ?)"), want, past.version)
				}
			}
			stamps, err := db.Scan(t.Context(), "t", leat.Columns("_leat_seq", "_leat_commit", "_leat_ts", "id"))
			expect(t, db, "SELECT _leat_seq, _leat_commit, _leat_ts, id FROM t",
				"_leat_seq _leat_commit _leat_ts id: "+rendered(t, stamps, err))
			if t.Failed() {
				t.Fatalf("seed %d, after %s", seed, write)
			}
		}
	}
}

func rendered(t *testing.T, rows *leat.Rows, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	spelling, err := render(rows.Batches())
	if err != nil {
		t.Fatal(err)
	}
	return spelling
}
