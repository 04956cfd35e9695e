//go:build browser

package console_test

import "testing"

func TestAStalledViewIsNotShownAsLive(t *testing.T) {
	for panel, open := range map[string]func(*testing.T, *site) *tab{
		"#tail": func(t *testing.T, s *site) *tab { return visit(t, s.url+"#relation") },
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

func TestWhatIsOpenedDuringAStallSaysSoAndWhy(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE TABLE words (word TEXT PRIMARY KEY);
		CREATE MATERIALIZED VIEW numbers AS SELECT word::INT AS n FROM words;
		CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM numbers`)
	s.has("FROM total", "0")
	s.exec("INSERT INTO words VALUES ('two')")
	p := visit(t, s.url+"#subscribers")
	p.shows("#derived .state", "Stalled", "Stalled")
	p.click("#tab-sql")
	p.runSQL("STREAM FROM total")
	p.shows("#sql-state", "Stalled")
	p.says("#sql-problem", "'two'")
	for _, view := range []string{"numbers", "total"} {
		p.click("#relations a[title=" + view + "]")
		p.shows("#relation-name, #tail-state, #relation-troubles h3", view, "numbers has stalled", "Stalled")
		p.says("#relation-troubles .cause", "'two'")
	}

	s.exec("UPDATE words SET word = '2'")
	p.click("#relation-troubles button")
	p.shows("#tail-state, #relation-troubles", "Live")
	p.click("#tab-sql")
	p.shows("#sql-state", "Live")
	p.lists(resultRows, "1")
}
