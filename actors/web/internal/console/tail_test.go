//go:build browser

package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestARelationShowsItsSchemaAndThroughput(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM logs (session TEXT NOT NULL, line INTEGER NOT NULL, body TEXT)
		KEY (session) IDENTITY (session, line)`)
	p := visit(t, s.url+"#relation")
	p.lists("#schema tr", "session | TEXT NOT NULL | keyidentity", "line | INTEGER NOT NULL | identity", "body | TEXT")
	p.shows("#plot-reading b", "0")

	s.exec("INSERT INTO logs SELECT 's', i, NULL FROM range(1234) r(i)")
	p.shows("#relation-facts div:first-child dd", "1,234")
	p.holds(`[...document.querySelector('#plot polyline').points].some(({y}) => y <= 50)`)
}

func TestATailIsFilteredByKey(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM logs (session TEXT, n INTEGER) KEY (session); INSERT INTO logs VALUES ('a&b', 1), ('c', 2)")
	p := visit(t, s.url+"#relation")
	p.lists(tailRows, "1 | insert | a&b | 1", "2 | insert | c | 2")

	p.fill("#tail-key", "a&b")
	p.press(kb.Enter)
	p.lists(tailRows, "1 | insert | a&b | 1")
	s.exec("INSERT INTO logs VALUES ('c', 3), ('a&b', 4)")
	p.lists(tailRows, "1 | insert | a&b | 1", "4 | insert | a&b | 4")

	s.exec("INSERT INTO logs SELECT 'c', 0 FROM range(2000)")
	p.do(chromedp.Reload())
	p.shows("#tail .blank p", "No changes with this key after number 1,004.")
	p.click("#tail .blank button")
	p.lists(tailRows, "1 | insert | a&b | 1", "4 | insert | a&b | 4")
}

func TestARowLeadsToItsCompositeKey(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE TABLE t (region TEXT, id BIGINT, n INTEGER, PRIMARY KEY (region, id));
		INSERT INTO t VALUES ('eu', 9007199254740993, 1), ('eu', 9007199254740992, 1);
		UPDATE t SET n = 2 WHERE id % 2 = 1; DELETE FROM t WHERE n = 2`)
	p := visit(t, s.url+"#relation")
	p.click(tailRows + ".update td")
	p.shows("#inspector .was", "1")
	p.click("#inspector-actions button")
	p.lists(tailRows,
		"1 | insert | eu | 9007199254740993 | 1",
		"3 | update | eu | 9007199254740993 | 2",
		"4 | delete | eu | 9007199254740993 | 2")

	p.fill("#tail-key", "eu")
	p.press(kb.Enter)
	p.shows("#tail-problem code", "invalid")
}

func TestATailFollowsMigrationsAndANewGeneration(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (a INTEGER, b TEXT); INSERT INTO s VALUES (1, 'old')")
	p := visit(t, s.url+"#relation")
	p.lists(tailRows, "1 | insert | 1 | old")
	s.exec("ALTER STREAM s DROP COLUMN b; ALTER STREAM s ADD COLUMN b TEXT; INSERT INTO s VALUES (2, 'new')")
	p.lists(tailRows, "1 | insert | 1 | NULL", "2 | insert | 2 | new")

	s.exec("DROP STREAM s")
	p.shows("#no-relation h1", "No such relation")
	s.exec("CREATE STREAM s (c BOOLEAN); INSERT INTO s VALUES (true)")
	p.lists(tailRows, "1 | insert | true")
}

func TestATailResumesWithNoGapAndNoDuplicate(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (word TEXT); INSERT INTO s VALUES ('one')")
	p := visit(t, s.url+"#relation")
	want := []string{"1 | insert | one"}
	p.lists(tailRows, want...)

	s.cutAt.Store(new("three"))
	s.exec("INSERT INTO s VALUES ('two'), ('three')")
	want = append(want, "2 | insert | two", "3 | insert | three")
	p.lists(tailRows, want...)
	if s.cutAt.Load() != nil {
		t.Fatal("the commit was not cut")
	}

	s.disconnect()
	p.shows("#tail-state", "Reconnecting")
	p.shows("#connection", "Offline")
	s.exec("INSERT INTO s VALUES ('four')")
	s.down.Store(false)
	want = append(want, "4 | insert | four")
	p.lists(tailRows, want...)
	p.shows("#connection", "Connected")

	p.click("#tail-pause")
	await(t, "open requests", 0, s.streaming.Load)
	s.exec("INSERT INTO s VALUES ('five')")
	p.shows("#tail-state", "Paused")
	p.click("#tail-pause")
	p.lists(tailRows, append(want, "5 | insert | five")...)
	p.shows("#tail-count", "5 changes")
}

func TestAHiddenTabGivesUpItsConnection(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := visit(t, s.url+"#relation")
	p.shows("#tail-state", "Live")
	setHidden := func(hidden string) {
		eval[chromedp.Void](p, `Object.defineProperty(document, 'hidden', {value: `+hidden+`, configurable: true});
			document.dispatchEvent(new Event('visibilitychange'))`)
	}
	setHidden("true")
	await(t, "open requests", 0, s.streaming.Load)
	s.exec("INSERT INTO s VALUES (7)")
	setHidden("false")
	p.lists(tailRows, "1 | insert | 7")
}

func TestAKeyThatIsNullIsFollowed(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM s (a TEXT, b TEXT); INSERT INTO s VALUES (NULL, ' x'), ('null', ' x');
		CREATE MATERIALIZED VIEW one AS SELECT a, count(*) AS n FROM s GROUP BY a;
		CREATE MATERIALIZED VIEW two AS SELECT a, b, count(*) AS n FROM s GROUP BY a, b`)
	s.has("SELECT (FROM one SELECT count(*)) + (FROM two SELECT count(*))", "4")
	s.exec("INSERT INTO s VALUES (NULL, ' x'), ('null', ' x')")
	for _, view := range []string{"one", "two"} {
		p := visit(t, s.url+"#relation="+view)
		p.click(tailRows + ".update:has(.null) td")
		p.click("#inspector-actions button")
		p.shows(tailRows+" td:nth-child(4)", "NULL", "NULL")
		p.do(chromedp.Reload())
		p.shows(tailRows+" td:nth-child(4)", "NULL", "NULL")

		p.click("#tail-all")
		p.shows("#tail-count", "4 changes")
		p.fill("#tail-key", map[string]string{"one": "null", "two": `["null", " x"]`}[view])
		p.press(kb.Enter)
		p.shows(tailRows+" td:nth-child(4)", "null", "null")
	}
}
