//go:build browser

package console_test

import "testing"

func TestAStalledViewIsNotShownAsLive(t *testing.T) {
	for panel, open := range map[string]func(*testing.T, *site) *tab{
		"#tail": func(t *testing.T, s *site) *tab { return visit(t, s.url) },
		"#sql": func(t *testing.T, s *site) *tab {
			p := visit(t, s.url+"#sql")
			p.runSQL("STREAM FROM numbers")
			return p
		},
	} {
		t.Run(panel, func(t *testing.T) {
			s := serve(t)
			s.exec("CREATE TABLE words (word TEXT PRIMARY KEY)")
			s.exec("CREATE MATERIALIZED VIEW numbers AS SELECT word::INT AS n FROM words")
			p := open(t, s)
			p.shows(panel+"-state", "Live")

			s.exec("INSERT INTO words VALUES ('two')")
			p.shows(panel+"-state", "Stalled")
			p.holds(`document.querySelector('` + panel + `-problem p').textContent.includes("'two'")`)

			s.exec("DELETE FROM words; ALTER MATERIALIZED VIEW numbers RESUME")
			p.shows(panel+"-state", "Live")
			p.holds(`document.querySelector('` + panel + `-problem').hidden`)
		})
	}
}
