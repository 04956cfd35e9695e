//go:build browser

package console_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

// pipeline has a transform that stalls on a word which is no number.
const pipeline = `CREATE STREAM words (word TEXT); CREATE TABLE "<b>" (id INTEGER PRIMARY KEY);
	CREATE TRANSFORM parse INTO numbers AS SELECT word::INTEGER AS n FROM words;
	CREATE MATERIALIZED VIEW total AS SELECT count(*) AS c FROM numbers JOIN "<b>" ON n = id;
	CREATE SUBSCRIPTION audit ON words`

func TestTheDiagramShowsWhatFeedsWhatWithRateLagAndStalls(t *testing.T) {
	s := serve(t)
	s.exec(pipeline)
	p := visit(t, s.url)
	p.shows("#overview-state", "No problems")
	p.shows(".node .name", "<b>", "words", "parse", "numbers", "total", "audit")
	p.holds(`document.querySelector('.node[title^=total]').title === 'total, fed by numbers, <b>'`)
	p.holds(`document.querySelectorAll('#diagram path').length === 5`)

	s.exec("INSERT INTO words SELECT i::TEXT FROM range(500) r(i)")
	p.says(".node[title=words] .rate", "/s")
	s.exec("INSERT INTO words VALUES ('two')")
	p.says(".node[title^=audit] .health", "lag 501")
	p.says(".node[title^=parse] .health", "stalled, lag 1")
	p.shows(".node[title^=total] .health", "waits for a stall")
	p.shows("#trouble-count, #troubles h3", "1", "parse has stalled")

	// The focus stays on a box while its figures change.
	eval[chromedp.Void](p, "document.querySelector('.node[title=words]').focus()")
	s.exec("INSERT INTO words VALUES ('3')")
	p.shows(".node[title=words] .health", "last change 502")
	p.press(kb.Enter)
	p.shows("#relation-name", "words")
}

func TestAReadOnlyTokenSeesAStallAndCannotResumeIt(t *testing.T) {
	s := serve(t, web.WithToken("reader", web.ReadOnly), noAnonymous)
	s.exec(pipeline + "; INSERT INTO words VALUES ('two')")
	p := visit(t, s.url+"#token=reader")
	p.click("#troubles button")
	p.shows("#notice :is(code, .problem button)", "unauthorized", "Enter a token")
	p.click(".node[title=words]")
	p.click("#relation-add")
	p.click("#add-send")
	p.shows("#add-problem code", "unauthorized")
}

func TestParkedChangesAreShownAndRetried(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM s (n INTEGER); CREATE SUBSCRIPTION mail ON s WITH (shared = true, max_attempts = 1);
		INSERT INTO s VALUES (7)`)
	var attempts atomic.Int64
	var worker sync.WaitGroup
	t.Cleanup(worker.Wait)
	worker.Go(func() {
		_ = leat.Work(t.Context(), s.db, "mail", 1, func(context.Context, *leat.Job[leat.Row]) error {
			if attempts.Add(1) == 1 {
				return errors.New("the mail server is away")
			}
			return nil
		})
	})
	p := visit(t, s.url)
	p.says(".node[title^='mail,'] .health", "1 parked")
	p.click("#troubles a")
	p.says(tailRows, `{"n":7}`)
	p.says(tailRows, "the mail server is away")
	p.click("#relation-troubles button")
	p.shows("#notice-done, #relation-troubles", "The parked changes of mail go to its workers again.")
	await(t, "attempts", 2, attempts.Load)
}

func TestPendingTimersAreListedAndCancelled(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := visit(t, s.url+"#timers")
	p.shows("#timers .blank", "No timer is pending.")
	for name, year := range map[string]int{"it's later": 2300, "sooner": 2200} {
		due := leat.At(time.Date(year, 1, 2, 0, 0, 0, 0, time.UTC))
		_, err := s.db.Append(t.Context(), "s", messages.JSON([]byte(`{"n":1}`)), due, leat.Timer(name))
		check(t, err)
	}
	const rows, sooner = "#timers .rows tr", "sooner | s | 2200-01-02T00:00:00Z | NULL"
	p.lists(rows, sooner, "it's later | s | 2300-01-02T00:00:00Z | NULL")
	p.click(rows + ":last-child td")
	p.click("#inspector-actions button")
	p.shows("#notice-done", "The timer it's later is cancelled.")
	p.lists(rows, sooner)
}

func TestAnEntityShowsItsEventsAndState(t *testing.T) {
	type account struct{ Cents int64 }
	for _, c := range []struct {
		keepState bool
		after     string
		state     string
	}{
		{true, "After event 3", `{"Cents":9007199254740995}`},
		{false, "Its last snapshot, after event 2", `{"Cents":9007199254740994}`},
	} {
		s := serve(t)
		bank, err := entity.Start(t.Context(), s.db, entity.Behavior[account, int64, account]{
			Stream: "accounts", KeepState: c.keepState, SnapshotEvery: 2,
			Events: map[string]account{"paid": {}},
			Decide: func(_ account, cents int64) ([]account, error) { return []account{{cents}}, nil },
			Apply:  func(a, paid account) account { return account{a.Cents + paid.Cents} },
		})
		check(t, err)
		t.Cleanup(bank.Stop)
		pay := func(key string, cents int64) {
			_, err := bank.Do(t.Context(), key, cents)
			check(t, err)
		}
		pay("ada", 9007199254740993)
		pay("bob", 5)
		p := visit(t, s.url+"#relation=accounts")
		p.click(tailRows + " td")
		p.click("#inspector-actions button")
		p.shows("#entity-name, #entity-state, #relation-add", "State of ada", "Live")
		pay("ada", 1)
		pay("ada", 1)
		p.shows("#entity-values :is(.note:first-child, .definition)", c.after, c.state)
		p.shows(tailRows+" td:first-child", "1", "3", "4")
	}
}

func TestAGraveProblemIsNamedOnEveryPage(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	s.status.Store(new(`{"problems":[{"kind":"new_kind","name":"s","cause":"c"},
		{"kind":"damaged","name":"s","cause":"<b>a page is bad","cure":"repair it"},{"kind":"disk_full"}]}`))
	p := visit(t, s.url+"#sql")
	p.shows("#trouble-count, #trouble-banner strong", "3", "s has a damaged file")
	p.click("#trouble-banner a")
	p.shows("#troubles h3", "s has a damaged file", "The disk is full", "s: new kind")
	p.shows("#troubles .damaged p", "<b>a page is bad", "repair it")
	p.click("#troubles a")
	p.shows("#relation-troubles h3", "s has a damaged file", "s: new kind")
}

func TestWhoHoldsRetentionBackIsNamed(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM s (n INTEGER); CREATE SUBSCRIPTION slow ON s; INSERT INTO s VALUES (1), (2);
		ALTER STREAM s SET RETENTION INTERVAL 1 SECOND`)
	p := visit(t, s.url)
	p.shows("#troubles h3", "The retention of s is held back")
	p.says("#troubles .cause", "The subscription slow needs 2 changes")
}
