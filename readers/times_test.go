//go:build cgo

package readers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// expectIDs checks which rows of s pass a condition, in a query and in a live query.
func expectIDs(t *testing.T, db *leat.DB, where, want string, params ...any) {
	t.Helper()
	got, err := answer(t, db, "SELECT id FROM s WHERE "+where+" ORDER BY id", params...)
	if got != "id: "+want || err != nil {
		t.Errorf("%.200s %.200v: got %q, %v, want %q", where, params, got, err, want)
	}
	var ids []string
	for step, err := range db.Live(t.Context(), "STREAM SELECT id FROM s WHERE "+where, params...) {
		if err != nil {
			t.Fatalf("%s, live: %v", where, err)
		}
		if step.Marker == leat.CaughtUp {
			break
		}
		for i := range step.Rows.Len() {
			ids = append(ids, fmt.Sprint(step.Rows.Values(i)[0]))
		}
	}
	slices.Sort(ids)
	if got := strings.Join(ids, "; "); got != want {
		t.Errorf("%.200s %.200v, live: got %q, want %q", where, params, got, want)
	}
}

func TestTextWithAnOffsetIsOneInstant(t *testing.T) {
	t.Parallel()
	const text = "2024-03-10T23:30:00-05:00"
	for _, kind := range []string{"TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := open(t, fmt.Sprintf(`CREATE STREAM s (id INT, v %s NOT NULL, word TEXT) KEY (v);
				INSERT INTO s VALUES (1, '2024-03-10 23:30:00', '%s')`, kind, text))
			seal(t, db)
			exec(t, db, "INSERT INTO s VALUES (2, '"+text+"', '"+text+"')")
			seal(t, db)
			for _, where := range []string{
				"v = '@'", "v IN ('@', '2020-01-01')", "v BETWEEN '@' AND '@'", "v >= '@'", "v = # '@'", "v = word::#",
				"v = TRY_CAST(word AS #)", "[v] = ['@']::#[]", "v = (to_json(word) ->> '$')::#", "v = ' @ '",
				`v = ('{"at":"@"}'::JSON -> 'at')::#`, `v = '"@"'::JSON::#`, "v::# = '@'",
			} {
				expectIDs(t, db, strings.NewReplacer("@", text, "#", kind).Replace(where), "2")
			}
			expectIDs(t, db, "v = ?", "2", text)
			expectIDs(t, db, "v = ?", "2", messages.Literal(text))
		})
	}
}

func TestACastToATimestampReadsDuckDBsSpellings(t *testing.T) {
	t.Parallel()
	db := open(t, "")
	for text, want := range map[string]string{
		"epoch": "1970-01-01T00:00:00Z", " 1970-01-01": "1970-01-01T00:00:00Z", "inf": "infinity",
		" 2024-03-10 23:30:00.123456789+01": "2024-03-10T22:30:00.123456789Z",

		"": "NULL", "x": "NULL", "1970-13-01": "NULL", "9999-12-31": "NULL",
		"2024-03-10 23:30:00 America/New_York": "NULL",
	} {
		expect(t, db, "SELECT TRY_CAST(s AS TIMESTAMP_NS) AS t FROM unnest([?, NULL]) u(s)", "t: "+want+"; NULL", text)
	}
	expect(t, db, `SELECT j.at::DATETIME, count(*) AS n FROM (SELECT '{"at":"1960-01-01 01:00+01"}'::JSON AS j)
		GROUP BY j.at::DATETIME`,
		`CAST(j."at" AS DATETIME) n: 1960-01-01T00:00:00Z 1`)
	expect(t, db, "SELECT '1960-01-01 01:00:00.9+01'::TIMESTAMP_S AS t", "t: 1960-01-01T00:00:00Z")
	refused(t, db, "SELECT '2024-03-10 23:30:00 America/New_York'::TIMESTAMP",
		leat.ErrInvalid, "cast it to TIMESTAMPTZ")
}

func TestAComparisonWithATimeIsExact(t *testing.T) {
	t.Parallel()
	ahead := time.FixedZone("", 3600)
	for kind, c := range map[string]struct {
		rows          string // one before the second, which is held, and one just after it
		held, between time.Time
	}{
		"DATE": {
			"(1, '2024-03-09'), (2, '2024-03-10'), (3, '2024-03-11')",
			time.Date(2024, 3, 10, 0, 0, 0, 0, ahead), time.Date(2024, 3, 10, 0, 30, 0, 0, ahead),
		},
		"TIMESTAMP": {
			"(1, '2024-03-09'), (2, '2024-03-10'), (3, '2024-03-10 00:00:00.000001')",
			time.Date(2024, 3, 10, 1, 0, 0, 0, ahead), time.Date(2024, 3, 10, 1, 0, 0, 900, ahead),
		},
		"TIMESTAMPTZ": {
			"(1, '1000-01-01'), (2, '1960-03-10'), (3, '1960-03-10 00:00:00.000001')",
			time.Date(1960, 3, 10, 0, 0, 0, 0, time.UTC), time.Date(1960, 3, 10, 0, 0, 0, 900, time.UTC),
		},
		"TIMESTAMP_NS": {
			"(1, '2024-03-10'), (2, '2024-03-10 00:00:00.000000100'), (3, '2024-03-10 00:00:00.000000300')",
			time.Date(2024, 3, 10, 0, 0, 0, 100, time.UTC), time.Date(2024, 3, 10, 0, 0, 0, 200, time.UTC),
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := open(t, "CREATE STREAM s (id INT, v "+kind+"); INSERT INTO s VALUES (4, NULL), "+c.rows)
			seal(t, db)
			for where, want := range map[string][2]string{
				"v = $1": {"2", ""}, "v <> $1": {
					"1; 3", "1; 2; 3",
				}, "v < $1": {"1", "1; 2"}, "v <= $1": {"1; 2", "1; 2"},
				"v > $1": {"3", "3"}, "$1 <= v": {"2; 3", "3"}, "v BETWEEN $1 AND '2100-01-01'": {"2; 3", "3"},
				"$1 BETWEEN v AND v": {"2", ""}, "v NOT IN ($1, '2100-01-01')": {
					"1; 3", "1; 2; 3",
				}, "$1 IN (v)": {"2", ""},
				"v IS DISTINCT FROM $1": {"1; 3; 4", "1; 2; 3; 4"}, "$1 IS NULL OR v >= $1": {"2; 3", "3"},
				"v >= $1 AND _leat_ts > $1": {"2; 3", "3"},
			} {
				for i, at := range []time.Time{c.held, c.between} {
					text := at.Format(time.RFC3339Nano)
					expectIDs(t, db, where, want[i], at)
					expectIDs(t, db, where, want[i], messages.Literal(text))
					expectIDs(t, db, strings.ReplaceAll(where, "$1", "'"+text+"'"), want[i])
				}
			}
			for _, test := range []string{"v IN ?", "v = ANY(?)"} {
				expectIDs(t, db, test, "2", []time.Time{c.held})
				expectIDs(t, db, test, "2", []time.Time{c.held, c.between})
				expectIDs(t, db, test, "", []messages.Literal{messages.Literal(c.between.Format(time.RFC3339Nano))})
			}
			long := "v IN (" + repeated("'"+c.between.Format(time.RFC3339Nano)+"'", 10_001)
			expect(t, db, "SELECT id FROM s WHERE "+long+")", "id: ")
			expect(t, db, "SELECT id FROM s WHERE "+long+", '"+c.held.Format(time.RFC3339Nano)+"')", "id: 2")
			expectIDs(t, db, "v NOT IN ?", "1; 2; 3", []time.Time{c.between})
			expectIDs(t, db, "v NOT IN ?", "", []any{c.between, nil})
			expect(t, db, "SELECT max(v) FILTER (id = 2) < ? AS earlier FROM s", "earlier: true", c.between)
		})
	}
}

func TestATimeIsItsOwnDayOnlyWhereADateIsExpected(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (day DATE, word TEXT); INSERT INTO s VALUES ('2024-03-10', '2024-03-10 12:00:00')")
	midnight := time.Date(2024, 3, 10, 0, 0, 0, 0, time.FixedZone("", 3600))
	expect(t, db, "SELECT $1::DATE AS d, $1 AS t FROM s WHERE day = $1",
		"d t: 2024-03-10 2024-03-09T23:00:00Z", midnight)
	expect(t, db, "SELECT word = '2024-03-10 12:00:00' FROM s", "(word = '2024-03-10 12:00:00'): true")
}

func TestNestedComparisonsOfTimesAreRefusedBeforeTheyGrow(t *testing.T) {
	t.Parallel()
	const depth = 20
	nested := strings.Repeat("if(", depth) + "now()" + strings.Repeat(" = '2024-03-10 12:00:00', now(), NULL)", depth)
	refused(t, open(t, ""), "SELECT "+nested, leat.ErrTooLarge, "nests too deeply")
}

func TestAFineTimeStillRulesOutFiles(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (v TIMESTAMPTZ); INSERT INTO s VALUES ('2024-03-10')")
	seal(t, db)
	expect(t, db, "EXPLAIN FROM s WHERE v >= ?",
		"relation plan rows files skipped: s scan 0 0 1", time.Date(2024, 3, 10, 0, 0, 0, 1, time.UTC))
}

func TestManyParametersAreReadForTheirPlacesOrRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (b BLOB); INSERT INTO s VALUES (from_hex('000102'))")
	bytes := []any{messages.Literal("AAEC")}
	query := func(n int) string {
		return "SELECT count(*) AS n FROM s WHERE " + strings.Repeat("? IS NULL OR ", n) + "b = ?"
	}
	expect(t, db, query(60), "n: 1", slices.Repeat(bytes, 61)...)
	refused(t, db, query(900), leat.ErrTooLarge, "too many parameters", slices.Repeat(bytes, 901)...)
	expect(t, db, "SELECT count(*) AS n FROM (VALUES "+repeated("(?)", 2000)+")",
		"n: 2000", slices.Repeat(bytes, 2000)...)
}
