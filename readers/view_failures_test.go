//go:build cgo

package readers_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const words = "CREATE TABLE r (id INT PRIMARY KEY, g INT, word TEXT); INSERT INTO r VALUES (1, 1, '1')"

var wordQueries = []string{
	"SELECT id, word::INT AS n FROM r",
	"SELECT id FROM r WHERE word::INT > 0",
	"SELECT g, sum(word::INT) AS n FROM r GROUP BY g",
	"SELECT g, max(word)::INT AS n FROM r GROUP BY g",
}

// agreesAfter fails unless a live query equals its plain query once it has heard of a write.
func (f *follower) agreesAfter(db *leat.DB, written leat.Receipt, query string) (resets int) {
	f.t.Helper()
	f.until(func(step messages.Commit) bool {
		if step.Marker == messages.Reset {
			resets++
		}
		return step.Cursor != "" && !step.Time.Before(written.Time)
	})
	if err := f.agrees(f.t.Context(), db, query); err != nil {
		f.t.Error(err)
	}
	return resets
}

func upsertWords(t *testing.T, db *leat.DB, rows ...leat.Row) leat.Receipt {
	t.Helper()
	receipt, err := db.Append(t.Context(), "r", messages.Structs(rows), leat.As(messages.UpsertRows))
	if err != nil {
		t.Fatal(err)
	}
	return receipt
}

func wordRow(id int, word string) leat.Row { return leat.Row{"id": id, "g": 1, "word": word} }

func TestABadValueThatItsOwnCommitReplacesStopsNothing(t *testing.T) {
	t.Parallel()
	for _, query := range wordQueries {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			db := open(t, words+"; CREATE MATERIALIZED VIEW v AS "+query+"; FROM v")
			f := follow(t, db, "STREAM "+query)
			written := upsertWords(t, db, wordRow(1, "bad"), wordRow(2, "bad"), wordRow(1, "worse"),
				wordRow(2, "2"), wordRow(1, "3"))
			equalsQuery(t, db, "v", query)
			if resets := f.agreesAfter(db, written, query); resets > 0 {
				t.Error("the live query started afresh")
			}
		})
	}
}

func TestALiveQueryGoesPastABadValueThatIsGone(t *testing.T) {
	t.Parallel()
	for _, query := range wordQueries[:2] {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			db := open(t, words)
			f := start(t, db, "STREAM "+query)
			cursor := f.nextCursor()
			upsertWords(t, db, wordRow(1, "bad"))
			written := upsertWords(t, db, wordRow(1, "2"))
			start(t, db, "STREAM "+query, leat.After(cursor)).fromFirstRow(f.fold).agreesAfter(db, written, query)
		})
	}
}

// fromFirstRow gives a resumed query the result that it had at its cursor.
func (f *follower) fromFirstRow(had fold) *follower {
	f.step()
	f.fold = had
	return f
}

// A view that has caught up waits a while before its next pass, and synctest's clock does not advance
// during the writes, so one pass gets all the commits.
func TestAViewGoesPastABadValueThatALaterCommitReplaced(t *testing.T) {
	t.Parallel()
	for _, query := range wordQueries {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				db := open(t, words+"; CREATE MATERIALIZED VIEW v AS "+query+"; FROM v")
				upsertWords(t, db, wordRow(1, "bad"))
				upsertWords(t, db, wordRow(1, "2"))
				equalsQuery(t, db, "v", query)

				// These are too large to be read as one page.
				exec(t, db, "INSERT INTO r SELECT 2, 1, repeat('9', 6_000_000)")
				exec(t, db, "UPDATE r SET word = repeat('8', 6_000_000) WHERE id = 2")
				exec(t, db, "UPDATE r SET word = '4' WHERE id = 2")
				equalsQuery(t, db, "v", query)
			})
		})
	}
}

func TestABadValueInAGroupThatHavingLeavesOutStopsNothing(t *testing.T) {
	t.Parallel()
	const query = "SELECT g, sum(word::INT) AS n FROM r GROUP BY g HAVING g = 1"
	dir := t.TempDir()
	db := openIn(t, dir, words+"; CREATE MATERIALIZED VIEW early AS "+query+"; FROM early")
	early := follow(t, db, "STREAM "+query)
	written := exec(t, db, "INSERT INTO r VALUES (2, 2, 'bad'), (3, 1, '3')")
	early.agreesAfter(db, written, query)
	late := follow(t, db, "STREAM "+query)
	exec(t, db, "CREATE MATERIALIZED VIEW late AS "+query)
	written = exec(t, db, "INSERT INTO r VALUES (4, 1, '4')")
	early.agreesAfter(db, written, query)
	late.agreesAfter(db, written, query)

	for _, write := range []string{
		"INSERT INTO r VALUES (5, 1, '5')", "DELETE FROM r WHERE g = 2", "DELETE FROM r WHERE id = 3",
	} {
		exec(t, db, write)
		equalsQuery(t, db, "early", query)
		equalsQuery(t, db, "late", query)
		db = reopen(t, db, dir)
	}
}

func TestALiveQueryThatTrulyFailsEndsWithNoReset(t *testing.T) {
	t.Parallel()
	for _, query := range wordQueries {
		db := open(t, words)
		f := follow(t, db, "STREAM "+query)
		upsertWords(t, db, wordRow(2, "bad"))
		step, err, _ := f.next()
		if !errors.Is(err, leat.ErrInvalid) || !strings.Contains(err.Error(), "'bad'") {
			t.Errorf("%s gives %q and %v", query, step.Marker, err)
		}
	}
}
