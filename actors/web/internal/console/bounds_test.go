//go:build browser

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/heapprofiler"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// isSmall checks the page's memory and its number of elements. Each test offers it far more than is allowed here.
func (p *tab) isSmall() {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, heapprofiler.CollectGarbage, cdp.Empty{})
	check(p.t, err)
	heap, err := chromedp.Call(p.ctx, runtime.GetHeapUsage, cdp.Empty{})
	check(p.t, err)
	megabytes := (heap.UsedSize + heap.BackingStorageSize) / 1e6
	elements := eval[int](p, "document.querySelectorAll('*').length")
	p.t.Logf("the page has %.1f MB and %d elements", megabytes, elements)
	if megabytes > 40 || elements > 3000 {
		p.t.Error("that is too much")
	}
}

func TestATailKeepsOnlyItsNewestChanges(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER, body TEXT)")
	p := visit(t, s.url+"#relation")
	p.shows("#tail-state", "Live")
	s.exec("INSERT INTO s SELECT i, repeat('x', 1000) FROM range(100000) r(i)")
	p.shows("#tail-count", "newest 1,000 of 100,000 changes")
	p.shows(tailRows+":last-child td:first-child", "100000")
	p.isSmall()

	s.exec("INSERT INTO s SELECT i, repeat('é', 2000000) FROM range(25) r(i)")
	p.shows("#tail-count", "newest 8 of 100,025 changes")
	p.isSmall()
}

func TestAHugeResultIsCutAndSaysSo(t *testing.T) {
	s := serve(t)
	p := visit(t, s.url+"#sql")
	p.runSQL("SELECT i, repeat('x', 100) FROM range(1000000) r(i)")
	p.shows("#sql-count", "first 10,000 rows only: the result has more")
	await(t, "open requests", 0, s.streaming.Load)
	p.isSmall()

	eval[chromedp.Void](p, "document.getElementById('result').focus()")
	p.press(kb.End + kb.Enter)
	p.shows("#inspector dd:first-of-type", "9999")
	p.holds(`document.getElementById('result-selected').getBoundingClientRect().bottom <=
		document.getElementById('result').getBoundingClientRect().bottom`)
}

func TestAHugeLiveResultIsCountedAndHeldInPart(t *testing.T) {
	s := serve(t)
	s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, body TEXT)")
	s.exec("INSERT INTO t SELECT i, repeat('x', 1000) FROM range(50000) r(i)")
	p := visit(t, s.url+"#sql")
	p.runSQL("STREAM SELECT * FROM t")
	p.shows("#sql-count", "first 10,000 of 50,000 rows")

	// A row beyond those held must not take the place of one that leaves.
	s.exec("DELETE FROM t WHERE id IN (0, 20000); INSERT INTO t VALUES (60000, 'last')")
	p.shows("#sql-count", "first 9,999 of 49,999 rows")
	s.exec("DELETE FROM t WHERE id < 12000")
	p.shows("#sql-count", "first 10,000 of 38,000 rows")
	p.shows(resultRows+":first-child td:first-child", "12000")
	p.isSmall()

	s.exec("CREATE STREAM s (n INTEGER)")
	p.runSQL("STREAM SELECT n FROM s")
	p.shows("#result .blank", "No rows yet.")
	s.exec("INSERT INTO s SELECT * FROM range(25000)")
	p.shows("#sql-count", "newest 10,000 of 25,000 rows")
	p.shows(resultRows+":last-child td:first-child", "24999")
}

func TestAWideRowIsWholeOnlyWhenOpened(t *testing.T) {
	columns := make([]string, 1000)
	for i := range columns {
		columns[i] = fmt.Sprintf("%d AS c%[1]d", i)
	}
	p := visit(t, serve(t).url+"#sql")
	p.runSQL("SELECT " + strings.Join(columns, ",") + " FROM range(3)")
	p.shows("#result .undrawn", "Open a row for 900 more columns")
	p.click(resultRows + " td")
	p.shows("#inspector dd:last-child", "999")
}
