//go:build browser

package console_test

import (
	"context"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/call"
)

func TestSubscribersAreListedWithTheirLag(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM s (word TEXT); CREATE TRANSFORM parse INTO numbers AS SELECT word::INTEGER AS n FROM s`)
	ctx, leave := context.WithCancel(call.WithPeer(t.Context(), "<b>mail room</b>"))
	left := make(chan struct{})
	go func() {
		defer close(left)
		for _, err := range s.db.Subscribe(ctx, "s", leat.Named("mailer"), leat.FromStart()) {
			if err != nil && ctx.Err() == nil {
				t.Error(err)
			}
			<-ctx.Done()
		}
	}()
	p := visit(t, s.url+"#subscribers")
	const mailer = `[...document.querySelectorAll('#subscribers tr')]
		.some((row) => row.textContent.startsWith('smailer<b>mail room</b>subscription'))`
	p.holds(mailer)

	s.exec("INSERT INTO s VALUES ('1'); INSERT INTO s VALUES ('two'), ('3')")
	p.shows("#derived tbody td:nth-child(2)", "parse", "mailer")
	p.shows("#derived .lag", "2", "3")
	p.shows("#derived .state", "Stalled", "Behind")

	leave()
	<-left
	p.holds("!" + mailer)
}

func TestASharedSubscriptionShowsItsBacklog(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM s (n INTEGER); CREATE SUBSCRIPTION mail ON s WITH (shared = true);
		INSERT INTO s VALUES (1), (2)`)
	p := visit(t, s.url+"#subscribers")
	p.shows("#derived .words", "shared subscription")
	p.shows("#derived .note", "2 pending, 0 in flight, 0 workers, 0 parked")
	p.click("#derived a")
	p.shows("#relation-name", "mail_parked")
}

func TestARelationShowsItsConstraints(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM s (a INT UNIQUE, "<b>" INT, c INT); CREATE UNIQUE INDEX pair ON s ("<b>", c)`)
	p := visit(t, s.url+"#relation")
	p.shows("#schema .tag", "unique")
	const rules = `document.querySelector('#schema .definition').textContent`
	p.holds(`/s_a_key.*UNIQUE.*\n.*pair.*UNIQUE \("<b>", /.test(` + rules + `)`)
}

func TestTheKeyboardIsEnough(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM a (n INTEGER); CREATE STREAM b (k TEXT) KEY (k); INSERT INTO b VALUES ('x'), ('y'), ('z')")
	p := visit(t, s.url+"#relation")
	p.shows("#relation-name", "a")
	p.press("/b" + kb.ArrowDown + kb.Enter)
	p.shows("#tail-count", "3 changes")

	p.press("k" + kb.Tab + kb.Tab + kb.Tab + kb.Tab + kb.ArrowDown + kb.ArrowDown + kb.Enter)
	p.shows("#inspector dd", "y")
	p.press(kb.Escape)
	p.holds("document.activeElement.id === 'tail'")
	p.press("p")
	p.shows("#tail-state", "Paused")
	p.press("a" + kb.Tab + kb.Enter)
	p.shows("#add-outcome", "Committed 1 change, through number 4.")
	p.press(kb.Escape + "o")
	p.shows("h1", "Overview")
	p.press("t")
	p.shows("h1", "Timers")
	p.press("s")
	p.shows("h1", "Subscribers")
	p.press("q")
	p.holds("document.activeElement.id === 'sql'")
	p.press("select 'prs'" + kb.Tab + kb.Enter)
	p.lists(resultRows, "prs")
}

func (p *tab) prefer(scheme string) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	check(p.t, err)
}

func TestTheThemeIsTheSystemsUntilOneIsChosen(t *testing.T) {
	const dark = `getComputedStyle(document.body).backgroundColor.match(/\d+/g).every((part) => part < 60)`
	p := visit(t, serve(t).url)
	p.prefer("light")
	p.holds("!" + dark)
	p.prefer("dark")
	p.holds(dark)
	p.click("#theme")
	p.do(chromedp.Reload())
	p.holds("!" + dark)
}

// fits holds if nothing but a table scrolls sideways, and every control is within the window's width.
const fits = `[...document.querySelectorAll('html, main, #top, .bar, .listing, .troubles, #diagram, #chart, dialog')]
		.every((e) => e.scrollWidth <= e.clientWidth) &&
	[...document.querySelectorAll('button, input, select, textarea, main a, #tabs a')]
		.filter((e) => e.checkVisibility()).map((e) => e.getBoundingClientRect())
		.every(({left, right, width}) => left >= 0 && right <= innerWidth && width >= 24)`

func TestANarrowWindowScrollsOnlyItsTablesSideways(t *testing.T) {
	const long = "a_stream_whose_name_is_much_too_long_for_the_screen_of_a_phone"
	s := serve(t)
	s.exec(`CREATE STREAM ` + long + ` (a_column_with_a_long_name_as_well TEXT, b TEXT, n INTEGER) KEY (b);
		CREATE TRANSFORM the_transform_of_` + long + ` INTO numbers AS SELECT b::INTEGER AS n FROM ` + long + `;
		INSERT INTO ` + long + ` VALUES (repeat('x', 200), 'b', 1)`)
	p := visit(t, s.url)
	p.do(chromedp.EmulateViewport(340, 700))
	for _, step := range []struct{ click, awaited string }{
		{"#tab-overview", "#troubles button"},
		{".node", tailRows},
		{tailRows + " td", "#inspector dd"},
		{"#inspector-actions button", "#tail-all"},
		{"#relation-add", "#add-commands li"},
		{"#add .controls button", "#relation-query"},
		{"#relation-query", "#sql-run"},
		{"#sql-run", resultRows},
		{"#chart-toggle", ".bars"},
		{"#tab-subscribers", "#derived button"},
		{"#tab-timers", "#timers .blank p"},
	} {
		p.click(step.click)
		p.centre(step.awaited)
		if !eval[bool](p, fits) {
			t.Errorf("after a click on %s the page does not fit", step.click)
		}
	}
}
