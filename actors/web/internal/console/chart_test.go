//go:build browser

package console_test

import "testing"

func TestALiveResultIsCharted(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM s (city TEXT, seen TIMESTAMP, n BIGINT);
		INSERT INTO s VALUES ('<b>', '2024-01-01 10:00', 10), ('Oslo', '2024-01-01 10:00', 40)`)
	p := visit(t, s.url+"#sql")
	p.runSQL("STREAM SELECT city, sum(n) AS total, count(*) AS c FROM s GROUP BY city ORDER BY city")
	p.click("#chart-toggle")
	widths := func() []string {
		return eval[[]string](p, visibleElements(".length span")+".map((e) => e.style.width)")
	}
	p.shows(".bars :is(.label, .number)", "<b>", "10", "Oslo", "40")
	await(t, "the bars", []string{"25%", "100%"}, widths)
	s.exec("INSERT INTO s VALUES ('<b>', '2024-01-01 12:00', 70), ('Oslo', '2024-01-01 11:00', NULL)")
	await(t, "the bars", []string{"100%", "50%"}, widths)
	p.choose("#chart-y", 1)
	p.shows(".bars .number", "2", "2")

	p.runSQL("STREAM FROM s")
	p.shows("#chart .legend > span", "<b>", "Oslo")
	p.shows("#chart .times span", "10:00:00", "11:00:00", "12:00:00")
	p.shows("#chart .rates span", "70", "40", "10")
	p.holds(`document.querySelector('#chart .series-0').getAttribute('points').startsWith('0.00,100.00 100.00,0.00')`)
}
