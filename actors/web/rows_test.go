package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const (
	rowA = `{"key":"a","n":1,"body":""}`
	rowB = `{"key":"b:c","n":2,"body":""}`
)

func TestAnObjectAnArrayAndLinesAreEachOneCommit(t *testing.T) {
	r := newRig(t)
	var got [][2]uint64
	for _, body := range []string{rowA, "[" + rowA + "," + rowB + "]", rowA + "\r\n" + rowB + "\n", "[]"} {
		receipt := r.post(rows, body).ok().next()
		got = append(got, [2]uint64{receipt.First, receipt.Last})
	}
	same(r, "the receipts", got, [][2]uint64{{1, 1}, {2, 3}, {4, 5}, {0, 0}})
}

func TestABadRowRefusesItsCommitAndIsNamed(t *testing.T) {
	r := newRig(t)
	problem := r.post(rows, rowA+`{"key":"a","n":"x","body":""}`).refused(400, leat.ErrInvalid).Error
	same(r, "where", []any{problem.Row, problem.Column}, []any{2, "n"})
	same(r, "the head", r.head(), 0)
}

func TestConditionsGuardTheRelationAndItsKeys(t *testing.T) {
	r := newRig(t)
	same(r, "of an empty stream", *r.post(rows+"?if_seq=1", rowA).refused(409, leat.ErrConflict).Error.Actual, 0)
	r.post(rows+"?if_seq=0", rowA+rowB).ok()
	same(r, "of a key", *r.post(rows+"?if_key=1:a&if_key=0:b:c", rowA).refused(409, leat.ErrConflict).Error.Actual, 2)
	r.post(rows+"?if_key=1:a&if_key=2:b:c", rowA).ok()
	same(r, "the key's number", r.get("/v1/relations/events/last_seq?key=a").ok().next().Seq, 3)
	same(r, "skipped", r.post(rows+"?skip_existing", rowA+rowB+`{"key":"a","n":9,"body":""}`).ok().next().Skipped, 2)
}

func TestAProducerMayRepeatAWrite(t *testing.T) {
	r := newRig(t)
	first := r.post(rows+"?producer=p&counter=1", rowA).ok().next()
	again := r.post(rows+"?producer=p&counter=1", rowA).ok().next()
	same(r, "the repeat", []any{again.Duplicate, again.Cursor, r.head()}, []any{true, first.Cursor, uint64(1)})
	r.post(rows+"?producer=p&counter=3", rowA).refused(409, leat.ErrOutOfOrder)
	same(r, "the mark", r.get("/v1/relations/events/mark?producer=p").ok().next().Counter, 1)
}

func TestAUniqueValueThatIsTakenIsAConflict(t *testing.T) {
	r := newRig(t)
	const path = "/v1/relations/orders/rows"
	unique := messages.AddConstraint{Constraint: leat.Constraint{Unique: []string{"customer"}}}
	need(r.db.Alter(r.ctx, "orders", unique))(r)
	r.post(path, `{"id":1,"customer":"a"}`).ok()
	refusal := r.post(path+"?action=upsert", `{"id":2,"customer":"a"}`).refused(409, leat.ErrConflict)
	same(r, "the holder", *refusal.Error.Actual, 1)
	same(r, "skipped", r.post(path+"?skip_existing", `{"id":2,"customer":"a"}`).ok().next().Skipped, 1)
}

func TestATableTakesEachAction(t *testing.T) {
	r := newRig(t)
	const path = "/v1/relations/orders/rows"
	r.post(path, `{"id":1,"customer":"a"}`).ok()
	r.post(path, `{"id":1,"customer":"b"}`).refused(409, leat.ErrConflict)
	r.post(path+"?action=update", `{"id":2,"customer":"b"}`).refused(404, leat.ErrNotFound)
	r.post(path+"?action=upsert", `{"id":1,"customer":"b"}`).ok()
	r.post(path+"?action=delete", `{"id":1}`).ok()
	var ops []string
	for _, l := range until(r.get("/v1/relations/orders/changes?from=1").ok(), caughtUp) {
		ops = append(ops, l.Op)
	}
	same(r, "the changes", ops, []string{"schema", "insert", "update", "delete", "caught_up"})
}

func TestAnUpdateKeepsTheColumnsThatItsRowsLeaveOut(t *testing.T) {
	r := newRig(t)
	type pair struct {
		ID   int64 `leat:"id,primary"`
		A, B *int64
	}
	table, err := leat.DeclareTable[pair](t.Context(), r.db, "pairs")
	if err != nil {
		t.Fatal(err)
	}
	const path = "/v1/relations/pairs/rows"
	r.post(path, `{"id":1,"a":1,"b":1}`).ok()
	r.post(path+"?action=upsert", `{"id":1,"a":2}`).ok()
	r.post(path+"?action=update", `{"id":1,"a":null}`).ok()
	row, _, err := table.Get(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	same(r, "the row", row, pair{ID: 1, B: new(int64(1))})
}

func TestAMistakeInARequestIsRefusedAndWritesNothing(t *testing.T) {
	r := newRig(t)
	for _, query := range []string{
		"if-seq=9", "if_seq=", "if_seq=-1", "if_seq=0&if_seq=1", "if_key=a", "if_key=x:a", "counter=1",
		"action=merge", "action=delete", "skip_existing=maybe", "int64=text", "if_seq=9;x", "producer=%zz",
	} {
		r.post(rows+"?"+query, rowA).refused(400, leat.ErrInvalid)
	}
	for _, query := range []string{
		"cursor=", "cursor=x", "from=x", "from=1&since=2026-01-01", "since=soon", "where=none>1", "follow=perhaps",
	} {
		r.get(changes+"?"+query).refused(400, leat.ErrInvalid)
	}
	for _, id := range []string{"x", "x.1", ".1", "x.y"} {
		r.get(changes, "Last-Event-ID: "+id).refused(400, leat.ErrInvalid)
	}
	r.get(changes+"?from=9").refused(409, leat.ErrAhead)
	r.post(rows, rowA, "Content-Encoding: gzip").refused(415, leat.ErrUnsupported)
	r.post("/v1/relations/none/rows", rowA).refused(404, leat.ErrNotFound)
	r.get("/v1/relations/a/b/changes").refused(404, leat.ErrNotFound)
	r.get(rows).refused(426, leat.ErrInvalid)
	r.get(changes, "Connection: Upgrade", "Upgrade: websocket").refused(400, leat.ErrInvalid)
	r.send(http.MethodDelete, rows, nil).refused(405, leat.ErrInvalid)
	same(r, "the head", r.head(), 0)
	r.awaitAlone()
}

func TestAnyNameCanBeInAPath(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"a/b", "/", "a/rows", "..", ".", "100%", "%2F", "a b+c?d#e", `"é"`, "{name}"} {
		need(leat.Declare[event](r.ctx, r.db, name))(r)
		path := "/v1/relations/" + url.PathEscape(name)
		same(r, name, r.post(path+"/rows", rowA).ok().next().Last, 1)
		same(r, name, r.get(path).ok().next().Last, 1)
		same(r, name, len(changesIn(until(r.dial(path+"/changes?from=1"), caughtUp))), 1)
		same(r, name, r.get("/v1/relations/-?relation="+url.QueryEscape(name)).ok().next().Last, 1)
	}
	need(leat.Declare[event](r.ctx, r.db, "é/x"))(r)
	r.replyOn(r.raw("GET", "/v1/relations/é%2Fx", "\r\n")).ok()
}

func TestIntegersAreStringsOnRequest(t *testing.T) {
	r := newRig(t)
	columns := []messages.Column{{Name: "n", Type: messages.Type{Kind: messages.KindBigInt}}}
	need(r.db.Create(r.ctx, leat.Definition{Name: `1\"2`, Columns: columns}))(r)
	const path = "/v1/relations/1%5C%222"
	for _, c := range [][2]string{
		{r.post(path+"/rows?int64=string", `{"n":"9007199254740993"}`).ok().text(), `{"first":"1","last":"1","ts":"2`},
		{r.get(path + "/changes?from=1&follow=false").ok().text(), `"row":{"n":9007199254740993}`},
		{r.get(path + "/changes?from=1&follow=false&int64=string").ok().text(), `"row":{"n":"9007199254740993"}`},
		{r.get(path + "?int64=string").ok().text(), `{"name":"1\\\"2",`},
		{r.get("/v1/relations?int64=string").ok().text(), `"first":"1","last":"1"`},
	} {
		if !strings.Contains(c[0], c[1]) {
			t.Errorf("there is no %s in %s", c[1], c[0])
		}
	}
}

func TestMetricsAndSubscribersTellWhatIsGoingOn(t *testing.T) {
	r := newRig(t)
	before := r.metric("leat_commit_latency_seconds_count")
	r.write(eventsOf("a", 1, 3, "")...)
	until(r.get(changes).ok(), caughtUp)
	await(func() bool { return r.metric("leat_commit_latency_seconds_count") == before+1 })
	same(r, "commits in groups", r.metric("leat_commit_group_size_sum"), before+1)
	same(r, "the tail has rows", r.metric("leat_tail_bytes") > 0, true)
	same(r, "the lag", r.metric(`leat_subscriber_lag{relation="events"}`), 0)
	list := r.get("/v1/subscribers").ok().text()
	if !strings.Contains(list, `"relation":"events","name":"","peer":"127.0.0.1:`) ||
		!strings.Contains(list, `"live":false,"position":3,"lag":0`) {
		t.Errorf("got %s", list)
	}
}
