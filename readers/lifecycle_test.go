//go:build cgo

package readers_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/leatdb/leat"
)

func TestTimeTravelRoundsDownToACommit(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER NOT NULL) IDENTITY (n)")
	first := exec(t, db, "INSERT INTO s VALUES (1), (2)").Time
	second := exec(t, db, "INSERT INTO s VALUES (3), (4)").Time
	exec(t, db, "ALTER STREAM s ADD COLUMN late TEXT; INSERT INTO s VALUES (5, 'x')")
	const two, four = "n late: 1 NULL; 2 NULL", "n late: 1 NULL; 2 NULL; 3 NULL; 4 NULL"
	for range 2 {
		expect(t, db, "FROM s AT (VERSION => 1)", "n late: ")
		expect(t, db, "FROM s AT (version => 1 + 2)", two)
		expect(t, db, "FROM s AT (VERSION => ?)", four, 4)
		expect(t, db, "FROM s AT (VERSION => (SELECT max(_leat_seq) - ? FROM s))", four, 1)
		expect(t, db, "SELECT ? AS a, n FROM s AT (VERSION => ?) WHERE n IN (?, 5)", "a n: x 2", "x", 4, 2)
		expect(t, db, "SELECT n FROM s AT (VERSION => $v) WHERE n = $V", "n: 4", sql.Named("v", 4))
		expect(t, db, "SELECT n FROM s AT (VERSION => ?) EXCEPT SELECT n FROM s x AT (VERSION => ?) ORDER BY n",
			"n: 3; 4", 4, 2)
		expect(t, db, "FROM s AT (TIMESTAMP => ?)", four, second)
		expect(t, db, "FROM s AT (TIMESTAMP => ?)", two, second.Add(-time.Nanosecond))
		expect(t, db, "FROM s AT (TIMESTAMP => ?)", two, first.In(time.FixedZone("", 7200)).Format(time.RFC3339Nano))
		expect(t, db, "FROM s AT (TIMESTAMP => ?)", "n late: ", first.Add(-time.Microsecond))
		expect(t, db, "SELECT count(*) AS n FROM s AT (TIMESTAMP => now())", "n: 5")
		seal(t, db)
	}
	refused(t, db, "FROM s AT (VERSION => 6)", leat.ErrAhead, "ends at sequence number 5")
	refused(t, db, "FROM s AT (TIMESTAMP => now() + INTERVAL 1 HOUR)", leat.ErrAhead, "future")
	refused(t, db, "FROM s AT (TIMESTAMP => DATE '300000-01-01')", leat.ErrAhead, "future")
	for at, phrase := range map[string]string{
		"VERSION => -1": "sequence number", "VERSION => 1.5": "sequence number", "VERSION => NULL": "NULL",
		"VERSION => ?": "$1", "VERSION => n": `"n"`, "TIMESTAMP => 7": "takes a time", "TIMESTAMP => 'soon'": "soon",
	} {
		refused(t, db, "FROM s AT ("+at+")", leat.ErrInvalid, phrase)
	}
	refused(t, db, "WITH s AS (SELECT 1) FROM s AT (VERSION => 1)", leat.ErrInvalid, "WITH")

	exec(t, db, "ALTER STREAM s TRIM BEFORE 3")
	expect(t, db, "SELECT n FROM s AT (VERSION => 4)", "n: 3; 4")
	expect(t, db, "SELECT n FROM s AT (VERSION => 0)", "n: ")
	expect(t, db, "SELECT n FROM s AT (TIMESTAMP => DATE '2001-01-01')", "n: ")
	refused(t, db, "FROM s AT (VERSION => 3)", leat.ErrTrimmed, "trimmed")
	refused(t, db, "FROM s AT (TIMESTAMP => ?)", leat.ErrTrimmed, "trimmed", first)
	exec(t, db, "INSERT INTO s FROM s AT (VERSION => ?)", 4)
	expect(t, db, "SELECT n FROM s", "n: 3; 4; 5; 3; 4")
}

func TestAlterStreamChangesTheStream(t *testing.T) {
	t.Parallel()
	db := open(t, twoStreams)
	before := snapshot(t, db)
	exec(t, db, `ALTER STREAM a DROP COLUMN v; ALTER STREAM a DROP COLUMN IF EXISTS v;
		ALTER STREAM a ADD COLUMN v TEXT; ALTER STREAM a ADD COLUMN IF NOT EXISTS v TEXT; ALTER STREAM a RETIRE`)
	refused(t, db, "INSERT INTO a VALUES ('z', 1, 'new')", leat.ErrRetired, `"a"`)
	exec(t, db, "ALTER STREAM a REVIVE; INSERT INTO a VALUES ('z', 1, 'new'); ALTER STREAM a TRIM BEFORE 3")
	expect(t, db, "FROM a", "k n v: y 1 NULL; z 1 new")
	expect(t, before, "FROM a", "k n v: x 1 1.5; x 2 NULL; y 1 3")
	for retention, want := range map[string]time.Duration{"INTERVAL 7 DAYS": 168 * time.Hour, "NONE": 0} {
		exec(t, db, "ALTER STREAM a SET RETENTION "+retention)
		if described, err := db.Describe(t.Context(), "a"); err != nil || described.Retention != want {
			t.Errorf("%s gives %v, %v", retention, described.Retention, err)
		}
	}
	refused(t, db, "ALTER STREAM a ADD COLUMN v TEXT", leat.ErrExists, `"v"`)
	refused(t, db, "ALTER STREAM a DROP COLUMN n", leat.ErrInvalid, "identity")
	refused(t, db, "ALTER STREAM nope RETIRE", leat.ErrNotFound, `"nope"`)
	refused(t, before, "ALTER STREAM a RETIRE", leat.ErrInvalid, "only reads")
}
