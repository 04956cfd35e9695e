//go:build browser

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// patience bounds a wait for something that should happen, on a machine that may be very busy.
const patience = 90 * time.Second

var browser context.Context

func TestMain(m *testing.M) {
	stop, err := startBrowser()
	if err != nil {
		fmt.Fprintln(os.Stderr, "these tests need chromium on PATH:", err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

func startBrowser() (stop func(), err error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run",
		"disable-background-networking", "disable-component-update", "disable-sync",
		"ignore-certificate-errors", // of the tests' own servers
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	browser, _ = chromedp.NewContext(allocator)
	if err := chromedp.Do(browser); err != nil {
		free()
		return nil, err
	}
	return func() {
		_ = chromedp.Cancel(browser)
		free()
	}, nil
}

// tab is a page in the browser. Any exception in it fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func visit(t *testing.T, url string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	p := &tab{t: t, ctx: ctx}
	check(t, chromedp.Do(ctx))
	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range messages {
			if err != nil {
				continue
			}
			if message.IsException() || message.Source == "security" && strings.Contains(message.URL, prefix) {
				t.Errorf("%s:%d: %s", message.URL, message.Line+1, message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-watched
	})
	p.do(chromedp.EmulateViewport(1400, 1300), chromedp.Navigate(url))
	return p
}

func run[T any](p *tab, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	check(p.t, err)
	return result
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, chromedp.Steps(steps...))
}

func eval[T any](p *tab, script string) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func literal(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// await asks until the answer is the wanted one. A page has no event for having finished.
func await[T any](t *testing.T, what string, want T, ask func() T) {
	t.Helper()
	again, deadline := time.NewTicker(25*time.Millisecond), time.After(patience)
	defer again.Stop()
	for got := ask(); !reflect.DeepEqual(got, want); got = ask() {
		select {
		case <-again.C:
		case <-deadline:
			t.Fatalf("%s\n got %#v\nwant %#v", what, got, want)
		}
	}
}

// holds waits for a condition in JavaScript.
func (p *tab) holds(condition string) {
	p.t.Helper()
	await(p.t, condition, true, func() bool { return eval[bool](p, "Boolean("+condition+")") })
}

func visibleElements(selector string) string {
	return "[...document.querySelectorAll(" + literal(selector) + ")].filter((e) => e.checkVisibility())"
}

// shows waits until the visible elements that match have these texts.
func (p *tab) shows(selector string, want ...string) {
	p.t.Helper()
	await(p.t, selector, append([]string{}, want...), func() []string {
		return eval[[]string](p, visibleElements(selector)+".map((e) => e.textContent)")
	})
}

// lists waits until the rows that match are these, with " | " between their cells. A tail's times are left out.
func (p *tab) lists(selector string, want ...string) {
	p.t.Helper()
	await(p.t, selector, append([]string{}, want...), func() []string {
		return eval[[]string](p, visibleElements(selector)+`.map((row) => [...row.cells]
			.filter((cell) => cell.textContent && !cell.matches('.time')).map((cell) => cell.textContent).join(' | '))`)
	})
}

// These select the rows of the two tables that draw only the rows which are on the screen.
const (
	tailRows   = "#tail .rows tr"
	resultRows = "#result .rows tr"
)

// says waits until some visible element that matches has a text among its own.
func (p *tab) says(selector, text string) {
	p.t.Helper()
	await(p.t, selector, text, func() string {
		all := eval[string](p, visibleElements(selector)+".map((e) => e.textContent).join('\\n')")
		if strings.Contains(all, text) {
			return text
		}
		return all
	})
}

// centre brings the first visible element that matches into view, and says where it is.
func (p *tab) centre(selector string) (x, y float64) {
	p.t.Helper()
	p.holds(visibleElements(selector) + ".length")
	centre := eval[[2]float64](p, `{
		const [e] = `+visibleElements(selector)+`;
		e.scrollIntoView({block: 'nearest', inline: 'nearest'});
		const box = e.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2];
	}`)
	return centre[0], centre[1]
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(p.centre(selector)))
}

// choose picks an option of a list by its place.
func (p *tab) choose(selector string, index int) {
	p.t.Helper()
	eval[bool](p, fmt.Sprintf(`{
		const list = document.querySelector(%s);
		list.selectedIndex = %d;
		list.dispatchEvent(new Event('change'));
	}`, literal(selector), index))
}

// press types as a keyboard does. [chromedp.KeyEvent] types a key's character even if the page has taken the key.
func (p *tab) press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		if len(events) == 3 {
			events[0].Text = events[1].Text
			events = slices.Delete(events, 1, 2)
		}
		for _, event := range events {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *event)
			check(p.t, err)
		}
	}
}

// fill replaces the text of a field, as pasting would.
func (p *tab) fill(selector, text string) {
	p.t.Helper()
	p.click(selector)
	eval[chromedp.Void](p, "document.activeElement.select()")
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(p.t, err)
}

func (p *tab) runSQL(sql string) {
	p.t.Helper()
	p.fill("#sql", sql)
	p.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
}
