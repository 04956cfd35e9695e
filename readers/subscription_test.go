//go:build cgo

package readers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
)

const mixedRows = `CREATE STREAM s (n INT, t TEXT, d DECIMAL(5,2), f FLOAT, ok BOOLEAN, day DATE,
		ts TIMESTAMPTZ, b BLOB);
	INSERT INTO s VALUES (1, 'it''s', 1.5, 0.1, true, '2026-01-01', '2026-01-01 10:00:00+00', 'a'),
		(-2, '', 2.25, 0.2, false, '2026-01-02', '2026-01-01 12:00:00+00', 'b'),
		(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);`

func TestASubscriptionsWhereSelectsWhatAQuerysDoes(t *testing.T) {
	t.Parallel()
	db := open(t, mixedRows)
	for i, where := range []string{
		"n = 1", "n<>1", "n >= -2 AND (t = '' AND (d > 1.5))", "t = 'it''s'", "t < 'a'",
		"n IN (1, 7)", "n NOT IN (1, 7)", "ok IS TRUE", "ok IS FALSE",
		"d BETWEEN 1.5 AND 2 AND ok", "NOT ok", "ok = FALSE", `"t" IS NULL`, "b IS NOT NULL", "f = 0.1", "f > 0.1",
		"day > '2026-01-01'", "ts <= '2026-01-01 12:00:00+02'", "_leat_seq > 1",
	} {
		name := fmt.Sprint("sub", i)
		exec(t, db, "CREATE SUBSCRIPTION "+name+" ON s WHERE "+where+" WITH (start = 'first')")
		var got []string
		for step, err := range db.Subscribe(t.Context(), "s", leat.Named(name)) {
			if err != nil {
				t.Fatal(err)
			}
			if step.Marker == leat.CaughtUp {
				break
			}
			for row := range step.Rows.Len() {
				got = append(got, fmt.Sprint(step.Seq(row)))
			}
		}
		expect(t, db, "SELECT _leat_seq AS seq FROM s WHERE "+where, "seq: "+strings.Join(got, "; "))
	}
}

func TestASubscriptionThatCannotBeKeptExactlyIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, mixedRows)
	for _, where := range []string{
		"n = 1 OR n = 2", "(n = 1 OR ok)", "n + 1 = 2", "n = 1 + 1", "1 = n", "n = d", "t LIKE 'a%'", "lower(t) = 'a'",
		"NOT n = 1", "n = NULL", "t = 1", "n = '1'", "n", "b = 'a'", "t = E'a'", "t = 'a' 'b'", "n = ?", "n = 1::INT",
		"day = '2026-01-01 10:00:00'", "ts > now()", "t = 'a' COLLATE nocase",
	} {
		refused(t, db, "CREATE SUBSCRIPTION x ON s WHERE "+where, leat.ErrUnsupported, "subscription")
	}
	for rest, phrase := range map[string]string{
		"WHERE n > 1.5": "n", "WHERE d < 1.555": "d", "WHERE m = 1": `no column "m"`,
		"WHERE (n = 1":           "the statement ends",
		"WITH (ack_wait = '1s')": "shared", "WITH (shared, ack_wait = 30)": "'30s'", "WITH (start = 'last')": "'first'",
		"WITH (shared, max_attempts = 0)": "above 0", "WITH (shared, shared)": "twice", "WITH (wait = 1)": "ack_wait",
	} {
		refused(t, db, "CREATE SUBSCRIPTION x ON s "+rest, leat.ErrInvalid, phrase)
	}
}

func TestSQLCreatesAndAltersASharedSubscription(t *testing.T) {
	t.Parallel()
	db := open(t, mixedRows+`CREATE SUBSCRIPTION mail ON s
		WITH (shared = true, start = 'first', ack_wait = '1m', max_attempts = 2, retry_after = '50ms');
		CREATE SUBSCRIPTION IF NOT EXISTS mail ON s WITH (shared = true);
		ALTER SUBSCRIPTION mail RESET TO 3; ALTER SUBSCRIPTION mail RETRY PARKED`)
	mail, err := db.Describe(t.Context(), "mail")
	want := leat.SubscriptionOptions{
		Shared: true, AckWait: time.Minute, MaxAttempts: 2, RetryAfter: 50 * time.Millisecond,
	}
	if err != nil || *mail.Derived.Options != want || mail.Derived.Work.Pending != 1 {
		t.Errorf("got %+v, %v", mail.Derived, err)
	}
	expect(t, db, "SELECT count(row) AS n FROM mail_parked", "n: 0")
	refused(t, db, "CREATE SUBSCRIPTION mail ON s", leat.ErrExists, "mail")
	refused(t, db, "ALTER SUBSCRIPTION s RESET TO 1", leat.ErrInvalid, "not a subscription")
	refused(t, db, "ALTER SUBSCRIPTION mail RESET 1", leat.ErrInvalid, `expected "TO"`)
}
