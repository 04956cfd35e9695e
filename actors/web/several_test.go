package web_test

import (
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const (
	both         = changes + "?also=orders"
	orderChanges = "/v1/relations/orders/changes"
)

// order writes two events and two orders in one transaction.
func (r *rig) order(id int64) {
	orders := messages.Structs([]order{{id, "ann"}, {id + 1, "bob"}})
	need(r.db.Commit(r.ctx, r.events.Appending(eventsOf("a", int(id), 2, "")), leat.Appending("orders", orders)))(r)
}

func TestSeveralRelationsAreFollowedByEveryTransport(t *testing.T) {
	r := newRig(t)
	followers := r.followers(both)
	for _, f := range followers {
		until(f, caughtUp)
	}
	alone := r.get(changes).ok() // whose lines have the same numbers, and must not be shared
	until(alone, caughtUp)
	r.order(1)
	same(r, "a line of one relation", strings.Contains(alone.next().text, "relation"), false)
	for name, f := range followers {
		lines := changesIn(until(f, func(l line) bool { return l.Cursor != "" }))
		same(r, name, lines, r.replay(both+"&from=1"))
		for i, relation := range []string{"events", "events", "orders", "orders"} {
			same(r, lines[i], strings.HasPrefix(lines[i], `{"op":"insert","relation":"`+relation+`",`), true)
		}
	}
	r.get(both+"&from=2").refused(400, leat.ErrInvalid)
	r.get(both+"&also=nothing").refused(404, leat.ErrNotFound)
	r.get(both+strings.Repeat("&also=orders", 70)).refused(413, leat.ErrTooLarge)
}

func TestEventsOfSeveralRelationsResumeAfterAnyEvent(t *testing.T) {
	r, other := newRig(t), newRig(t)
	r.order(1)
	r.order(3)
	other.order(1)
	all := until(r.get(both+"&from=1", asEvents).ok(), caughtUp)
	for i, l := range all {
		if l.Row == nil {
			continue
		}
		id := "Last-Event-ID: " + l.id
		resumed := until(r.get(both+"&from=1", asEvents, id).ok(), caughtUp)
		same(r, "what follows "+l.text, changesIn(resumed), changesIn(all[i+1:]))
		other.get(both, id).refused(409, leat.ErrDiverged)
	}
	inside := "Last-Event-ID: " + all[2].id
	r.get(both, inside+"9").refused(400, leat.ErrInvalid)
	r.get(changes, inside).refused(400, leat.ErrInvalid)
}

func TestCurrentRowsComeAgainAfterAnEventAmongThem(t *testing.T) {
	r := newRig(t)
	r.order(1)
	first := until(r.get(orderChanges+"?current=true", asEvents).ok(), caughtUp)
	r.order(3)
	again := until(r.get(orderChanges+"?current=true", asEvents, "Last-Event-ID: "+first[1].id).ok(), caughtUp)
	same(r, "the start", []string{again[0].Op, again[1].Op}, []string{"reset", "schema"})
	same(r, "the rows", len(changesIn(again)), 4)
	after := until(r.get(orderChanges+"?current=true", asEvents, "Last-Event-ID: "+lastOf(first).id).ok(), caughtUp)
	same(r, "what follows the rows", changesIn(after), r.replay(orderChanges+"?from=3"))

	same(r, "a key's", len(r.replay(orderChanges+"?current&key=bob")), 2)
	r.get(orderChanges+"?current&from=1").refused(400, leat.ErrInvalid)
	r.get(changes+"?current").refused(400, leat.ErrInvalid)
}
