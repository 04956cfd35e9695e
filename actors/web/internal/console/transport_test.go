//go:build browser

package console_test

import "testing"

// follow has a page read the stream s to its head, and go on. Its tail is added to window.tails.
const follow = `(async () => {
	const {Tail} = await import('./assets/js/tail.js');
	window.contact = (await import('./assets/js/contact.js')).contact;
	const tail = new Tail('s', null, {from: 1, cursor: null}, () => {});
	(window.tails ??= []).push(tail);
	tail.feed.start();
	return true;
})()`

func TestOpenAnswersDoNotUseUpTheBrowsersConnections(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := visit(t, s.url)
	for range 20 {
		eval[bool](p, follow)
	}
	s.exec("INSERT INTO s VALUES (1)")
	p.holds("tails.every((tail) => tail.total === 1)")
	if !eval[bool](p, "fetch('v1/relations').then(({ok}) => ok)") {
		t.Error("another request failed")
	}
}

func TestASilentServerIsLostContactUntilItIsHeard(t *testing.T) {
	s := serve(t)
	s.exec("CREATE STREAM s (n INTEGER)")
	p := visit(t, s.url)
	eval[bool](p, follow)
	p.holds("tails[0].caughtUp && !contact.lost")
	resume := s.suspend()
	p.holds("contact.lost && tails[0].feed.state === 'waiting'")
	resume()
	s.exec("INSERT INTO s VALUES (1)")
	p.holds("!contact.lost && tails[0].feed.state === 'open' && tails[0].total === 1")
}

func TestAProxyThatPassesNoWebSocketStillServes(t *testing.T) {
	s := serve(t)
	s.noSockets.Store(true)
	s.exec("CREATE STREAM s (n INTEGER); INSERT INTO s VALUES (1)")
	p := visit(t, s.url)
	eval[bool](p, follow)
	p.holds("tails[0].total === 1 && tails[0].caughtUp")
}
