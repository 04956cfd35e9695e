package web_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

type event struct {
	Key  string `leat:"key,key,identity"`
	N    int64  `leat:"n,identity"`
	Body string `leat:"body"`
}

type order struct {
	ID       int64  `leat:"id,primary"`
	Customer string `leat:"customer,key"`
}

const (
	prefix  = "/mounted"
	rows    = "/v1/relations/events/rows"
	changes = "/v1/relations/events/changes"
)

// rig is a store with the stream events and the table orders, served below a prefix.
// Anyone may write to it, unless the options say otherwise.
type rig struct {
	*testing.T
	ctx     context.Context
	db      *leat.DB
	events  *leat.Stream[event]
	handler *web.Handler
	server  *httptest.Server
}

func newRig(t *testing.T, options ...web.Option) *rig {
	return newRigWith(t, leat.Limits{}, (*httptest.Server).Start, options...)
}

func newRigWith(t *testing.T, limits leat.Limits, start func(*httptest.Server), options ...web.Option) *rig {
	return newRigOf(t, leat.WithLimits(limits), start, options...)
}

func newRigOf(t *testing.T, opening leat.Option, start func(*httptest.Server), options ...web.Option) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	r := &rig{T: t, ctx: ctx}
	r.db = need(leat.Open(ctx, t.TempDir(), opening))(r)
	r.events = need(leat.Declare[event](ctx, r.db, "events"))(r)
	need(leat.DeclareTable[order](ctx, r.db, "orders"))(r)
	options = append([]web.Option{web.WithAnonymous(web.ReadWrite)}, options...)
	r.handler = need(web.NewHandler(r.db, options...))(r)
	r.server = httptest.NewUnstartedServer(http.StripPrefix(prefix, r.handler))
	start(r.server)
	t.Cleanup(func() {
		defer cancel()
		err := r.handler.Shutdown(ctx)
		r.server.Close()
		r.check(errors.Join(err, r.db.Close()))
	})
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func need[T any](value T, err error) func(*rig) T {
	return func(r *rig) T {
		r.Helper()
		r.check(err)
		return value
	}
}

func same[T any](r *rig, what string, got, want T) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %.2000s, want %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventsOf(key string, first, n int, body string) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = event{key, int64(first + i), body}
	}
	return events
}

func (r *rig) write(events ...event) leat.Receipt { return need(r.events.Append(r.ctx, events))(r) }

func (r *rig) head() uint64 { return need(r.events.Describe(r.ctx))(r).Last }

func (r *rig) metric(name string) float64 {
	r.Helper()
	page := r.get("/metrics").ok().text()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindStringSubmatch(page)
	if match == nil {
		r.Fatalf("there is no %s in\n%s", name, page)
	}
	return need(strconv.ParseFloat(match[1], 64))(r)
}

// await polls until a condition holds. If it never does, the rig's deadline fails its requests.
func await(condition func() bool) {
	for ticks := time.Tick(5 * time.Millisecond); !condition(); {
		<-ticks
	}
}

// awaitAlone waits until the server holds nothing for any other client.
func (r *rig) awaitAlone() {
	await(func() bool {
		const none = `{"subscribers":[]}` + "\n"
		return r.metric("leat_http_connections") == 1 && r.get("/v1/subscribers").ok().text() == none
	})
}

func (r *rig) stillServes(headers ...string) {
	r.Helper()
	want := r.head() + 1
	same(r, "a later write", r.post(rows, `{"key":"later","n":1,"body":""}`, headers...).ok().next().Last, want)
}
