package web_test

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

const (
	mailer  = changes + "?subscription=mailer&from=1&follow=false"
	mailAck = "/v1/relations/mailer/ack"
)

// unacknowledged holds the subscription until it has caught up, and returns its changes.
func (r *rig) unacknowledged(headers ...string) (inserts []line, seqs []uint64) {
	r.Helper()
	answer := r.get(mailer, headers...).ok()
	for _, l := range until(answer, caughtUp) {
		if l.Op == "insert" {
			inserts, seqs = append(inserts, l), append(seqs, l.Seq)
		}
	}
	answer.text() // The holder has let go once its answer ends.
	return inserts, seqs
}

func TestANamedSubscriptionResumesAfterWhatWasAcknowledged(t *testing.T) {
	r := newRig(t)
	for n := range int64(5) {
		r.write(event{"a", n, ""})
	}
	left := func(headers ...string) []uint64 {
		_, seqs := r.unacknowledged(headers...)
		return seqs
	}
	got, _ := r.unacknowledged()
	r.post(mailAck, fmt.Sprintf(`{"cursor":%q}`, got[0].Cursor)).ok()
	same(r, "after one", left(), []uint64{2, 3, 4, 5})
	same(r, "an EventSource that saw more", left(asEvents, "Last-Event-ID: "+got[3].Cursor), []uint64{2, 3, 4, 5})

	r.post(mailAck, fmt.Sprintf(`{"cursor":%q,"through":true}`, got[2].Cursor)).ok()
	same(r, "after several", left(), []uint64{4, 5})

	once := fmt.Sprintf(`{"writes":[{"ack":"mailer","cursor":%q},
		{"relation":"orders","action":"upsert","rows":{"id":1,"customer":"a"}}]}`, got[3].Cursor)
	r.post("/v1/commit", once).ok()
	r.post("/v1/commit", once).refused(409, leat.ErrConflict)
	same(r, "after a commit", left(), []uint64{5})
}

func TestANamedSubscriptionRefuses(t *testing.T) {
	r := newRig(t, web.WithToken("reader", web.ReadOnly))
	r.get(mailer, "Authorization: Bearer reader").refused(403, leat.ErrUnauthorized)
	r.get(mailer, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document").refused(403, leat.ErrUnauthorized)
	r.get(changes+"?subscription=").refused(400, leat.ErrInvalid)
	r.get(mailer+"&also=orders").refused(400, leat.ErrInvalid)
	r.get("/v1/relations/mailer").refused(404, leat.ErrNotFound)

	cursor := lastOf(until(r.dial(changes+"?subscription=mailer"), caughtUp)).Cursor
	r.get(mailer).refused(409, leat.ErrConflict)
	r.get(mailer+"&key=a").refused(409, leat.ErrExists)
	for _, body := range []string{`{}`, `{"cursor":"nonsense"}`, `{"lease":"x","cursor":"` + cursor + `"}`} {
		r.post(mailAck, body).refused(400, leat.ErrInvalid)
	}
}
