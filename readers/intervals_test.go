//go:build cgo

package readers_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

var intervalType = messages.Type{Kind: messages.KindInterval}

func TestAnIntervalsTextMeansWhatItDoesInDuckDB(t *testing.T) {
	t.Parallel()
	texts := []string{"7", "-1.5", "@ 1 day ago", "1h30m", " 1 DAY 1:2", "1 day 1 day -100:00:00.5", "1 y -1 mon ago"}
	for unit := range strings.FieldsSeq(`millennium millennia millenniums mil mils century centuries cent c decade
		decades dec decs year years yr yrs y quarter quarters month months mon mons week weeks w day days d hour hours
		hr hrs h minute minutes min mins m second seconds sec secs s millisecond milliseconds msecond mseconds msec
		msecs ms microsecond microseconds usecond useconds usec usecs us`) {
		for _, count := range []string{"1", "-13", "1.5", "-0.1", "2.25", "0.7", "0.000001", "1.000000"} {
			texts = append(texts, count+" "+unit)
		}
	}
	theirs, err := leat.Select[*leat.Interval](t.Context(), open(t, ""),
		"SELECT try_cast(unnest(?) AS INTERVAL)", texts)
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range texts {
		var ours leat.Interval
		err := ours.UnmarshalText([]byte(text))
		mayBeInexact := i >= 7 && strings.Contains(text, ".")
		if err != nil && !mayBeInexact || err == nil && (theirs[i] == nil || ours != *theirs[i]) {
			t.Errorf("%q is %v with the error %v, and in DuckDB %v", text, ours, err, theirs[i])
		}
	}
}

func TestIntervalsAreSpelledAndOrderedAsInDuckDB(t *testing.T) {
	t.Parallel()
	type ranked struct {
		V    leat.Interval
		Text string
		Rank int
	}
	all, err := leat.Select[ranked](t.Context(), open(t, ""),
		`SELECT v, v::TEXT AS text, rank() OVER (ORDER BY v) AS rank
		FROM (SELECT to_months(m::INT) + to_days(d::INT) + to_microseconds(u) AS v
			FROM unnest([-2147483648, -13, -1, 0, 1, 2147483647]) a(m), unnest([-2147483648, -30, -1, 0, 1, 30]) b(d),
			unnest([-86400000000, -1, 0, 500000, 2592000000000, 9223372036854775807]) c(u))`)
	if err != nil || len(all) != 216 {
		t.Fatal(len(all), err)
	}
	cells := make([][]byte, len(all))
	for i, one := range all {
		cells[i], err = intervalType.Cell(one.Text)
		if err != nil || one.V.String() != one.Text || intervalType.Value(cells[i]) != one.V {
			t.Fatalf("%#v is %q, and in DuckDB %q: %v", one.V, one.V, one.Text, err)
		}
	}
	for i, a := range all {
		for j, b := range all {
			if got := intervalType.Compare(cells[i], cells[j]); got != min(max(a.Rank-b.Rank, -1), 1) {
				t.Errorf("%v compared with %v is %d", a.V, b.V, got)
			}
		}
	}
}

func TestEqualIntervalsAreOneGroupAndOneRoute(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id INT PRIMARY KEY, d INTERVAL); INSERT INTO t VALUES (1, '1 month'), (2, '9 days');
		CREATE MATERIALIZED VIEW v AS SELECT d, count(*) AS n FROM t GROUP BY d`)
	groups := follow(t, db, "STREAM SELECT count(*) FROM t GROUP BY [d] HAVING count(*) > 1")
	routed := follow(t, db, "STREAM SELECT id FROM t WHERE d = INTERVAL 720 HOURS")
	greatest := follow(t, db, "STREAM SELECT max(d) FROM t WHERE d < '1 month'")
	written := exec(t, db, "INSERT INTO t VALUES (3, '30 days'), (4, '10 days')")
	groups.hears(written, "insert 2")
	routed.hears(written, "insert 3")
	greatest.hears(written, "update 10 days")
	expect(t, db, "SELECT n FROM v ORDER BY d", "n: 1; 1; 2")

	exec(t, db, "DELETE FROM t WHERE id = 1")
	expect(t, db, "FROM v WHERE d = '1 month'", "d n: 30 days 1")
	rows, err := db.Scan(t.Context(), "v", leat.Key("720 hours"))
	if err != nil {
		t.Fatal(err)
	}
	if found, err := leat.Collect[leat.Row](rows); err != nil || len(found) != 1 {
		t.Errorf("the key finds %v, %v", found, err)
	}
	refused(t, db, "CREATE INDEX i ON t (d)", leat.ErrInvalid, "INTERVAL")
	refused(t, db, "CREATE TABLE u (d INTERVAL PRIMARY KEY)", leat.ErrInvalid, "INTERVAL")
}

const (
	leastHugeInt    = "-170141183460469231731687303715884105728"
	greatestHugeInt = "170141183460469231731687303715884105727"
)

func TestTimesAndHugeIntsAreKeysAndOutliveReopening(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, fmt.Sprintf(`CREATE TABLE t (h HUGEINT, c TIME, d INTERVAL[], PRIMARY KEY (h, c));
		CREATE INDEX by_clock ON t (c);
		CREATE MATERIALIZED VIEW v AS SELECT c, sum(h) AS total, min(d) AS d FROM t GROUP BY c;
		INSERT INTO t VALUES (%s, '24:00', ['-1 us']), (%s, TIME '9:00', [INTERVAL 1 YEAR]);
		CREATE STREAM e (h HUGEINT, c TIME, d INTERVAL[]); INSERT INTO e FROM t;
		CREATE TRANSFORM copy INTO s AS SELECT h, {c: c, m: MAP {d[1]: h}} AS nested FROM e`,
		leastHugeInt, greatestHugeInt))
	check := func(db *leat.DB) {
		t.Helper()
		expect(t, db, "FROM v ORDER BY c", "c total d: 09:00:00 "+greatestHugeInt+` ["1 year"]; `+
			"24:00:00 "+leastHugeInt+` ["-00:00:00.000001"]`)
		expect(t, db, "SELECT nested FROM s WHERE h < 0",
			`nested: {"c":"24:00:00","m":{"-00:00:00.000001":`+leastHugeInt+"}}")
		expect(t, db, "SELECT h FROM t WHERE c = '09:00'", "h: "+greatestHugeInt)
		expect(t, db, "SELECT c FROM t WHERE h = "+leastHugeInt+" AND c = ?", "c: 24:00:00", 24*time.Hour)
	}
	check(db)
	seal(t, db)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	check(openIn(t, dir, ""))
}

func TestSealedIntervalsAreSkippedByTheirValuesAndNotTheirText(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (d INTERVAL, h HUGEINT);
		INSERT INTO s VALUES ('9 days', 9), ('1 month', 10), ('11 days', -2)`)
	seal(t, db)
	for condition, want := range map[string]string{
		"d = INTERVAL 30 DAYS": "1", "d < '10 days'": "1", "d > '10 days'": "2", "h > 9": "1", "h < -1": "1",
	} {
		expect(t, db, "SELECT count(*) AS n FROM s WHERE "+condition, "n: "+want)
	}
}

func TestGoValuesOfTimesAndIntervals(t *testing.T) {
	t.Parallel()
	type job struct {
		Nanos   time.Duration
		Timeout time.Duration `leat:",type=INTERVAL"`
		Every   leat.Interval
		At      *leat.TimeOfDay
		Serial  big.Int `leat:",type=HUGEINT"`
	}
	db := open(t, `CREATE STREAM jobs (nanos BIGINT, timeout INTERVAL, every INTERVAL, "at" TIME, serial HUGEINT)`)
	given := []job{{1, -90 * time.Minute, leat.Interval{Months: 1}, new(leat.TimeOfDay(time.Hour)), *big.NewInt(-7)}}
	if _, err := db.Append(t.Context(), "jobs", messages.Structs(given)); err != nil {
		t.Fatal(err)
	}
	got, err := leat.Select[job](t.Context(), db,
		"FROM jobs WHERE $1 IS NOT NULL AND nanos = $1 AND timeout = ANY($2::INTERVAL[]) AND timeout < $3",
		time.Nanosecond, []time.Duration{-90 * time.Minute}, time.Second)
	if err != nil || !reflect.DeepEqual(got, given) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := leat.Select[time.Duration](t.Context(), db, "SELECT every FROM jobs"); err == nil {
		t.Error("a month was read as a duration")
	}
	if _, err := leat.Select[time.Duration](t.Context(), db, "SELECT INTERVAL 106752 DAYS"); err == nil {
		t.Error("293 years were read as a duration")
	}
	type texts struct {
		A string
		B sql.NullString
		C []byte
		D []string
	}
	spelled, err := leat.Select[texts](t.Context(), db,
		`SELECT every AS a, "at" AS b, timeout AS c, [every] AS d FROM jobs`)
	if err != nil || spelled[0].A != "1 month" || spelled[0].B.String != "01:00:00" ||
		string(spelled[0].C) != "-01:30:00" || !slices.Equal(spelled[0].D, []string{"1 month"}) {
		t.Errorf("got %v, %v", spelled, err)
	}
}

func TestANumeralIsComparedWithAHugeIntExactly(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (h HUGEINT); INSERT INTO s VALUES ("+greatestHugeInt+"), ("+greatestHugeInt+" - 1)")
	greatest, shorter := json.Number(greatestHugeInt), json.Number(greatestHugeInt[1:])
	expect(t, db, "SELECT count(*) AS n FROM s WHERE h = ?", "n: 1", greatest)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE h > ?", "n: 2", shorter)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE h IN ?", "n: 1", []any{shorter, greatest, 1})
}
