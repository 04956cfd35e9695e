//go:build cgo

package readers_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// Each writer commits two rows to debits and then two to credits, so at any one
// moment debits leads by no more than one commit for each.
func TestAQuerySeesOneMomentWhileWritersRun(t *testing.T) {
	t.Parallel()
	const writers = 3
	db := open(t, "CREATE STREAM debits (n INTEGER); CREATE STREAM credits (n INTEGER)")
	writing, stop := context.WithCancel(t.Context())
	var writes, reads sync.WaitGroup
	for range writers {
		writes.Go(func() {
			for writing.Err() == nil {
				for _, name := range []string{"debits", "credits"} {
					if _, err := db.Append(t.Context(), name, messages.JSON([]byte(`{"n":1} {"n":-1}`))); err != nil {
						t.Error(err)
						return
					}
				}
			}
		})
	}
	for _, tables := range []string{"d, c", "c, d", "d, c"} {
		reads.Go(func() {
			for range 30 {
				acknowledged, err := db.Describe(t.Context(), "credits")
				if err != nil {
					t.Error(err)
					return
				}
				expect(t, db, `WITH d AS (SELECT count(*) AS n, sum(n) AS total FROM debits),
						c AS (SELECT count(*) AS n FROM credits)
					SELECT d.n - c.n BETWEEN 0 AND ? AS coherent, coalesce(total, 0) AS torn, c.n >= ? AS fresh
					FROM `+tables,
					"coherent torn fresh: true 0 true", 2*writers, acknowledged.Last)
			}
		})
	}
	reads.Wait()
	stop()
	writes.Wait()
}

func snapshot(t *testing.T, db *leat.DB) *leat.Snapshot {
	t.Helper()
	s, err := db.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestASnapshotKeepsItsMoment(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER)")
	empty := snapshot(t, db)
	exec(t, db, "INSERT INTO s VALUES (1)")
	one := snapshot(t, db)
	exec(t, db, "INSERT INTO s VALUES (2); CREATE STREAM later (n INTEGER)")
	expect(t, db, "FROM s", "n: 1; 2")
	expect(t, one, "SELECT count(*) AS n, max(n) AS top FROM s", "n top: 1 1")
	expect(t, empty, "FROM s", "n: ")
	refused(t, one, "FROM later", leat.ErrNotFound, `"later"`)
	for _, write := range []string{"INSERT INTO s VALUES (3)", "DROP STREAM s", "CREATE STREAM t (n INTEGER)"} {
		refused(t, one, write, leat.ErrInvalid, "only reads")
	}
	one.Close()
	refused(t, one, "FROM s", leat.ErrClosed, "snapshot")
}

// Other queries have copied the later rows, on which these would fail or answer differently.
func TestLaterRowsDoNotTouchASnapshotsQuery(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (word TEXT, n INTEGER); INSERT INTO s SELECT '1', 1 FROM range(60000)")
	before := snapshot(t, db)
	exec(t, db, "INSERT INTO s SELECT 'x', 2147483647 FROM range(60000)")
	expect(t, db, "SELECT count(*) AS n FROM s", "n: 120000")
	seal(t, db)
	for _, sql := range []string{
		"SELECT count(*) AS n FROM s WHERE word::INTEGER = 1",
		"SELECT count(*) AS n FROM s WHERE word::INTEGER = 1 AND _leat_seq > 0 AND n > 0",
		"SELECT count(*) AS n FROM s WHERE n + n = 2",
		"SELECT count(*) AS n FROM s WHERE n + word::INTEGER = 2",
		"SELECT count(*) AS n FROM s WHERE 1 // (2147483647 - n) = 0",
		"SELECT count(*) AS n FROM s WHERE if(word = 'x', error('later'), true)",
		"SELECT count(*) AS n FROM s WHERE year(strptime(word || '999', '%Y')) = 1999",
		"SELECT count(*) AS n FROM s WHERE word::JSON ->> '$' = '1'",
		"SELECT count(*) AS n FROM s JOIN range(2) r(i) ON word::BIGINT = i",
		"SELECT sum(word::INTEGER) AS n FROM s",
		"SELECT max(n) * count(*) AS n FROM s",
		"SELECT _leat_seq AS n FROM s ORDER BY word::INTEGER, _leat_seq DESC LIMIT 1",
	} {
		expect(t, before, sql, "n: 60000")
		expect(t, db, strings.Replace(sql, "FROM s", "FROM s AT (VERSION => 60000)", 1), "n: 60000")
	}
}

func TestARecreatedStreamHasNoneOfItsOldRows(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n BIGINT); INSERT INTO s FROM range(300000)")
	before := snapshot(t, db)
	running, err := db.Query(t.Context(), "SELECT n, repeat('x', 50) FROM s")
	if err != nil {
		t.Fatal(err)
	}
	exec(t, db, "DROP STREAM s")
	refused(t, db, "FROM s", leat.ErrNotFound, `"s"`)
	for i := range 3 {
		exec(t, db, "CREATE STREAM S (word TEXT)")
		exec(t, db, "INSERT INTO s VALUES (?)", fmt.Sprint("w", i))
		expect(t, db, "SELECT _leat_seq, * FROM s", fmt.Sprint("_leat_seq word: 1 w", i))
		if err := db.Drop(t.Context(), "s"); err != nil {
			t.Fatal(err)
		}
	}
	if n := whole(t)(running, nil).Len(); n != 300000 {
		t.Errorf("the query that began before the drop gave %d rows", n)
	}
	expect(t, db, "SELECT 1 AS n", "n: 1")
	expect(t, before, "SELECT count(*) AS n FROM s", "n: 300000")
}

func TestSQLSeesRowsAfterAReopen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := openIn(t, dir, twoStreams)
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := first.Query(t.Context(), "FROM a"); !errors.Is(err, leat.ErrClosed) {
		t.Errorf("got %v, want closed", err)
	}
	expect(t, openIn(t, dir, "INSERT INTO plain VALUES (8)"), "SELECT _leat_seq, x FROM plain", "_leat_seq x: 1 7; 2 8")
}
