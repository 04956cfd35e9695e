package clustertrial

import (
	"context"
	"fmt"
	"time"

	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/live"
	"github.com/leatdb/leat/sim/internal/machine"
)

// This file has the part of the workload that a leader keeps going in memory, and that the next must take up.

var (
	counters = messages.Target{Name: "counters"} // a table of one row, which transactions add to
	totals   = messages.Target{Name: "totals"}   // a view, which counts the events of each key
	copies   = messages.Target{Name: "copies"}   // the target of a transform, which copies each event
	effects  = messages.Target{Name: "effects"}  // a stream, with a row for each job that is done
)

// queue is a shared subscription to the events that have the first key.
const queue = "queue"

// features says which of them a trial has.
type features struct {
	derived []messages.Target
	workers int
	objects *machine.Objects // of the archive, or nil
	cache   int64
}

type (
	counter struct{ ID, Count int64 }
	total   struct {
		Key   string
		Count int64
	}
	effect struct{ Seq uint64 }
)

// planner stands in for SQL. A statement's text is the name of its output, and the plans are the real ones.
type planner struct{}

func (planner) Plan(_ context.Context, statement plan.Statement) (plan.Plan, error) {
	events, err := statement.State.Find(messages.Target{Name: "events"})
	if err != nil {
		return nil, err
	}
	source := live.Source{Relation: events}
	if statement.Text == copies.Name {
		return live.NewRouted(source, live.Projection{Columns: storedColumns[2:]}, live.Result{Fingerprint: 1})
	}
	count := live.Aggregate{Name: "count", Function: live.Count}
	grouping := live.Grouping{Keys: []string{"key"}, Aggregates: []live.Aggregate{count}}
	return live.NewIncremental(source, grouping, live.Result{Fingerprint: 2})
}

func create[T any](target messages.Target, key, primaryKey []string) *messages.Create {
	definition, err := messages.DefinitionOf[T](target.Name)
	if err != nil {
		panic(err)
	}
	if definition.Key, definition.PrimaryKey = key, primaryKey; primaryKey != nil {
		definition.Kind = messages.Table
	}
	return &messages.Create{Definition: definition}
}

// declare starts the clients, and makes the relations.
func (t *trial) declare() {
	for i := range 3 {
		var options link.ClientOptions
		if i == 2 && t.oneIn(2) {
			options.Patience = 3 * election
		}
		t.clients = append(t.clients, t.roamingClient(options))
	}
	t.events = &stream{Target: messages.Target{Name: "events"}, rows: map[uint64]row{}}
	t.scraps = &stream{Target: messages.Target{Name: "scraps"}, rows: map[uint64]row{}}
	requests := []messages.Request{
		create[row](t.events.Target, []string{"key"}, nil), create[row](t.scraps.Target, []string{"key"}, nil),
		create[counter](counters, nil, []string{"id"}), create[secretRow](people, nil, nil),
	}
	if t.oneIn(3) {
		t.derived = append(t.derived, totals)
		requests = append(requests, &messages.CreateView{Name: totals.Name, SQL: totals.Name})
	}
	if t.oneIn(3) {
		t.derived = append(t.derived, copies)
		requests = append(requests, &messages.CreateTransform{Name: "copier", Into: copies.Name, SQL: copies.Name})
	}
	if t.workers = pick(t, 0, 0, 0, 0, 1, 2); t.workers > 0 {
		requests = append(requests, create[effect](effects, nil, nil), &messages.CreateSubscription{
			Name: queue, Relation: t.events.Target, Selection: messages.Selection{Keys: []messages.Key{{keys[0]}}},
			Options: messages.SubscriptionOptions{
				Shared: true, AckWait: 4 * election, MaxAttempts: 1000, RetryAfter: time.Microsecond,
			},
		})
	}
	if t.objects != nil {
		requests = append(requests, t.setArchive())
	}
	t.strict = true
	for _, request := range requests {
		t.ask(t.clients[0], fmt.Sprintf("%T", request), request, nil)
		t.await("the relations are made", t.answered)
	}
	t.strict = false
}

// increment reads the counter in a transaction, and stores the next count both there and in an event.
func (t *trial) increment() {
	c := t.freeClient()
	if c == nil {
		return
	}
	// A transaction ends with its connection.
	may := []messages.Code{messages.ErrClosed, messages.ErrConflict}
	var begin *request
	opened := func(reply messages.Reply) {
		if t.healed { // the last reads are of a store that nobody writes to
			begin.flow.Cancel()
			return
		}
		number := reply.(*messages.SnapshotOpened).Snapshot
		readRows(t, c, &messages.Scan{Relation: counters, Snapshot: number}, func(rows []counter) {
			w := t.newWrite(t.events, 1)
			w.rows[0].Count = append(rows, counter{})[0].Count + 1
			upsert := &messages.Append{Relation: counters, Rows: messages.Structs([]counter{{1, w.rows[0].Count}})}
			upsert.Action = messages.UpsertRows
			writes := []messages.Write{w.request(), upsert}
			t.commit(c, w, &messages.Transact{Transaction: number, Writes: writes}, may...)
		}, may...)
		t.after(4*election, begin.flow.Cancel)
	}
	begin = t.open(c, "transaction", &messages.Begin{}, opened, func(messages.Reply, *messages.Error) {})
}

func (t *trial) setTimer() {
	if c := t.freeClient(); c != nil {
		w := t.newWrite(t.events, 1)
		w.due = t.victim().Clock.Now().Add(t.upTo(tick, 6*election)).Truncate(time.Microsecond)
		t.commit(c, w, w.request())
	}
}

// readDerived requires a view or a transform's target to cover each event that was seen before.
func (t *trial) readDerived() {
	if c := t.freeReader(); c != nil && len(t.derived) > 0 {
		t.checkDerived(c, pick(t, t.derived...))
	}
}

func (t *trial) checkDerived(c *client, output messages.Target) {
	s, floor, what := t.events, t.events.head, c.name+"'s scan of "+output.Name
	if output == copies {
		readRows(t, c, &messages.Scan{Relation: copies}, func(rows []row) {
			for i, r := range rows {
				t.learnRow(s, uint64(i+1), r)
			}
			t.learnHead(s, what, floor, uint64(len(rows)))
		})
		return
	}
	readRows(t, c, &messages.Scan{Relation: totals}, func(rows []total) {
		counts, head := map[string]int64{}, uint64(0)
		for _, r := range rows {
			counts[r.Key], head = r.Count, head+uint64(r.Count)
		}
		t.learnHead(s, what, floor, head)
		for seq := range head {
			if r, known := s.rows[seq+1]; known {
				if counts[r.Key]--; counts[r.Key] < 0 {
					t.violate(derived, "%s gives %v, which is not of the first %d events", what, rows, head)
				}
			}
		}
	})
}

// work has a client do jobs. It stores each one's effect with the acknowledgement.
func (t *trial) work(c *client) {
	take := func(reply messages.Reply) {
		for _, job := range reply.(*messages.Leased).Jobs {
			done := &messages.Append{Relation: effects, Rows: messages.Structs([]effect{{job.Change.First}})}
			ack := &messages.Ack{Subscription: queue, Lease: job.Lease}
			t.ask(c, fmt.Sprint("job ", job.Change.First), &messages.Transact{Writes: []messages.Write{done, ack}},
				func(messages.Reply) { t.Trace.Count("path: job done") }, messages.ErrConflict)
		}
	}
	t.open(c, "worker", &messages.Work{Subscription: queue}, take, func(_ messages.Reply, err *messages.Error) {
		if err != nil {
			t.checkFailure(c, "worker", err)
		}
		t.after(tick, func() { t.work(c) })
	})
}
