//go:build cgo

package leat_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

var salvageCases = flag.Int("salvage-cases", 20, "how many damaged copies of a store are salvaged")

// numbered is a row as text, with its sequence number.
type numbered struct {
	Seq  int64
	Text string
}

var salvagedRows = map[string]string{
	"events": "concat_ws('|', who, n, price, tags, place, day, id)",
	"sales":  "item",
	"stock":  "concat_ws('|', item, n)",
	"quotes": "concat_ws('|', symbol, day, bid, ask)",
	"notes":  "note",
}

func rowsByNumber(t *testing.T, db *leat.DB, relation, text string) (map[int64]string, error) {
	rows, err := leat.Select[numbered](t.Context(), db, "SELECT _leat_seq AS seq, "+text+" AS text FROM "+relation)
	byNumber := map[int64]string{}
	for _, row := range rows {
		byNumber[row.Seq] = row.Text
	}
	return byNumber, err
}

// soundStore is a closed store, and what it holds.
type soundStore struct {
	files  map[string][]byte
	rows   map[string]map[int64]string
	rounds []map[string]map[int64]string // the tables after each transaction, which makes one sale
	cursor leat.Cursor                   // of events
	packed map[string]bool               // the sales that the shared subscription has done
}

func readStore(dir string) map[string][]byte {
	files := map[string][]byte{}
	or(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "leat.reserve" {
			files[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func makeSoundStore(t *testing.T) *soundStore {
	ctx, dir := t.Context(), t.TempDir()
	db, s := or(leat.Open(ctx, dir)), &soundStore{rows: map[string]map[int64]string{}}
	exec := func(format string, args ...any) leat.Receipt { return or(db.Exec(ctx, fmt.Sprintf(format, args...))) }
	exec(`CREATE STREAM events (who TEXT NOT NULL, n BIGINT, price DECIMAL(12,2), tags TEXT[],
			place STRUCT(x DOUBLE, y MAP(TEXT, INTEGER)), day TIMESTAMP, id UUID) KEY (who);
		CREATE STREAM sales (item TEXT);
		CREATE TABLE stock (item TEXT PRIMARY KEY, n BIGINT UNIQUE);
		CREATE MATERIALIZED VIEW totals AS SELECT who, count(*) AS n FROM events GROUP BY who;
		CREATE INDEX by_n ON events (n);
		CREATE STREAM copies (item TEXT);
		CREATE TRANSFORM copier INTO copies AS SELECT item FROM sales;
		CREATE SUBSCRIPTION mailer ON sales;
		CREATE SUBSCRIPTION packers ON sales WITH (shared = true);
		CREATE ATTRIBUTE TABLE quotes (symbol TEXT, day INTEGER, bid BIGINT, ask BIGINT) ENTITY (symbol) AXIS (day);
		CREATE TABLE notes (note TEXT);
		CREATE STREAM visits (n BIGINT);
		CREATE MATERIALIZED VIEW visited WITH (keep_trimmed = true) AS SELECT sum(n) AS n FROM visits;
		INSERT INTO visits VALUES (1), (2); INSERT INTO visits VALUES (4); ALTER STREAM visits TRIM BEFORE 3`)
	or(db.Append(ctx, "sales", messages.JSON([]byte(`{"item": "later"}`)), leat.At(time.Now().Add(time.Hour))))
	round := func(i, events int) {
		s.cursor = exec(`INSERT INTO events
			SELECT CASE WHEN i %% 50 = 7 AND %[1]d < 6 THEN 'secret' ELSE 'p' || i %% 5 END,
			i, i / 4, ['a' || i], {x: i, y: MAP {'k': 1}}, TIMESTAMP '2020-01-01', uuid() FROM range(%[2]d) r(i)`,
			i, events).Cursor
		or(0, db.Transact(ctx, func(tx *leat.Tx) error {
			_, err := tx.Exec(ctx, fmt.Sprintf(`INSERT INTO sales VALUES ('sale %[1]d');
				INSERT INTO stock VALUES ('item %[1]d', %[1]d); DELETE FROM stock WHERE item = 'item %[2]d';
				UPDATE stock SET n = n + 100 WHERE item = 'item %[3]d';
				INSERT INTO quotes (symbol, day, %[4]s) VALUES ('x', %[1]d // 4, %[1]d);
				INSERT INTO notes VALUES ('note %[1]d'); DELETE FROM notes WHERE note = 'note %[2]d'`,
				i, i-5, i-2, []string{"bid", "ask"}[i%2]))
			return err
		}))
		tables := map[string]map[int64]string{}
		for _, table := range []string{"stock", "quotes", "notes"} {
			tables[table] = or(rowsByNumber(t, db, table, salvagedRows[table]))
		}
		s.rounds = append(s.rounds, tables)
	}
	for i := range 6 {
		round(i, 500)
	}
	addOne(t, db, "idle", "idle", "a", "b")
	exec("ALTER STREAM counters TRIM BEFORE 3")
	or(leat.Select[int64](ctx, db, "SELECT count(*) FROM totals, visited")) // which waits for the views
	exec("ERASE FROM events WHERE who = 'secret'; ALTER STREAM events TRIM BEFORE 501; ALTER TABLE stock TRIM BEFORE 3")
	or(0, db.Seal(ctx))
	for i := 6; i < 18; i++ {
		round(i, 20)
	}
	s.packed = packAllBut(t, db, 18, "sale 3", "sale 11")
	addOne(t, db, "a", "b", "a")
	or(db.Append(ctx, "sales", messages.JSON([]byte(`{"item": "last"}`)), leat.Producer("till", 1)))
	for relation, text := range salvagedRows {
		s.rows[relation] = or(rowsByNumber(t, db, relation, text))
	}
	or(0, db.Close())
	s.files = readStore(dir)
	return s
}

// damage returns the files with one to three faults.
func (s *soundStore) damage(random *rand.Rand) map[string][]byte {
	const page = 4096
	files := maps.Clone(s.files)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return len(files[name]) == 0 })
	for range 1 + random.IntN(3) {
		name := "leat.db"
		if random.IntN(5) < 2 {
			name = names[random.IntN(len(names))]
		}
		file := slices.Clone(files[name])
		used := len(bytes.TrimRight(file, "\x00"))
		if used == 0 {
			continue
		}
		files[name] = file
		switch at := random.IntN(used); random.IntN(10) {
		case 0:
			delete(files, name)
		case 1:
			files[name] = file[:at]
		case 2, 3, 4:
			clear(file[at/page*page : min(at/page*page+page, len(file))])
		case 5: // a page from elsewhere, which may be a free one, under this one's number
			if from, to := random.IntN(used)/page*page, at/page*page; max(from, to)+page <= len(file) {
				copy(file[to+8:to+page], s.files[name][from+8:])
			}
		default:
			for range 1 + random.IntN(40) {
				file[min(at+random.IntN(page), used-1)] ^= 1 << random.IntN(8)
			}
		}
	}
	return files
}

// salvageFiles salvages a store with some files, and opens the new one.
func salvageFiles(t *testing.T, files map[string][]byte) (*leat.DB, leat.Report) {
	ctx := t.Context()
	dir, dest := t.TempDir(), t.TempDir()
	or(0, os.Mkdir(filepath.Join(dir, "segments"), 0o700))
	for name, data := range files {
		or(0, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	report, err := leat.Salvage(ctx, dir, dest)
	t.Cleanup(func() {
		for i := 0; t.Failed() && i < len(report.Damage); i++ {
			t.Log(report.Damage[i])
		}
		if t.Failed() { // the store depends on timing, so -artifacts is the only way to have it again
			t.Log("copying the damaged store:", os.CopyFS(t.ArtifactDir(), os.DirFS(dir)))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if !maps.EqualFunc(files, readStore(dir), bytes.Equal) {
		t.Error("the original has changed")
	}
	db := or(leat.Open(ctx, dest, leat.MustExist()))
	t.Cleanup(func() { or(0, db.Close()) })
	return db, report
}

// salvage salvages a store with some files, and checks the new store against the report.
func (s *soundStore) salvage(t *testing.T, files map[string][]byte) (*leat.DB, leat.Report) {
	ctx := t.Context()
	db, report := salvageFiles(t, files)
	s.checkTransactions(t, db, report)
	checkKeptTotal(t, db, report)
	for relation := range salvagedRows {
		s.checkRows(t, db, report, relation)
	}
	for _, checked := range report.Relations {
		sql := fmt.Sprintf("SELECT count(*) FROM %q r WHERE r::TEXT LIKE '%%secret%%'", checked.Relation)
		if strings.HasPrefix(checked.Relation, "events") && or(leat.Select[int64](ctx, db, sql))[0] > 0 {
			t.Errorf("%s has erased rows", checked.Relation)
		}
	}
	if slices.ContainsFunc(report.Relations, func(c leat.Checked) bool { return c.Relation == "totals" }) {
		got, err := leat.Select[string](ctx, db, "SELECT who || n FROM totals ORDER BY 1")
		want := or(leat.Select[string](ctx, db, "SELECT who || count(*) FROM events GROUP BY who ORDER BY 1"))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("the view has %v (%v), and its query gives %v", got, err, want)
		}
		lacksRows := len(or(rowsByNumber(t, db, "events", "who"))) < len(s.rows["events"])
		isEarlier := reportHas(report, "", "the new store is as of")
		if lacksRows && !isEarlier && !reportHas(report, "totals", "built again") {
			t.Error("the view keeps the history of rows that are lost")
		}
	}
	checkFollowers(t, db, report)
	events, _ := rowsByNumber(t, db, "events", salvagedRows["events"])
	switch err := resume(t, db, "events", s.cursor); {
	case err == nil && len(events) < len(s.rows["events"]):
		t.Error("a cursor across a loss is taken")
	case err != nil && len(events) > 0 && !errors.Is(err, leat.ErrDiverged):
		t.Errorf("an old cursor gives %v", err)
	case err != nil && len(report.Damage) == 0:
		t.Errorf("nothing is lost, and an old cursor gives %v", err)
	}
	if _, err := db.Exec(ctx, "INSERT INTO sales VALUES ('new')"); err != nil && !errors.Is(err, leat.ErrNotFound) {
		t.Errorf("the new store takes no write: %v", err)
	}
	s.checkPackers(t, db, report)
	checkCounters(t, db, report)
	if err := db.Seal(ctx); err != nil {
		t.Errorf("the new store cannot be sealed: %v", err)
	}
	return db, report
}

// checkFollowers checks the transform, the timer, and a replay.
func checkFollowers(t *testing.T, db *leat.DB, report leat.Report) {
	ctx := t.Context()
	count := func(sql string) int64 {
		counts, err := leat.Select[int64](ctx, db, sql)
		if errors.Is(err, leat.ErrNotFound) {
			return 0
		}
		return or(counts, err)[0]
	}
	if count("SELECT count(*) - count(DISTINCT item) FROM copies") > 0 {
		t.Error("the transform has written a row twice")
	}
	if count("SELECT count(*) FROM leat_timers") == 0 && !reportHas(report, "leat_timers", "") {
		t.Error("the timer is lost and not reported")
	}
	left := count("SELECT count(*) FROM events")
	if left == 0 {
		return
	}
	for commit, err := range db.Subscribe(ctx, "events", leat.FromStart()) {
		if or(commit, err).Marker == messages.CaughtUp {
			break
		}
		left -= int64(commit.Rows.Len())
		if commit.Marker == messages.Erased && commit.Last != 3001 {
			t.Errorf("a loss is told as an erasure, at %d", commit.Last)
		}
	}
	if left != 0 {
		t.Errorf("a replay differs from a query by %d rows", left)
	}
}

func reportHas(report leat.Report, relation, words string) bool {
	return slices.ContainsFunc(report.Damage, func(d leat.Damage) bool {
		return d.Relation == relation && strings.Contains(d.Problem, words)
	})
}

// reportCovers reports whether a row is listed as lost or, if half is set, as perhaps part of a broken transaction.
func reportCovers(report leat.Report, relation string, seq int64, half bool) bool {
	return slices.ContainsFunc(report.Damage, func(d leat.Damage) bool {
		within := d.First > 0 && int64(d.First) <= seq && (d.Last == 0 || seq <= int64(d.Last))
		return d.Relation == relation && within && strings.Contains(d.Problem, "part of a transaction") == half
	})
}

// resume returns the error that a subscription from a cursor begins with.
func resume(t *testing.T, db *leat.DB, relation string, cursor leat.Cursor) error {
	for _, err := range db.Subscribe(t.Context(), relation, leat.After(cursor)) {
		return err
	}
	return nil
}

// checkTransactions checks that each note whose sale is lost is listed.
func (s *soundStore) checkTransactions(t *testing.T, db *leat.DB, report leat.Report) {
	sales, err := rowsByNumber(t, db, "sales", "item")
	notes, _ := rowsByNumber(t, db, "notes", "note")
	for seq, note := range notes {
		sale := strings.Replace(note, "note", "sale", 1)
		if err == nil && !slices.Contains(slices.Collect(maps.Values(sales)), sale) &&
			!reportCovers(report, "notes", seq, true) && !reportHas(report, "sales", "segments with no record") {
			t.Errorf("%q is kept without %q, and is not reported", note, sale)
		}
	}
}

// checkKeptTotal checks the view that has outlived some of its rows.
func checkKeptTotal(t *testing.T, db *leat.DB, report leat.Report) {
	totals, err := leat.Select[int64](t.Context(), db, "SELECT coalesce(n, 0)::BIGINT FROM visited")
	if errors.Is(err, leat.ErrNotFound) && reportHas(report, "", "A relation may be missing") {
		return
	}
	// The trimmed rows add up to 3, and the one that is held is 4.
	lacksHeldRow := slices.Equal(totals, []int64{3}) && reportCovers(report, "visits", 3, false)
	isRight := slices.Equal(totals, []int64{7}) || lacksHeldRow
	if err != nil || !isRight && !reportHas(report, "visited", "loses the effect") {
		t.Errorf("the view that keeps trimmed rows has %v (%v), which is not reported", totals, err)
	}
}

func (s *soundStore) checkRows(t *testing.T, db *leat.DB, report leat.Report, relation string) {
	got, err := rowsByNumber(t, db, relation, salvagedRows[relation])
	if errors.Is(err, leat.ErrNotFound) && reportHas(report, "", "A relation may be missing") {
		return
	} else if err != nil {
		t.Fatal(err)
	}
	if relation == "quotes" && or(db.Describe(t.Context(), relation)).Kind == messages.Stream {
		return // from segments alone, an attribute table is the stream of its observations
	}
	want := s.rows[relation]
	for seq, text := range want {
		if got[seq] == "" && !reportCovers(report, relation, seq, false) {
			t.Fatalf("row %d of %s, %q, is lost and not reported", seq, relation, text)
		}
	}
	if reportHas(report, "", "the new store is as of") && slices.ContainsFunc(s.rounds,
		func(tables map[string]map[int64]string) bool { return maps.Equal(tables[relation], got) }) {
		return
	}
	for seq, text := range got {
		mayBeBack := relation == "events" && seq <= 500 && reportHas(report, relation, "may be back")
		if text != want[seq] && !mayBeBack {
			t.Fatalf("row %d of %s is %q, and should be %q", seq, relation, text, want[seq])
		}
	}
}

func TestSalvageGivesNoWrongRowAndReportsEachLoss(t *testing.T) {
	s := makeSoundStore(t)
	lossless := func(t *testing.T, files map[string][]byte) {
		if _, report := s.salvage(t, files); len(report.Damage) > 0 {
			t.Error("nothing should be lost")
		}
	}
	t.Run("a sound store", func(t *testing.T) { lossless(t, s.files) })
	t.Run("a flipped bit in a record", func(t *testing.T) {
		files := maps.Clone(s.files)
		files["leat.db"] = bytes.ReplaceAll(files["leat.db"], []byte("sale 17"), []byte("sale 16"))
		lossless(t, files)
	})
	t.Run("a damaged stripe", func(t *testing.T) {
		files := maps.Clone(s.files)
		for name, file := range files {
			if strings.HasSuffix(name, ".parquet") && bytes.Contains(file, []byte("price")) && len(file) > 50_000 {
				files[name] = slices.Clone(file)
				files[name][len(file)/2] ^= 1
			}
		}
		db, _ := s.salvage(t, files)
		kept := len(or(rowsByNumber(t, db, "events", "who")))
		if all := len(s.rows["events"]); kept == all || kept < all-1024 {
			t.Errorf("%d rows of %d are kept", kept, all)
		}
	})
	for name, page := range map[string]int{"meta page 0": 0, "meta page 1": 1, "the root": rootPage(s.files)} {
		t.Run("without "+name, func(t *testing.T) {
			db, _ := s.salvage(t, withoutPage(s.files, page))
			for _, relation := range []string{"events", "stock"} {
				if !maps.Equal(or(rowsByNumber(t, db, relation, salvagedRows[relation])), s.rows[relation]) {
					t.Errorf("%s is not whole", relation)
				}
			}
		})
	}
	t.Run("segments alone", func(t *testing.T) {
		files := maps.Clone(s.files)
		maps.DeleteFunc(files, func(name string, _ []byte) bool { return !strings.HasPrefix(name, "segments/") })
		db, _ := s.salvage(t, files)
		if kept := len(or(rowsByNumber(t, db, "events", "who"))); kept != 2450 {
			t.Errorf("%d sealed rows are kept", kept)
		}
	})
	// Which pages are free, and what they have, differs from store to store.
	const casesPerStore = 50
	stores := []*soundStore{s}
	for len(stores)*casesPerStore < *salvageCases {
		stores = append(stores, makeSoundStore(t))
	}
	for seed := range uint64(*salvageCases) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := stores[seed/casesPerStore]
			s.salvage(t, s.damage(rand.New(rand.NewPCG(seed, 18))))
		})
	}
}

func TestSalvageNeedsAStoreAndANewPlaceOutsideIt(t *testing.T) {
	ctx, dir, taken := t.Context(), t.TempDir(), t.TempDir()
	refused := func(dir, dest string, want error) {
		t.Helper()
		if _, err := leat.Salvage(ctx, dir, dest); !errors.Is(err, want) {
			t.Errorf("got %v, and not %v", err, want)
		}
	}
	refused(dir, taken, leat.ErrNotFound)
	or(0, or(leat.Open(ctx, dir)).Close())
	refused(dir, filepath.Join(dir, "saved"), leat.ErrInvalid)
	or(leat.Salvage(ctx, dir, taken))
	refused(dir, taken, leat.ErrExists)
}
