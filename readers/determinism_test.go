//go:build cgo

package readers_test

import (
	"testing"

	"github.com/leatdb/leat/messages"
)

const clocks = `CREATE STREAM s (t TIMESTAMP, u TIMESTAMP, n INT, word TEXT); CREATE STREAM odd ("current_date" DATE)`

func TestNoSpellingOfAFunctionThatVariesIsFollowed(t *testing.T) {
	t.Parallel()
	db := open(t, clocks)
	const zoned = "'12:00:00+00'::TIMETZ"
	for query, phrase := range map[string]string{
		"SELECT main.age(t) AS x FROM s":                              "age() changes",
		"SELECT system.age(t) AS x FROM s":                            "age() changes",
		`SELECT SYSTEM."Main".AGE(t) AS x FROM s`:                     "age() changes",
		"SELECT t.age() AS x FROM s":                                  "age() changes",
		"SELECT s.t.age() AS x FROM s":                                "age() changes",
		"SELECT (t + INTERVAL 1 DAY).age() AS x FROM s":               "age() changes",
		"SELECT age(*COLUMNS('^t$')) AS x FROM s":                     "age() changes",
		"SELECT t.age(*COLUMNS('^u$')) AS x FROM s":                   "age() changes",
		"SELECT current_date.year() AS x FROM s":                      "current_date changes",
		"SELECT localtimestamp.epoch() AS x FROM s":                   "localtimestamp changes",
		"SELECT current_date AS x FROM (SELECT 1 FROM odd)":           "current_date changes",
		"SELECT current_date AS x FROM s UNION FROM odd":              "current_date changes",
		"SELECT main.ago(INTERVAL 1 DAY) AS x FROM s":                 "ago() changes",
		"SELECT pg_catalog.pg_conf_load_time() AS x FROM s":           "pg_conf_load_time() changes",
		"SELECT (" + zoned + " AT TIME ZONE word)::TEXT AS x FROM s":  "today's offset",
		"SELECT word.timezone(" + zoned + ")::TEXT AS x FROM s":       "today's offset",
		"SELECT bitstring_agg(n)::TEXT AS x FROM s":                   "bitstring_agg(x, least, greatest)",
		"SELECT finalize(combine_aggr(z)) AS x FROM (" + states + ")": "ORDER BY",
	} {
		liveRefused(t, db, "STREAM "+query, phrase)
		refused(t, db, "CREATE MATERIALIZED VIEW v AS "+query, messages.ErrInvalid, phrase)
	}
}

const states = "SELECT list(n ORDER BY n) EXPORT_STATE AS z FROM s GROUP BY word"

func TestAFunctionThatOnlySeemsToVaryIsFollowed(t *testing.T) {
	t.Parallel()
	db := open(t, clocks+"; INSERT INTO s VALUES ('2024-01-03', '2024-01-01', 2, 'UTC'), (NULL, NULL, 2, 'UTC')")
	for query, want := range map[string]string{
		"SELECT histogram(n)::TEXT FROM s":                            "insert {2=2}",
		"SELECT histogram(n, [1, 5])::TEXT FROM s":                    "insert {1=0, 5=2}",
		"SELECT DISTINCT (histogram(n) OVER ())::TEXT FROM s":         "insert {2=2}",
		"SELECT max(main.age(t, u)) FROM s":                           "insert 2 days",
		"SELECT max(system.main.age(t, u)) FROM s":                    "insert 2 days",
		"SELECT max(s.t.age(u)) FROM s":                               "insert 2 days",
		"SELECT sum(if(n < 0, error('negative'), n)) FROM s":          "insert 4",
		"SELECT count(assert_true(n > 0)) FROM s":                     "insert 0",
		"SELECT current_schema, current_database()":                   "insert main memory",
		"SELECT bitstring_agg(n, 1, 3) FROM s":                        "insert 010",
		"SELECT count(t AT TIME ZONE word) FROM s":                    "insert 1",
		"SELECT count(current_date.year()) FROM odd":                  "insert 0",
		"SELECT count(odd.current_date) FROM odd, s WHERE n IN (1,2)": "insert 0",
	} {
		t.Run(query, func(t *testing.T) {
			if got := follow(t, db, "STREAM "+query).first; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
