//go:build browser

package console_test

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

func TestAScopedTokenGetsItsOwnPartOfEveryPage(t *testing.T) {
	s := serve(t, web.WithToken("reader", web.ReadOnly), noAnonymous)
	s.exec(`CREATE STREAM chat (room TEXT, body TEXT) KEY (room); CREATE STREAM secret_log (room TEXT) KEY (room);
		CREATE MATERIALIZED VIEW visits AS SELECT room, count(*) AS n FROM secret_log GROUP BY room;
		CREATE SUBSCRIPTION secret_audit ON chat; INSERT INTO chat VALUES ('a', 'hello'), ('b', 'secret')`)
	later := leat.At(time.Now().Add(time.Hour))
	_, err := s.db.Append(t.Context(), "chat", messages.JSON([]byte(`{"room":"b"}`)), later, leat.Timer("secret"))
	check(t, err)
	scope := leat.Scope{Read: []string{"chat", "visits"}, Write: []string{"chat"}, Keys: []messages.Key{{"a"}}}
	token, err := s.db.CreateToken(t.Context(), "ann", scope, time.Hour)
	check(t, err)

	p := visit(t, s.url+"#token="+token)
	p.shows(".node :is(.name, .health)", "chat", "last change 2", "visits", "last change 0")
	p.click("#tab-subscribers")
	p.shows("#derived, .problem", "The store has none.")
	p.click("#tab-timers")
	p.shows("#timers .blank, .problem", "This token sees no timers.")
	p.click("#relations a")
	p.click("#relation-add")
	p.click("#add-send")
	p.shows("#add-problem code", "unauthorized")
	p.fill("#add-rows", `{"room":"a","body":"again"}`)
	p.click("#add-send")
	p.lists(tailRows, "1 | insert | a | hello", "3 | insert | a | again")
	p.press(kb.Escape)
	if eval[bool](p, "document.body.textContent.includes('secret')") {
		t.Error("the page shows what is out of scope")
	}

	check(t, s.db.RevokeToken(t.Context(), "ann"))
	p.shows("#connection, #tail-state", "Signed out", "Failed")
	p.press("reader" + kb.Enter)
	p.shows("#tail-state, #tail-count", "Live", "3 changes")
}
