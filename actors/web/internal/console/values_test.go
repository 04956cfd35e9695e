//go:build browser

package console_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat/messages"
)

func TestIntegersAreExactAtAnyDepth(t *testing.T) {
	s := serve(t)
	s.exec(`CREATE STREAM n
			(i BIGINT, u UBIGINT, d DECIMAL(38,2), l BIGINT[], s STRUCT("2" BIGINT, "1" BIGINT), j JSON);
		INSERT INTO n VALUES (-9223372036854775808, 18446744073709551615, '123456789012345678901234567890123456.70',
			[9007199254740993, NULL], {'2': 9007199254740993, '1': 1}, '{"a":9007199254740993,"a":1.10,"b":"\\\"],"}')`)
	const row = `-9223372036854775808 | 18446744073709551615 | 123456789012345678901234567890123456.70 | ` +
		`[9007199254740993,null] | {"2":9007199254740993,"1":1} | {"a":9007199254740993,"a":1.10,"b":"\\\"],"}`

	p := visit(t, s.url+"#relation")
	p.lists(tailRows, "1 | insert | "+row)
	p.holds(`[...document.querySelectorAll('#tail td')].every((cell) => cell.scrollWidth <= cell.clientWidth)`)
	p.click("#tab-sql")
	p.runSQL("STREAM SELECT * FROM n")
	p.lists(resultRows, row)

	p.fill("#sql-params", "[9007199254740993]")
	p.runSQL("SELECT ?::BIGINT AS a, sum(u) + 1 AS a FROM n")
	p.lists(resultRows, "9007199254740993 | 18446744073709551616")
}

func TestTextIsShownAsTextAndApartFromNull(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1">`
	s := serve(t)
	s.exec(`CREATE STREAM s ("__proto__" TEXT, ` + messages.QuoteName(markup) + ` INTEGER)`)
	values := []any{markup, "a\u202eb\x00\x1b[2J\n\u200b", `\u202e`, " x  ", "👩\u200d💻 שלום", "NULL", nil, ""}
	for i, value := range values {
		s.exec("INSERT INTO s VALUES (?, ?)", value, i)
	}

	p := visit(t, s.url+"#relation")
	p.shows("#schema th", "__proto__", markup)
	p.shows("#tail th:nth-child(n+4) > bdi", "__proto__", markup)
	p.shows(tailRows+" td:nth-child(4)",
		markup, `a\u202eb\u0000\u001b[2J\n\u200b`, `\u202e`, "·x··", "👩\u200d💻 שלום", "NULL", "NULL", "empty")
	p.shows(tailRows+" .escape", `\u202e`, `\u0000`, `\u001b`, `\n`, `\u200b`, "·", "··")
	p.lists(tailRows+":has(.absent)", "7 | insert | NULL | 6", "8 | insert | empty | 7")

	p.click(tailRows + " td")
	p.shows("#inspector dd", markup, "0")
	p.press(kb.Escape)
	p.click("#tab-sql")
	p.runSQL("SELECT error(__proto__) FROM s LIMIT 1")
	p.holds(`document.querySelector('#sql-problem p')?.textContent.includes(` + literal(markup) + `)`)
	p.holds(`!window.ran && document.images.length === 1`)
}

func TestAnyNameCanBeFollowedAndQueried(t *testing.T) {
	names := []string{"..", "<b>x</b>", "__proto__", `a/b?c#d&e=%2F+"'`, "constructor"}
	s := serve(t)
	for i, name := range names {
		quoted := messages.QuoteName(name)
		s.exec(fmt.Sprintf("CREATE STREAM %[1]s (n INTEGER); INSERT INTO %[1]s VALUES (%d)", quoted, i))
	}
	p := visit(t, s.url+"#relation="+url.QueryEscape("<i>"))
	p.shows("#no-relation code", "<i>")
	for i, name := range names {
		p.click(fmt.Sprintf("#relations li:nth-child(%d) a", i+1))
		p.shows("#relation-name", name)
		p.lists(tailRows, fmt.Sprintf("1 | insert | %d", i))
		p.click("#relation-query")
		p.click("#sql-run")
		p.lists(resultRows, fmt.Sprint(i))
	}
}

func TestThePageCannotMakeMarkupOfAString(t *testing.T) {
	p := visit(t, serve(t).url)
	p.shows("#no-overview h1", "The store is empty")
	if eval[bool](p, `try { document.body.innerHTML = '<b>'; true } catch { false }`) {
		t.Error("innerHTML took a string")
	}
}

func TestRightToLeftWordsDoNotReorderAList(t *testing.T) {
	p := visit(t, serve(t).url+"#sql")
	p.runSQL(`SELECT '["א",1,"ב",2]'::JSON`)
	p.lists(resultRows, `["א",1,"ב",2]`)
	seen := eval[string](p, `{
		const cell = document.querySelector('#result .rows td');
		const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), placed = [];
		for (let node; (node = texts.nextNode());) {
			for (let i = 0; i < node.length; i++) {
				const range = new Range();
				range.setStart(node, i);
				range.setEnd(node, i + 1);
				placed.push([range.getBoundingClientRect().x, node.data[i]]);
			}
		}
		placed.sort(([a], [b]) => a - b).map(([, character]) => character).join('');
	}`)
	if seen != `["א",1,"ב",2]` {
		t.Errorf("from left to right it reads %+q", seen)
	}
}
