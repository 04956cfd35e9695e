//go:build cgo

package readers_test

import (
	"strings"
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

func TestAKeyThatIsPassedOnKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	db := open(t, unlikeIdentities)
	queries := []string{
		"SELECT NULL AS k UNION ALL SELECT _leat_id FROM small",
		"SELECT _leat_id AS k FROM big UNION ALL SELECT _leat_id FROM small",
		"SELECT 1 AS one UNION ALL BY NAME SELECT _leat_id AS k FROM small",
		"SELECT * REPLACE (coalesce(k, NULL) AS k) FROM (SELECT _leat_id AS k FROM small)",
		"SELECT * RENAME (id AS k) FROM (SELECT _leat_id AS id FROM small)",
		"SELECT k FROM small, (VALUES (NULL), (small._leat_id)) v(k)",
		"SELECT k FROM small, unnest([small._leat_id]) v(k)",
		"SELECT s.id AS k FROM (SELECT {id: _leat_id} AS s FROM small)",
	}
	for _, passed := range []string{
		"coalesce(NULL, #)", "ifnull(#, ''::BLOB)", "nullif(#, ''::BLOB)", "if(n > 0, #, NULL)", "greatest(NULL, #)",
		"CASE WHEN n > 0 THEN # END", "any_value(#)", "mode(#)", "max_by(#, n)", "min(#) OVER ()",
		"first_value(#) OVER ()", "lag(NULL::BLOB, 1, #) OVER ()", "[#][1]", "unnest(list(#))", "{id: #}.id",
	} {
		queries = append(queries, "SELECT "+strings.ReplaceAll(passed, "#", "_leat_id")+" AS k FROM small")
	}
	const why = "equal values of unlike types have different keys"
	for i, query := range queries {
		refused(t, db, "FROM ("+query+") JOIN big ON k = big._leat_id", leat.ErrInvalid, why)
		if i != 1 { // which has keys of both identities
			expect(t, db, "SELECT count(*) AS n FROM ("+query+") JOIN same ON k = same._leat_id", "n: 1")
		}
	}
	for _, condition := range []string{
		"s._leat_id BETWEEN b._leat_id AND b._leat_id", "nullif(s._leat_id, b._leat_id) IS NULL",
		"list_contains([s._leat_id], b._leat_id)", "b._leat_id IN (SELECT unnest([s._leat_id]))",
		"b._leat_id IN [s._leat_id]", "b._leat_id = ANY([s._leat_id])", "{id: s._leat_id} = {id: b._leat_id}",
	} {
		refused(t, db, "FROM small s, big b WHERE "+condition, leat.ErrInvalid, why)
	}
	exec(t, db, "CREATE MATERIALIZED VIEW v AS SELECT coalesce(_leat_id, ''::BLOB) AS k FROM small")
	refused(t, db, "FROM v JOIN big ON k = big._leat_id", leat.ErrInvalid, why)
}

func TestOtherUsesOfUnlikeIdentitiesAreAllowed(t *testing.T) {
	t.Parallel()
	db := open(t, unlikeIdentities)
	for _, from := range []string{
		"small JOIN same USING (_leat_id), big",
		"small JOIN big USING (n) WHERE small._leat_id IS NOT NULL AND big._leat_id IS NOT NULL",
		"big WHERE EXISTS (FROM small WHERE _leat_id IN (SELECT _leat_id FROM same))",
		"small, big WHERE coalesce(big._leat_id, small._leat_id) = coalesce(big._leat_id, small._leat_id)",
		"(SELECT {a: small._leat_id, b: big._leat_id} AS s FROM small, big) JOIN same ON s.a = _leat_id",
		"(SELECT arg_max(small._leat_id, big._leat_id) AS k FROM small, big) JOIN same ON k = _leat_id",
		"small, big WHERE CASE WHEN small._leat_id IS NOT NULL THEN big._leat_id END = big._leat_id",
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

func TestAKeyIsFollowedThroughLambdasMapsAndPivots(t *testing.T) {
	t.Parallel()
	db := open(t, unlikeIdentities)
	const keyed = "(SELECT n, 'a' AS g, _leat_id AS id FROM small)"
	queries := []string{
		"SELECT a AS k FROM (PIVOT " + keyed + " ON g USING max(id))",
		"SELECT a_top AS k FROM " + keyed + " PIVOT (count(*) AS c, max(id) AS top FOR g IN (a, b))",
		"SELECT \"7_a\" AS k FROM (PIVOT " + keyed + " ON n, g USING max(id))",
		"SELECT k FROM " + keyed + " PIVOT (max(id) FOR g IN ('a')) p(n, k)",
		"SELECT id AS k FROM (PIVOT " + keyed + " ON g USING max(n))",
		"SELECT id AS k FROM (PIVOT " + keyed + " ON g USING max(n) GROUP BY id)",
		"SELECT k FROM " + keyed + " UNPIVOT (k FOR label IN (id))",
		"SELECT k FROM (UNPIVOT " + keyed + " ON COLUMNS(* EXCLUDE (n, g)) INTO NAME label VALUE k)",
		"SELECT id AS k FROM (UNPIVOT " + keyed + " ON n)",
	}
	for _, passed := range []string{
		"list_transform([#], lambda x: x)[1]", "list_transform([1], lambda x, i: #)[1]", "[x FOR x IN [#] IF n > 0][1]",
		"array_filter([#], lambda x: x IS NOT NULL)[1]", "list_reduce([#, #], lambda a, x: greatest(a, x))",
		"list_apply([{id: #}], lambda x: x.id)[1]", "MAP {'a': #}['a']", "MAP {1: #}[1]", "map_keys(MAP {#: 1})[1]",
		"map_values(map([1], [#]))[1]", "element_at(MAP {1: #}, 1)[1]", "map_entries(MAP {#: 1})[1].key",
		"map_from_entries([(1, #)])[1]", "map_keys(histogram(#))[1]", "(1, #)[2]",
	} {
		queries = append(queries, "SELECT "+strings.ReplaceAll(passed, "#", "_leat_id")+" AS k FROM small")
	}
	const why = "equal values of unlike types have different keys"
	for _, query := range queries {
		refused(t, db, "FROM ("+query+") JOIN big ON k = big._leat_id", leat.ErrInvalid, why)
		expect(t, db, "SELECT count(*) AS n FROM ("+query+") JOIN same ON k = same._leat_id", "n: 1")
	}
	for _, condition := range []string{
		"len(list_filter([a], lambda x: x = b)) = 1", "[x = b FOR x IN [a]][1]", "MAP {a: true}[b]",
		"list_transform([1], lambda x: a = b)[1]", "map_contains(MAP {a: 1}, b)", "map_contains_value(MAP {1: a}, b)",
		"MAP {1: a} = MAP {1: b}", "[(a, 1)] = [(b, 1)]", "[a] && [b]",
	} {
		const from = "SELECT count(*) AS n FROM (SELECT _leat_id AS a FROM small), (SELECT _leat_id AS b FROM "
		refused(t, db, from+"big) WHERE "+condition, leat.ErrInvalid, why)
		expect(t, db, from+"same), (SELECT _leat_id FROM big) WHERE "+condition, "n: 1")
	}
	expect(t, db, "SELECT list_transform([b], lambda a: a = b)[1] AS hidden "+
		"FROM (SELECT _leat_id AS a FROM small), (SELECT _leat_id AS b FROM big)", "hidden: true")
}
