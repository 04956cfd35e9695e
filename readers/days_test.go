//go:build cgo

package readers_test

import (
	"testing"
	"time"
)

func TestATimeParameterStandsForItsOwnCalendarDay(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (d DATE, at TIMESTAMPTZ);
		INSERT INTO s VALUES ('2024-03-10', '2024-03-09 23:00:00Z')`)
	midnight := time.Date(2024, 3, 10, 0, 0, 0, 0, time.FixedZone("", 3600))
	for _, condition := range []string{
		"d = $1", "d IN ($1)", "d BETWEEN $1 AND $1", "d = $1::DATE",
		"d = $1 AND s.at = $1", "$1 IS NOT NULL AND d = $1",
	} {
		expect(t, db, "SELECT count(*) AS n FROM s WHERE "+condition, "n: 1", midnight)
	}
	expect(t, db, "SELECT count(*) AS n FROM s WHERE d IN $1 AND s.at IN $1", "n: 1", []time.Time{midnight, {}})
	expect(t, db, "SELECT $1 AS t FROM s WHERE d = $1", "t: 2024-03-09T23:00:00Z", midnight)
	expect(t, db, "SELECT hour($1) AS h FROM s WHERE d = $1", "h: 23", midnight)
	expect(t, db, "SELECT count(*) AS n FROM s WHERE d < ?", "n: 1", midnight.Add(time.Minute))
}
