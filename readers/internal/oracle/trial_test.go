//go:build cgo

package oracle

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// trial runs one seed.
type trial struct {
	*testing.T
	generator
	seen   *tally
	store  *store
	duckDB *duckDB
	script []string // what the store has run
}

func newTrial(t *testing.T, seed int, seen *tally) *trial {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	return &trial{T: t, generator: generator{random: random}, seen: seen, store: openStore(t), duckDB: openDuckDB(t)}
}

func (t *trial) fail(format string, args ...any) {
	t.Helper()
	t.Fatalf("after this script:\n%s\n\n%s", strings.Join(t.script, "\n"), fmt.Sprintf(format, args...))
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.fail("%v", err)
	}
}

// note records something that was done between statements.
func (t *trial) note(event string) {
	t.script = append(t.script, "-- "+event)
	t.seen.add(event)
}

func (t *trial) run() {
	for range stepsPerSeed {
		switch {
		case t.store.InTransaction() && t.oneIn(5):
			t.end(pick(&t.generator, []string{"COMMIT", "COMMIT", "ROLLBACK"}))
		case t.store.InTransaction():
			t.step()
		case t.oneIn(25):
			t.control("BEGIN")
		case t.oneIn(25): //nolint:gocritic // each call draws again
			t.seal()
			t.compareAll()
		case t.oneIn(60):
			t.note("reopen")
			t.store.reopen()
			t.compareAll()
		case t.oneIn(150):
			t.recreate()
		default:
			t.step()
		}
	}
	if t.store.InTransaction() {
		t.end("COMMIT")
	}
	t.compareAll()
	t.compareColumns()
}

func (t *trial) seal() {
	t.note("seal")
	t.must(t.store.db.Seal(t.Context()))
}

func (t *trial) control(word string) {
	t.exec(word)
	t.must(t.duckDB.control(word))
}

func (t *trial) end(word string) {
	t.control(word)
	t.seen.add(word)
	t.compareAll()
}

// exec runs a statement that must succeed on the store alone.
func (t *trial) exec(sql string) {
	t.Helper()
	t.script = append(t.script, sql+";")
	_, err := t.store.run(sql)
	t.must(err)
}

func (t *trial) step() {
	t.inTransaction = t.store.InTransaction()
	kind, s := t.next()
	defines := s.apply != nil || strings.HasPrefix(s.sql, "DROP") || strings.HasPrefix(s.sql, "ALTER")
	if t.store.InTransaction() && t.mustStayOutside(kind, s, defines) {
		return
	}
	if s.rebuild != "" && !t.store.InTransaction() && t.oneIn(2) { // so that files have the columns of before
		t.seal()
	}
	got, err := t.store.run(s.sql)
	if err == nil {
		t.script = append(t.script, s.sql+";")
	} else {
		t.script = append(t.script, "-- refused: "+s.sql+";")
	}
	if s.refusedFor != nil {
		if !errors.Is(err, s.refusedFor.code) {
			t.fail("got %v, want %s, as the manual says %q", err, s.refusedFor.code, s.refusedFor.words)
		}
		t.seen.add(kind + " refused")
		return
	}
	if s.proposal != "" && errors.Is(err, leat.ErrInvalid) {
		if _, refusal := t.duckDB.run(&step{sql: s.proposal}); refusal != nil {
			t.compareOutcomes(kind, s, err, refusal)
			return
		}
	}
	want, refusal := t.duckDB.run(s)
	t.compareOutcomes(kind, s, err, refusal)
	t.compareRows("its result", got, want)
	if s.writes != nil && want.rows != nil {
		t.seen.add("RETURNING")
	}
	switch {
	case s.apply != nil && err == nil:
		t.define(s)
	case s.writes != nil:
		t.compare("FROM " + s.writes.name)
		if err == nil && t.oneIn(2) { // otherwise a view may take in several commits at once
			t.compareViews(t.viewsOf(s.writes.mark))
		}
	}
}

// mustStayOutside reports whether a step is to be left out of a transaction. Of those that the store would refuse
// there, it lets a few through.
func (t *trial) mustStayOutside(kind string, s *step, defines bool) bool {
	if defines && (s.apply == nil || !t.oneIn(5)) {
		return true
	}
	if defines {
		s.refusedFor = onlyWrites
	}
	if kind == "TRUNCATE" {
		return s.writes != nil && s.writes.stream
	}
	readsView := func(v *view) bool { return strings.HasSuffix(s.sql, "FROM "+v.name) }
	return kind == "SELECT" && slices.ContainsFunc(t.views, readsView)
}

func (t *trial) compareOutcomes(kind string, s *step, err error, refusal *messages.Error) {
	switch {
	case refusal == nil && err == nil:
		t.seen.add(kind + " succeeded")
		return
	case refusal == nil:
		t.fail("DuckDB ran the last statement, but the store gave %v", err)
	case s.writes != nil && brokenBy(refusal) != "" && breaksAConstraint(err): // it may break several
	case !errors.Is(err, codeOfDuckDB(refusal)):
		t.fail("the store gave %v for the last statement, and DuckDB gave %s: %s",
			err, codeOfDuckDB(refusal), refusal.Message)
	}
	t.seen.add(kind + " refused")
	if broken := brokenBy(refusal); broken != "" {
		t.seen.add("broke " + broken)
	}
	if t.store.InTransaction() {
		t.seen.add("refused in a transaction")
	}
}

func (t *trial) compareRows(what string, got, want result) {
	if !slices.Equal(got.columns, want.columns) || !slices.Equal(got.rows, want.rows) {
		t.fail("%s differs\n store: %q\nDuckDB: %q", what, got, want)
	}
}

func (t *trial) compare(query string) {
	got, err := t.store.run(query)
	if err != nil {
		t.fail("%s: %v", query, err)
	}
	want, err := t.duckDB.query(query)
	t.must(err)
	t.compareRows(query, got, want)
}

// compareViews compares nothing in a transaction, where a materialized view cannot be read after a write.
func (t *trial) compareViews(views []*view) {
	for _, v := range views {
		if !t.store.InTransaction() {
			t.compare("FROM " + v.name)
		}
	}
}

func (t *trial) compareAll() {
	for _, name := range t.names() {
		t.compare("FROM " + name)
	}
}

// compareColumns is slow in DuckDB.
func (t *trial) compareColumns() {
	t.compare(`SELECT table_name, column_name, ordinal_position, data_type, is_nullable,
		column_default IS NULL AS plain FROM information_schema.columns`)
}

// define changes the model, gives DuckDB's views the names that their sources have now, and compares what has changed.
func (t *trial) define(s *step) {
	before := t.definitions()
	s.apply()
	after := t.definitions()
	for _, v := range t.views {
		if before[v.name] != after[v.name] {
			t.must(t.duckDB.Exec(t.Context(), "CREATE OR REPLACE VIEW "+v.name+" AS "+after[v.name]))
		}
	}
	for _, table := range t.tables {
		if before[table.name] != after[table.name] {
			t.compare("FROM " + table.name)
			t.compareViews(t.viewsOf(table.mark))
		}
	}
	unchanged := func(v *view) bool { return before[v.name] == after[v.name] }
	t.compareViews(slices.DeleteFunc(slices.Clone(t.views), unchanged))
}

// recreate replaces the store with one that has run the output of SHOW CREATE, and empties DuckDB's tables. The steps
// that follow find out whether the new relations behave as the old ones did.
func (t *trial) recreate() {
	type shown struct{ SQL string }
	var statements []shown
	for _, name := range t.names() {
		rows, err := leat.Select[shown](t.Context(), t.store.db, "SHOW CREATE "+name)
		t.must(err)
		statements = append(statements, rows...)
	}
	t.note("SHOW CREATE")
	t.store.close()
	t.store = openStore(t.T)
	for _, s := range statements {
		t.exec(strings.TrimSuffix(s.SQL, ";"))
	}
	for _, table := range t.tables {
		t.must(t.duckDB.Exec(t.Context(), "DELETE FROM "+table.name))
	}
	t.compareColumns()
}
