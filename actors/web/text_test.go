package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

func TestBadTextInAURLIsRefused(t *testing.T) {
	r := newRig(t)
	for _, bad := range []string{"%FF", "%ED%A0%80"} {
		answers := []reply{r.post(rows+"?counter=1&producer="+bad, rowA), r.post(rows+"?if_key=0:"+bad, rowA)}
		for _, path := range []string{
			"/v1/relations/" + bad, "/v1/relations/-?relation=" + bad, "/v1/relations/events/mark?producer=" + bad,
			"/v1/relations/events/last_seq?key=" + bad, changes + "?key=" + bad, changes + "?where=body=" + bad,
		} {
			answers = append(answers, r.get(path))
		}
		for i, answer := range answers {
			if answer.status != http.StatusBadRequest {
				t.Errorf("request %d with %s has the status %d", i, bad, answer.status)
			} else if said := answer.refused(400, leat.ErrInvalid).Error.Message; !strings.Contains(said, "UTF-8") {
				t.Errorf("request %d with %s is told %q", i, bad, said)
			}
		}
	}
	same(r, "the head", r.head(), 0)
}

// badTexts are contents of JSON strings that are not valid Unicode.
var badTexts = []string{"\xff", `\ud800`, `\udc00`, `\uD800x`, `\ud800\u0041`, `\udc00\ud800`, `\\\ud800`}

func TestBadTextInAStatementIsRefused(t *testing.T) {
	r := newRig(t)
	for _, body := range []string{
		`{"sql":"INSERT INTO events VALUES ('a', 1, 'BAD')"}`,
		`{"sql":"INSERT INTO events VALUES ('a', 1, ?)","params":["BAD"]}`,
		`{"sql":"SELECT ?","params":[["BAD"]]}`,
		`{"sql":"SELECT ?","params":[{"a":"BAD"}]}`,
		`{"sql":"SELECT $a","params":{"a":"BAD"}}`,
		`{"sql":"CREATE STREAM \"BAD\" (n INTEGER)"}`,
	} {
		for _, bad := range badTexts {
			r.post("/v1/sql", strings.Replace(body, "BAD", bad, 1)).refused(400, leat.ErrInvalid)
		}
	}
	same(r, "the head", r.head(), 0)
}

func TestBadTextInAFrameIsRefused(t *testing.T) {
	r := newRig(t)
	s := r.publisher()
	for _, frame := range []string{
		`{"rows":{"key":"a","n":1,"body":"BAD"}}`,
		`{"rows":` + rowA + `,"producer":"BAD","counter":1}`,
		`{"rows":` + rowA + `,"if_keys":[{"key":"BAD","seq":0}]}`,
	} {
		for _, bad := range badTexts {
			s.say(strings.Replace(frame, "BAD", bad, 1))
			same(r, frame+" with "+bad, s.next().Error.Code, leat.ErrInvalid)
		}
	}
	same(r, "the head", r.head(), 0)
}

func TestGoodTextThatLooksBadIsKept(t *testing.T) {
	r := newRig(t)
	s := r.publisher()
	for spelled, meant := range map[string]string{
		`\ud83d\uDE00`: "😀", `\\ud800`: `\ud800`, `\ufffd`: "\ufffd", "a\ufffd": "a\ufffd", `\\\\`: `\\`,
	} {
		s.say(`{"rows":` + rowA + `,"producer":"` + spelled + `","counter":1}`)
		same(r, spelled, s.next().Op, "ack")
		got, _, err := r.db.Mark(r.ctx, "events", meant)
		r.check(err)
		same(r, "the counter of "+meant, got, 1)
	}
}

func TestAFieldThatIsGivenTwiceIsRefused(t *testing.T) {
	r := newRig(t)
	s := r.publisher()
	for _, frame := range []string{
		`{"rows":` + rowA + `,"rows":` + rowA + `}`,
		`{"rows":` + rowA + `,"Rows":` + rowA + `}`,
		`{"rows":` + rowA + `,"if_seq":7,"if_\u0073eq":null}`,
		`{"rows":` + rowA + `,"if_keys":[{"key":"a","seq":7,"seq":0}]}`,
	} {
		s.say(frame)
		same(r, frame, s.next().Error.Code, leat.ErrInvalid)
	}
	same(r, "the head", r.head(), 0)
	r.post("/v1/sql", `{"sql":"SELECT 1","sql":"SELECT 2"}`).refused(400, leat.ErrInvalid)
	r.post("/v1/sql", `{"sql":"SELECT $a","params":{"a":1,"a":2}}`).refused(400, leat.ErrInvalid)
}
