//go:build cgo

package readers_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/quickcheck"
)

func TestACheckThatTakesSQLHoldsForEveryStatement(t *testing.T) {
	t.Parallel()
	const columns = "a INTEGER DEFAULT 1, b INTEGER, CONSTRAINT small CHECK (a + b < 10))"
	db := open(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, "+columns+"; CREATE STREAM s (id INTEGER, "+columns+
		"; CREATE TABLE k (id INTEGER, "+columns, leat.WithLimits(leat.Limits{Commit: 16 << 10}))
	exec(t, db, "INSERT INTO t VALUES (1, 5, 4), (2, NULL, 99); INSERT INTO k FROM t; INSERT INTO s FROM t")
	for _, sql := range []string{
		"INSERT INTO s (b) VALUES (0), (9)", "INSERT INTO k (b) VALUES (9)", "INSERT INTO t (id, b) VALUES (3, 9)",
		"INSERT INTO s (b) SELECT range // 1000 FROM range(9001)",
		"INSERT INTO t (id, b) SELECT range + 5, range // 1000 FROM range(9001)",
		"UPDATE t SET b = b + 1", "UPDATE k SET a = DEFAULT", "INSERT OR REPLACE INTO t (id, b) VALUES (1, 5)",
		"INSERT OR IGNORE INTO t VALUES (1, 9, 9)", "INSERT INTO t (id) VALUES (1) ON CONFLICT DO UPDATE SET a = 6",
	} {
		refused(t, db, sql, leat.ErrInvalid, `"small"`)
	}
	err := db.Transact(t.Context(), func(tx *leat.Tx) error {
		refused(t, tx, "UPDATE t SET b = 5", leat.ErrInvalid, "id = 1, a = 5, b = 5")
		_, err := tx.Exec(t.Context(), "UPDATE t SET b = 3 WHERE id = 1")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	refused(t, db, "INSERT INTO s VALUES (1, 1, 1), (2, 1, 1), (3, 2147483647, 1)", leat.ErrInvalid, "row 3")
	expect(t, db, "SELECT b FROM (FROM t UNION ALL FROM k UNION ALL FROM s) WHERE id = 1 ORDER BY b", "b: 3; 4; 4")
	expect(t, db, "SELECT count(*) AS n FROM (FROM t UNION ALL FROM k UNION ALL FROM s)", "n: 6")
}

func TestPartialUpsertsThatRaceNeverBreakACheckBetweenThem(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, CHECK (a + b < 10));
		CREATE STREAM s (n INTEGER)`)
	var writers sync.WaitGroup
	for _, column := range []string{"a", "b"} {
		writers.Go(func() {
			for id := range 30 {
				part := messages.Structs([]leat.Row{{"id": id, column: 6}})
				upsert := leat.Appending("t", part, leat.As(messages.UpsertRows))
				_, err := db.Commit(t.Context(), upsert, leat.Appending("s", messages.Structs([]leat.Row{{"n": id}})))
				if err != nil && !errors.Is(err, leat.ErrInvalid) {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	expect(t, db, "SELECT count(a) + count(b) AS won, (SELECT count(*) FROM s) AS logged FROM t", "won logged: 30 30")
}

func TestACheckThatDependsOnMoreThanItsRowIsRefused(t *testing.T) {
	t.Parallel()
	db := open(t, "CREATE STREAM s (n INTEGER, d DATE)")
	for check, phrase := range map[string]string{
		"n < random()": "changes by itself", "d < current_date": "changes by itself", "n IN (SELECT 1)": "subquery",
		"EXISTS (FROM s)": "subquery", "sum(n) > 0": "aggregate", "m > 0": `"m"`, "n > ?": "parameter",
		"_leat_seq > 0": "_leat_seq", "n >": "syntax", "getenv('x') = ''": "getenv",
	} {
		refused(t, db, "CREATE TABLE t (n INTEGER, d DATE, CHECK ("+check+"))", leat.ErrInvalid, phrase)
		refused(t, db, "ALTER STREAM s ADD CHECK ("+check+")", leat.ErrInvalid, phrase)
	}
	escaping := messages.AddConstraint{Constraint: messages.Constraint{Check: "true) AS BOOLEAN) OR CAST((true"}}
	if _, err := db.Alter(t.Context(), "s", escaping); !errors.Is(err, leat.ErrInvalid) {
		t.Errorf("a check that closes a parenthesis gives %v", err)
	}
}

func TestACheckFollowsItsColumns(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER CHECK (a > 0), b INTEGER,
		s TEXT CHECK (s LIKE 'a%'), CONSTRAINT even CHECK ((a + b) % 2 = 0)); INSERT INTO t VALUES (1, 1, 1, 'a')`)
	refused(t, db, "ALTER TABLE t ADD CHECK (abs(b) > 1)", leat.ErrInvalid, "id = 1, b = 1")
	exec(t, db, `ALTER TABLE t RENAME a TO c; ALTER TABLE t ADD COLUMN a INTEGER; ALTER TABLE t ALTER c TYPE BIGINT;
		ALTER TABLE t RENAME TO u; INSERT INTO u (id, c, b, a) VALUES (2, 5000000000, 0, -1)`)
	refused(t, db, "UPDATE u SET c = -1", leat.ErrInvalid, `CHECK ("c" > 0)`)
	refused(t, db, "UPDATE u SET c = c + 1", leat.ErrInvalid, `"even"`)
	refused(t, db, "UPDATE u SET s = 'b'", leat.ErrInvalid, `s LIKE 'a%'`)
	refused(t, db, "ALTER TABLE u DROP COLUMN b", leat.ErrInvalid, "drop the constraint first")
	exec(t, db, `ALTER TABLE u DROP CONSTRAINT even; ALTER TABLE u DROP COLUMN c; ALTER TABLE u DROP COLUMN s;
		INSERT INTO u VALUES (3, 1, 1)`)
	if described, err := db.Describe(t.Context(), "u"); err != nil || len(described.Constraints) > 0 {
		t.Errorf("the constraints left are %v, %v", described.Constraints, err)
	}
}

func TestGoAndDuckDBAgreeOnEveryCheckThatGoTakes(t *testing.T) {
	t.Parallel()
	db := open(t, `CREATE STREAM s (i INTEGER, j INTEGER, u UBIGINT, d DECIMAL(6,2), f FLOAT, x DOUBLE, s TEXT,
		b BOOLEAN, day DATE, ts TIMESTAMPTZ); INSERT INTO s VALUES
		(1, 2, 0, 0.1, 0.1, 0.1, 'é', true, '2030-01-02', '2030-01-02'),
		(-1, -1, 1, -1, 'nan', 'nan', '', false, 'infinity', NULL),
		(2, 1, 18446744073709551615, 2, 16777216, -0.0, 'a''b', NULL, '2030-01-01', '2030-01-02 00:00:01'),
		(NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2030-01-01 23:59:59')`)
	scanned, err := db.Scan(t.Context(), "s")
	if err != nil {
		t.Fatal(err)
	}
	var stored *messages.Batch
	for stored, err = range scanned.Batches() {
		if err != nil || stored.Len() != 4 {
			t.Fatalf("the scan gives %d rows, %v", stored.Len(), err)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string {
		all := strings.Split(words, "|")
		return all[random.IntN(len(all))]
	}
	const operands = "i|j|u|d|f|x|s|b|day|ts|length(s)"
	const values = operands + "|NULL|0|1|-1|2|0.1|0.10|16777217|1e0|'é'|'a''b'|''|true|'2030-01-02'|DATE '2030-01-02'"
	comparison := func() string {
		form := pick("%s = %s|%s <> %s|%s<%s|%[2]s <= %[1]s|%s >= %s|%s IN (%s, %s)|%s NOT IN (%s, %s)|" +
			"%s BETWEEN %s AND %s|%s NOT BETWEEN %s AND %s|%s IS NULL|%s IS NOT NULL|%s")
		text, _, _ := strings.Cut(fmt.Sprintf(form, pick(operands), pick(values), pick(values)), "%!")
		return text
	}
	quick := func() string {
		for {
			if text := comparison(); quickcheck.New(text, stored.Schema()) != nil {
				return text
			}
		}
	}
	for range 150 {
		form := pick("%s OR %s AND %s|NOT %s AND %s OR %s|NOT (%s OR %s) OR NOT %s")
		text := fmt.Sprintf(form, quick(), quick(), quick())
		check := quickcheck.New(text, stored.Schema())
		var broken []string
		for i := range stored.Len() {
			first, _ := check.FirstBroken(t.Context(), [][]byte{rows.Encoded(stored, i)})
			broken = append(broken, fmt.Sprint(first == 0))
		}
		expect(t, db, "SELECT ("+text+") IS FALSE AS broken FROM s ORDER BY _leat_seq",
			"broken: "+strings.Join(broken, "; "))
	}
}
