//go:build browser

package console_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat/actors/web"
)

// load gives a file to the dialog that adds rows.
func (p *tab) load(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.t.TempDir(), name)
	check(p.t, os.WriteFile(path, []byte(content), 0o600))
	p.do(chromedp.SetUploadFiles("#add-file", []string{path}))
}

// has waits until a query's rows are these.
func (s *site) has(sql string, want ...string) {
	s.t.Helper()
	await(s.t, sql, append([]string{}, want...), func() []string { return s.rows(sql) })
}

func TestANewcomerGetsFromAnEmptyStoreToRows(t *testing.T) {
	s := serve(t, web.WithToken("writer", web.ReadWrite), noAnonymous)
	p := visit(t, s.url+"#token=writer")
	p.click("#no-overview .example button")
	p.click("#sql-run")
	p.click("#relations a")
	p.click("#tail .blank button")
	p.click("#add-send")
	p.lists(tailRows, "1 | insert | text | 1")

	p.load("clicks.jsonl", `{"page":"/json","ms":2}`)
	p.shows("#add-outcome", "Committed 1 change, through number 2.")
	p.load("clicks.csv", "\ufeffms,page\r\n3,\"/a,\"\"b\"\"\"\r\n,/csv")
	p.shows("#add-outcome", "Committed 2 changes, through number 4.")
	s.has("FROM clicks", "text | 1", "/json | 2", `/a,"b" | 3`, "/csv | NULL")
}

func TestTheExampleRowAndItsCommandSuitAnyRelation(t *testing.T) {
	s := serve(t, web.WithToken("writer", web.ReadWrite), noAnonymous)
	const name = `"it's $(a/b)"`
	s.exec(`CREATE STREAM ` + name + ` ("a'; b" TEXT, b BOOLEAN, d DECIMAL(2,2), day DATE, t TIME, ts TIMESTAMP,
		i INTERVAL, u UUID, raw BLOB, fixed BYTES(3), j JSON, l INTEGER[], s STRUCT(a INTEGER), m MAP(TEXT, INTEGER))`)
	p := visit(t, s.url+"#token=writer&relation")
	p.click("#relation-add")
	curl := eval[string](p, "document.querySelector('#add-commands li:last-child code').textContent")
	shell := exec.CommandContext(t.Context(), "sh", "-c", curl)
	shell.Env = append(os.Environ(), "LEAT_TOKEN=writer")
	said, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", curl, err, said)
	}
	s.has("SELECT count(*) FROM "+name, "1")
}

func TestABadValueIsShownWithItsRowAndColumn(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (word TEXT, n INTEGER, l INTEGER[], b BOOLEAN)")
	p := visit(t, s.url+"#sql")
	p.runSQL("INSERT INTO s (word, n) VALUES ('a', 1), ('b', 'two')")
	p.shows("#sql-problem .place", "row 2, column n")

	p.click("#tab-relation")
	p.click("#relation-add")
	for _, c := range []struct{ file, place string }{
		{"word;n\na;1\nb;2\nc;x\n", "row 3, column n"},
		{"word,l\na,\"[1],\"\"n\"\":5\"\n", "row 1, column l"},
		{"word,n\na,1\nb\n", "row 2"},
		{"word\n\"a\n", "row 1"},
	} {
		p.load("rows.csv", c.file)
		p.shows("#add-problem .place", c.place)
	}
	p.load("rows.csv", "word\ncaf\xe9\n")
	p.says("#add-problem", "UTF-8")

	p.load("rows.tsv", "word\tl\tb\n\"\"\t\"[1,\n2]\"\tTRUE\n")
	s.has("FROM s", " | NULL | [1,2] | true")
}

func TestOneGestureIsOneCommit(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := visit(t, s.url+"#sql")
	p.fill("#sql", "INSERT INTO s VALUES (1)")
	p.click("#sql-run")
	p.shows("#sql-state", "Done")

	// The second click of a double click, and the repeat of a held key, come when the write is done.
	x, y := p.centre("#sql-run")
	p.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: "keyDown", Key: "Enter", Text: "\r", Modifiers: 2, AutoRepeat: new(true),
	})
	check(t, err)
	p.shows("#sql-state", "Done")

	// A statement is not sent again while it is on its way.
	resume := s.suspend()
	p.runSQL("INSERT INTO s VALUES (2)")
	p.runSQL("INSERT INTO s VALUES (2)")
	resume()
	p.shows("#result .blank", "Committed 1 change, through number 2.")
	if n := s.statements.Load(); n != 2 {
		t.Errorf("two statements made %d requests", n)
	}
}

func TestAWriteWhileSignedOutIsNotSentAfterSigningIn(t *testing.T) {
	s := serve(t, web.WithToken("writer", web.ReadWrite), noAnonymous)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := visit(t, s.url+"#sql")
	p.holds("document.activeElement?.id === 'token'")
	p.press(kb.Escape)
	p.runSQL("INSERT INTO s VALUES (1)")
	p.says("#sql-problem", "It was not run")

	p.click("#sql-problem button")
	p.press("writer" + kb.Enter)
	p.shows("#connection", "Connected")
	p.runSQL("INSERT INTO s VALUES (2)")
	p.shows("#result .blank", "Committed 1 change, through number 1.")
	s.has("FROM s", "2")
}

func TestADraftOutlastsALookAtTheHistory(t *testing.T) {
	p := visit(t, serve(t).url+"#sql")
	p.runSQL("SELECT 1")
	for _, draft := range []string{"SELECT 'unfinished", "ERASE FROM people WHERE name = 'secret'"} {
		p.fill("#sql", draft)
		p.choose("#sql-history", 1)
		p.holds("document.getElementById('sql').value !== " + literal(draft))
		p.choose("#sql-history", 1)
		p.holds("document.getElementById('sql').value === " + literal(draft))
	}
	if eval[bool](p, "JSON.stringify(sessionStorage).includes('secret')") {
		t.Error("the values of an erasure were stored")
	}
}
