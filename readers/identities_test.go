//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat"
)

const unlikeIdentities = `
	CREATE STREAM small (n INTEGER NOT NULL) IDENTITY (n);
	CREATE STREAM same (m INTEGER NOT NULL) IDENTITY (m);
	CREATE STREAM big (n BIGINT NOT NULL) IDENTITY (n);
	CREATE TABLE marks (n INTEGER PRIMARY KEY);
	INSERT INTO small VALUES (7); INSERT INTO same VALUES (7); INSERT INTO big VALUES (7)`

func TestKeysOfUnlikeIdentitiesAreNotCompared(t *testing.T) {
	t.Parallel()
	db := open(t, unlikeIdentities)
	for _, sql := range []string{
		"FROM small JOIN big USING (_leat_id)",
		"FROM small JOIN same USING (_leat_id) LEFT JOIN big USING (_leat_id)",
		"FROM small s JOIN big b ON s._leat_id = b._leat_id",
		"FROM small, big WHERE small._leat_id IS DISTINCT FROM big._leat_id",
		"FROM small ANTI JOIN big USING (_leat_id)",
		"FROM small, big WHERE hex(small._leat_id) = hex(big._leat_id)",
		"FROM small, big WHERE small._leat_id IN (big._leat_id, NULL)",
		"FROM small, big WHERE (1, small._leat_id) = (1, big._leat_id)",
		"FROM small WHERE _leat_id NOT IN (SELECT _leat_id FROM big)",
		"FROM small WHERE _leat_id = (SELECT max(_leat_id) FROM big)",
		"FROM small WHERE EXISTS (FROM big WHERE _leat_id = small._leat_id)",
		"FROM (SELECT _leat_id AS id FROM small) NATURAL JOIN (SELECT _leat_id FROM big) b(id)",
		"WITH a AS (SELECT *, _leat_id FROM small), b (id) AS (SELECT _leat_id FROM big) " +
			"FROM (FROM a) JOIN b ON id = _leat_id",
		"SELECT s._leat_id AS id FROM small s, big WHERE id = big._leat_id",
		"SELECT _leat_id FROM small EXCEPT SELECT _leat_id FROM big",
		"FROM (SELECT _leat_id FROM small UNION SELECT _leat_id FROM same) JOIN big USING (_leat_id)",
		"DELETE FROM marks USING small JOIN big USING (_leat_id)",
		"INSERT INTO marks SELECT 1 FROM small JOIN big USING (_leat_id)",
		"CREATE MATERIALIZED VIEW v AS SELECT small.n FROM small JOIN big USING (_leat_id)",
		"EXPLAIN STREAM SELECT small.n FROM small JOIN big USING (_leat_id)",
	} {
		refused(t, db, sql, leat.ErrInvalid, "equal values of unlike types have different keys")
	}
	refused(t, db, "FROM small JOIN big USING (_leat_id)", leat.ErrInvalid,
		`the _leat_id of "small" cannot be compared with that of "big": their identities are (INTEGER) and (BIGINT)`)
}

func TestOtherUsesOfUnlikeIdentitiesAreAllowed(t *testing.T) {
	t.Parallel()
	db := open(t, unlikeIdentities)
	for _, from := range []string{
		"small JOIN same USING (_leat_id), big",
		"small JOIN big USING (n) WHERE small._leat_id IS NOT NULL AND big._leat_id IS NOT NULL",
		"big WHERE EXISTS (FROM small WHERE _leat_id IN (SELECT _leat_id FROM same))",
		"(SELECT _leat_id FROM small UNION ALL SELECT _leat_id FROM big) JOIN big USING (_leat_id)",
		"(SELECT _leat_id AS id FROM big) " +
			"WHERE EXISTS (FROM small, (SELECT _leat_id FROM same) s(id) WHERE id = small._leat_id)",
	} {
		expect(t, db, "SELECT count(*) AS n FROM "+from, "n: 1")
	}
}

func TestAViewsCopyOfAKeyKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	db := open(t, unlikeIdentities+`;
		CREATE MATERIALIZED VIEW copied AS SELECT *, _leat_id AS k, 'a'::BLOB AS other FROM small;
		ALTER STREAM small ADD COLUMN later INTEGER;
		CREATE MATERIALIZED VIEW again AS SELECT max(k) AS last FROM copied;
		CREATE MATERIALIZED VIEW wide AS SELECT _leat_id AS k FROM big`)
	for _, sql := range []string{
		"FROM copied JOIN big ON k = big._leat_id",
		"FROM big WHERE _leat_id IN (FROM again)",
		"FROM copied JOIN wide USING (k)",
		"CREATE MATERIALIZED VIEW v AS SELECT k FROM copied JOIN big ON k = big._leat_id",
	} {
		refused(t, db, sql, leat.ErrInvalid, "equal values of unlike types have different keys")
	}
	expect(t, db, "SELECT count(*) AS n FROM copied JOIN same ON k = same._leat_id JOIN big ON other <> big._leat_id",
		"n: 1")
}
