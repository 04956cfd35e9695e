//go:build browser

package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAPausedTailKeepsItsPlaceAndKeyWhileOtherPagesAreShown(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM logs (k TEXT) KEY (k); CREATE STREAM other (n INTEGER);
		INSERT INTO logs SELECT ['a', 'b'][i % 2 + 1] FROM range(600) r(i)`)
	p := visit(t, s.url+"#relation=logs&key=a")
	p.shows("#tail-count", "300 changes")
	p.click("#tail-pause")
	p.shows("#tail-state", "Paused")
	eval[chromedp.Void](p, `new Promise((onscroll) => {
		Object.assign(document.getElementById('tail'), {onscroll, scrollTop: 2600});
	}).then(() => {})`)
	s.exec("INSERT INTO logs VALUES ('a'), ('b')")

	for _, trip := range []struct{ away, sign, back string }{
		{"#tab-sql", "#sql", "#tab-relation"},
		{"#relations li:last-child a", "#tail .blank button", "#relations li:first-child a"},
	} {
		p.click(trip.away)
		p.centre(trip.sign)
		p.click(trip.back)
		p.shows("#relation-facts div:first-child dd", "602")
		p.shows("#tail-state, #tail-count", "Paused", "300 changes")
		p.holds("document.getElementById('tail-key').value === 'a'")
		p.holds("document.getElementById('tail').scrollTop === 2600")
	}
	p.click("#tail-pause")
	p.shows("#tail-state, #tail-count", "Live", "301 changes")
}

func TestALongPauseLeavesAMarkedGapThatCanBeRead(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER); INSERT INTO s VALUES (1), (2)")
	p := visit(t, s.url+"#relation")
	p.shows("#tail-count", "2 changes")
	p.click("#tail-pause")
	s.exec("INSERT INTO s SELECT * FROM range(3, 3503)")
	p.click("#tail-pause")
	p.shows("#tail-state, #tail-count", "Live", "1,002 of 3,502 changes")
	p.lists(tailRows+":nth-child(-n+4)", "1 | insert | 1", "2 | insert | 2",
		"Changes 3 to 2,502 are not shown. Open this line to page through them.", "2503 | insert | 2503")

	p.click(tailRows + ".omitted span")
	p.shows("#tail-state, #tail-count", "Paused", "1,000 changes")
	p.lists(tailRows+":first-child", "3 | insert | 3")
	p.click("#tail-pause")
	p.shows("#tail-state, #tail-count", "Live", "2,000 of 3,500 changes")
	p.says(tailRows+".omitted", "Changes 1,003 to 2,502 are")
}
