package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func (r *rig) replay(path string) []string {
	r.Helper()
	return changesIn(until(r.get(path+"&follow=false").ok(), caughtUp))
}

func TestAReplayedLineEqualsTheLiveOne(t *testing.T) {
	r := newRig(t)
	followers := r.followers(changes)
	for _, f := range followers {
		until(f, caughtUp)
	}
	r.write(event{"a", 1<<53 + 1, "\x00\"<é>\n\u2028"})
	last := r.write(eventsOf("b", 1, 1500, "x")...)
	live := changesIn(until(followers["lines"], at(last.Cursor)))
	same(r, "how many", len(live), 1501)
	same(r, "events", changesIn(until(followers["events"], at(last.Cursor))), live)
	same(r, "frames", changesIn(until(followers["socket"], at(last.Cursor))), live)

	// With no follower left nothing is shared, so each replay is encoded afresh.
	_ = followers["lines"].(reply).close()
	_ = followers["events"].(reply).close()
	_ = followers["socket"].(socket).CloseNow()
	r.awaitAlone()
	same(r, "a replay", r.replay(changes+"?from=1"), live)
	r.check(r.db.Seal(r.ctx))
	r.awaitAlone()
	same(r, "a replay from Parquet", r.replay(changes+"?from=1"), live)
	same(r, "changes encoded", r.metric("leat_http_encoded_changes_total"), 3*1501)
}

func TestASocketIsGreetedWithTheSchemaAndTheHeadAndNeverSeesTheIdentityKey(t *testing.T) {
	r := newRig(t)
	r.write(eventsOf("a", 1, 2, "")...)
	follower, publisher := r.dial(changes+"?from=1"), r.dial(rows)
	publisher.say(`{"rows":` + rowB + `}`)
	lines := []line{follower.next(), publisher.next(), publisher.next()}
	const column = `{"name":"n","type":"BIGINT","not_null":true}`
	if hello := lines[0]; hello.Op != "hello" || hello.Head != 2 || !strings.Contains(hello.text, column) {
		t.Errorf("the greeting is %s", hello.text)
	}
	lines = append(lines, until(follower, func(l line) bool { return l.Seq == 3 })...)
	for _, l := range append(lines, r.get("/v1/relations").ok().next()) {
		if strings.Contains(l.text, messages.IDColumn) || l.Op == "error" {
			t.Errorf("got %s", l.text)
		}
	}
}

func TestFollowersWithOtherSelectionsDoNotGetEachOthersLines(t *testing.T) {
	r := newRig(t)
	until(r.get(changes).ok(), caughtUp) // While this follower stays, the encoded lines are kept for others.
	r.write(event{"a", 1, ""}, event{"b", 2, ""}, event{"c", 3, ""})
	r.post("/v1/relations/orders/rows", `{"id":1,"customer":"a"}`).ok()
	r.post("/v1/relations/orders/rows?action=upsert", `{"id":1,"customer":"b"}`).ok()
	for path, want := range map[string]string{
		"events/changes?from=1&key=a":                            "insert 1",
		"events/changes?from=1&key=a&key=b":                      "insert 1,insert 2",
		"events/changes?from=1&key=a&key=c":                      "insert 1,insert 3",
		"events/changes?from=1&where=" + url.QueryEscape("n>=2"): "insert 2,insert 3",
		"events/changes?since=0001-01-01&key=b":                  "insert 2",
		"orders/changes?from=1":                                  "insert 1,update 2",
		"orders/changes?from=2&key=a":                            "delete 2",
		"orders/changes?from=2&key=b":                            "insert 2",
	} {
		var got []string
		for _, text := range r.replay("/v1/relations/" + path) {
			l := r.parse(text)
			got = append(got, fmt.Sprint(l.Op, " ", l.Seq))
			if strings.Contains(text, `"id"`) != strings.HasPrefix(path, "orders") {
				t.Errorf("%s gives %s", path, text)
			}
		}
		same(r, path, strings.Join(got, ","), want)
	}
}

// resumeAfter checks that a follower that was cut off after any of some lines gets exactly the rest.
func (r *rig) resumeAfter(query string, lines []line, cuts ...int) {
	for _, cut := range cuts {
		rest := changesIn(lines[cut+1:])
		resumed := r.get(changes+"?from=1"+query, asEvents, "Last-Event-ID: "+lines[cut].id).ok()
		same(r, "after the event "+lines[cut].id, changesIn(until(resumed, caughtUp)), rest)

		place := url.Values{}
		for _, l := range lines[:cut+1] {
			if l.Cursor != "" {
				place = url.Values{"cursor": {l.Cursor}}
			} else {
				place.Set("from", fmt.Sprint(l.Seq+1))
			}
		}
		same(r, "after "+place.Encode(), r.replay(changes+"?"+place.Encode()+query), rest)
	}
}

func TestAFollowerResumesAfterAnyLine(t *testing.T) {
	r := newRig(t)
	for i := range 3 {
		r.write(slices.Concat(eventsOf("a", 10*i, 2, ""), eventsOf("b", 10*i, i, ""))...)
	}
	for _, query := range []string{"", "&key=a"} {
		lines := until(r.get(changes+"?from=1"+query, asEvents).ok(), caughtUp)
		for cut := range lines {
			r.resumeAfter(query, lines, cut)
		}
	}
}

func TestAFollowerResumesInsideABulkCommitThatComesInParts(t *testing.T) {
	r := newRigWith(t, leat.Limits{Commit: 64 << 10}, (*httptest.Server).Start)
	const n = 3000
	r.write(event{"a", 0, ""})
	need(r.events.Ingest(r.ctx, func(yield func(event, error) bool) {
		for i := 1; i <= n; i++ {
			if !yield(event{string(rune('a' + i%2)), int64(i), strings.Repeat("x", 400)}, nil) {
				return
			}
		}
	}))(r)
	r.write(event{"a", n + 1, ""})
	parts := 0
	for step, err := range r.events.Subscribe(r.ctx, leat.FromStart()) {
		r.check(err)
		if step.Marker == leat.CaughtUp {
			break
		} else if step.More {
			parts++
		}
	}
	same(r, "it is in parts", parts > 1, true)
	for query, want := range map[string]int{"": n + 2, "&key=a": n/2 + 2} {
		lines := until(r.get(changes+"?from=1"+query, asEvents).ok(), caughtUp)
		same(r, "the changes", len(changesIn(lines)), want)
		r.resumeAfter(query, lines, 2, want/2, want-2, want-1)
	}
}

func TestEventsFromNowResumeFromThenEvenIfOnlyTheSchemaCame(t *testing.T) {
	r := newRig(t)
	r.write(event{"a", 1, ""})
	first := r.get(changes, asEvents).ok().next()
	r.write(event{"a", 2, ""})
	resumed := until(r.get(changes, asEvents, "Last-Event-ID: "+first.id).ok(), caughtUp)
	same(r, "what was missed", changesIn(resumed), r.replay(changes+"?from=2"))
}

func TestAPlaceInsideACommitOfAnotherHistoryIsRefused(t *testing.T) {
	r, other := newRig(t), newRig(t)
	r.write(eventsOf("a", 1, 3, "")...)
	other.write(eventsOf("a", 1, 3, "")...)
	id := "Last-Event-ID: " + until(r.get(changes+"?from=1", asEvents).ok(), caughtUp)[1].id
	other.get(changes, id).refused(409, leat.ErrDiverged)

	r.write(event{"a", 4, ""})
	need(r.db.Alter(r.ctx, "events", messages.Trim{Before: 4}))(r)
	r.get(changes, id).refused(410, leat.ErrTrimmed)

	r.check(r.db.Drop(r.ctx, "events"))
	r.events = need(leat.Declare[event](r.ctx, r.db, "events"))(r)
	r.write(eventsOf("a", 1, 3, "")...)
	r.get(changes, id).refused(410, leat.ErrDropped)
}

func TestADropIsEveryFollowersLastLine(t *testing.T) {
	r := newRig(t)
	followers := r.followers(changes)
	r.check(r.db.Drop(r.ctx, "events"))
	for name, f := range followers {
		same(r, name, lastOf(until(f, func(line) bool { return false })).Error.Code, leat.ErrDropped)
	}
	same(r, "what follows", followers["lines"].(reply).text(), "")
	same(r, "the close", followers["socket"].(socket).closeStatus(), websocket.StatusPolicyViolation)
}

func TestAThousandSocketsKeepUpWithEachRowEncodedOnce(t *testing.T) {
	const sockets, commits, each = 1000, 12, 4
	r := newRig(t)
	failures := make(chan error, sockets)
	for range sockets {
		s := r.dial(changes)
		until(s, caughtUp)
		go func() {
			for seq := 1; seq <= commits*each; {
				_, frame, err := s.Read(r.ctx)
				if text := string(frame); strings.HasPrefix(text, fmt.Sprintf(`{"op":"insert","seq":%d,`, seq)) {
					seq++
				} else if !strings.HasPrefix(text, `{"op":"progress"`) {
					failures <- fmt.Errorf("in place of change %d came %s: %w", seq, frame, err)
					return
				}
			}
			failures <- s.Close(websocket.StatusNormalClosure, "")
		}()
	}
	until(r.get(changes).ok(), caughtUp) // While this follower stays, the encoded lines are kept for others.
	for i := range commits {
		r.write(eventsOf("a", i*each, each, "some text")...)
	}
	for range sockets {
		r.check(<-failures)
	}
	same(r, "a follower that reads storage", len(r.replay(changes+"?from=1")), commits*each)
	same(r, "changes encoded", r.metric("leat_http_encoded_changes_total"), commits*each)
}

func TestMiddlewareThatHidesTheConnectionMakesFollowingAnError(t *testing.T) {
	r := newRigWith(t, leat.Limits{}, func(s *httptest.Server) {
		inner := s.Config.Handler
		s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			inner.ServeHTTP(struct{ http.ResponseWriter }{w}, r)
		})
		s.Start()
	})
	r.get(changes).refused(501, leat.ErrUnsupported)
	_, status := r.tryDial(changes)
	same(r, "a socket", status, 501)
	r.stillServes()
	same(r, "a replay", len(r.replay(changes+"?from=1")), 1)
}
