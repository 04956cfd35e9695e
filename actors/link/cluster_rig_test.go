package link_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// The clusters here are servers with no consensus between them. Two that share a store stand for a leader and a
// follower that is never behind, and two with a store each show which of them served a request.

var notes = messages.Target{Name: "notes"}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func atOnce(done func(error)) { done(nil) }

// confirmer is a Confirm whose calls the test answers.
type confirmer struct {
	mu      sync.Mutex
	waiting []func(error)
}

func (c *confirmer) confirm(done func(error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, done)
}

// answer answers all the calls that have been made, and returns how many there were.
func (c *confirmer) answer(err error) int {
	synctest.Wait()
	c.mu.Lock()
	waiting := c.waiting
	c.waiting = nil
	c.mu.Unlock()
	for _, done := range waiting {
		done(err)
	}
	return len(waiting)
}

func pipe(client, server *link.Conn) {
	link.Pipe(client, server, func(run func(context.Context)) { go run(context.Background()) })
}

// relayingTo returns the options of a follower.
func relayingTo(leader *rig, confirm func(func(error))) link.ServerOptions {
	dial := func(conn *link.Conn) { pipe(conn, leader.server.AcceptRelayed("follower")) }
	return link.ServerOptions{Confirm: confirm, DialLeader: dial}
}

// twin returns another server of the same store.
func (r *rig) twin(options link.ServerOptions) *rig {
	twin := *r
	twin.server = link.NewServer(r.store, options)
	return &twin
}

func (r *rig) route(access call.Access) link.Route {
	return link.Route{Name: "node", Dial: func(conn *link.Conn) { pipe(conn, r.server.Accept(access, "test")) }}
}

func refusing(name, why string) link.Route {
	dial := func(conn *link.Conn) { pipe(conn, link.Refusal(link.Tuning{}, errors.New(why))) }
	return link.Route{Name: name, Dial: dial}
}

func newClient(t testing.TB, options link.ClientOptions, routes ...link.Route) *link.Client {
	options.Routes, options.Writes = routes, statement.Writes
	client := link.NewClient(options)
	t.Cleanup(func() {
		client.Shutdown()
		<-client.Closed()
		synctest.Wait()
	})
	return client
}

func (r *rig) connect(access call.Access) *link.Client {
	return newClient(r, link.ClientOptions{}, r.route(access))
}

func appending(topic, text string) *messages.Append {
	return &messages.Append{Relation: notes, Rows: messages.Structs([]note{{topic, text}})}
}

func write(ctx context.Context, to call.Sender, topic, text string) error {
	_, err := blocking.Append(ctx, to, appending(topic, text))
	return err
}

func read(ctx context.Context, from call.Sender, request messages.Request) (texts []string, _ error) {
	for page, err := range blocking.Pages(ctx, from, request) {
		if err != nil {
			return nil, err
		}
		for _, n := range must(messages.Decode[note](page)) {
			texts = append(texts, n.Text)
		}
	}
	return texts, nil
}

func scan(ctx context.Context, from call.Sender) []string {
	return must(read(ctx, from, &messages.Scan{Relation: notes}))
}

// inbox is a sink that keeps the texts of the notes that are delivered to it, and gives no credit.
type inbox struct {
	mu    sync.Mutex
	texts []string
}

func (in *inbox) Deliver(reply messages.Reply, _ bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if delivery, ok := reply.(*messages.Delivery); ok {
		for _, step := range delivery.Commits {
			if step.Rows.Len() == 0 {
				continue
			}
			for _, n := range must(messages.Decode[note](step.Rows)) {
				in.texts = append(in.texts, n.Text)
			}
		}
	}
}

// settled returns what has come, once nothing more can.
func (in *inbox) settled() []string {
	synctest.Wait()
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.texts
}
