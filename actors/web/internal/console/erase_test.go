//go:build browser

package console_test

import "testing"

func TestTheHistoryKeepsNoErasure(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM logs (who TEXT); INSERT INTO logs VALUES ('planted'), ('bob')")
	p := visit(t, s.url+"#sql")
	p.runSQL("erase FROM logs WHERE who = 'planted'")
	p.shows("#result .blank", "Erased 1 row.")
	p.runSQL("FROM logs")
	p.lists(resultRows, "bob")
	p.holds(`[...document.getElementById('sql-history').options].map((o) => o.text).join() === 'History,FROM logs'`)
	p.holds(`!JSON.stringify([{...sessionStorage}, {...localStorage}, location.href]).includes('planted')`)
}
