package cluster_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
)

func TestACursorThatHasNotReachedAStaleNodeIsAhead(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setCut("a", true)
		var from messages.Start
		r.through("b", func(c client) { from.After = must(c.tryAppend(1)).Cursor }) // of a new leader's epoch
		r.connect(link.ClientOptions{Stale: true}, "a", func(c client) {
			for _, request := range []messages.Request{
				&messages.Scan{Relation: events, From: from}, &messages.Subscribe{Relation: events, From: from},
			} {
				if _, err := call.Ask(r.Context(), c.link, request); !errors.Is(err, messages.ErrAhead) {
					t.Errorf("%T: %v", request, err)
				}
			}
		})
	})
}

func TestAStaleSubscriptionWaitsForANodeThatIsBehindItsLast(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setCut("a", true)
		r.through("b", func(c client) { c.add(2) })
		routeTo := func(node link.Acceptor) link.Route {
			return link.Route{Dial: func(conn *link.Conn) {
				start := func(f func(context.Context)) { go f(context.Background()) }
				link.Pipe(conn, node.Accept(call.Owner, ""), start)
			}}
		}
		options := link.ClientOptions{Stale: true, Routes: []link.Route{routeTo(r.node("c")), routeTo(r.node("a"))}}
		r.connect(options, "", func(c client) {
			request := &messages.Subscribe{Relation: events, From: messages.Start{Beginning: true}}
			replies := blocking.Begin(r.Context(), c.link, request)
			defer replies.Close()
			var rows uint64
			expect := func(want uint64) {
				for rows < want {
					for _, step := range must(blocking.As[messages.Delivery](replies.Next())).Commits {
						if step.Rows.Len() > 0 && step.First != rows+1 {
							t.Fatalf("row %d follows row %d", step.First, rows)
						}
						rows += uint64(step.Rows.Len())
					}
				}
			}
			expect(2)
			r.stop("c")
			time.Sleep(5 * time.Second)
			r.setCut("a", false)
			r.through("b", func(c client) { c.add(1) })
			expect(3)
		})
	})
}
