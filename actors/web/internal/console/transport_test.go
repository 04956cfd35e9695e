//go:build browser

package console_test

import (
	"fmt"
	"testing"
)

// followBoth has a window run a live query of the stream s, and show its tail.
func followBoth(t *testing.T, url string) *tab {
	t.Helper()
	p := visit(t, url)
	p.click("#tab-sql")
	p.runSQL("STREAM SELECT count(*) FROM s")
	p.shows("#sql-state", "Live")
	p.click("#tab-relation")
	p.shows("#tail-state", "Live")
	return p
}

func TestWindowsDoNotUseUpTheBrowsersConnections(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	var windows []*tab
	for range 4 {
		windows = append(windows, followBoth(t, s.url))
	}
	await(t, "open requests", 8, s.streaming.Load)
	for i, p := range windows {
		p.click("#relation-add")
		p.click("#add-send")
		p.shows("#add-outcome", fmt.Sprintf("Committed 1 change, through number %d.", i+1))
	}
	for _, p := range windows {
		p.shows("#tail-count", "4 changes")
		p.shows("#relation-facts div:first-child dd", "4")
	}
}

func TestASilentServerIsLostContactUntilItIsHeard(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := followBoth(t, s.url)
	resume := s.suspend()
	p.shows("#connection, #tail-state", "Lost contact", "Lost contact")
	p.says("#server-problem", "may be out of date")
	p.click("#tab-sql")
	p.shows("#sql-state", "Lost contact")

	resume()
	s.exec("INSERT INTO s VALUES (1)")
	p.shows("#connection, #sql-state", "Connected", "Live")
	p.lists(resultRows, "1")
}

func TestAProxyThatPassesNoWebSocketStillServes(t *testing.T) {
	s := serve(t)
	s.noSockets.Store(true)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := followBoth(t, s.url)
	s.exec("INSERT INTO s VALUES (7)")
	p.lists(tailRows, "1 | insert | 7")
}
