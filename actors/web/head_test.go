package web_test

import (
	"net/http"
	"testing"
)

func TestHeadIsAnsweredAsGetIs(t *testing.T) {
	r := newRig(t, tokens...)
	r.write(event{Key: "a"})
	const stream = "/v1/relations/events"
	for _, path := range []string{
		"/", "/healthz", "/metrics", "/v1/relations", "/v1/subscribers", "/v1/link", "/v1/sql", "/v1/relations/none",
		stream, stream + "/mark?producer=p", stream + "/last_seq?key=a", stream + "/last_seq", rows,
		changes, changes + "?from=1&key=a", changes + "?where=none=1", changes + "?cursor=wrong",
		changes + "?from=1&cursor=wrong", changes + "?from=99",
	} {
		for _, headers := range [][]string{nil, {asReader}, {asWriter}, {asReader, asEvents}} {
			get, head := r.get(path, headers...), r.send(http.MethodHead, path, nil, headers...)
			r.check(get.close())
			same(r, "the status of "+path, head.status, get.status)
			same(r, "the type of "+path, head.header.Get("Content-Type"), get.header.Get("Content-Type"))
		}
	}
	same(r, "the methods", r.send(http.MethodPut, rows, nil, asWriter).header.Get("Allow"), "POST, GET, HEAD")
}

func TestHeadNeitherFollowsNorWrites(t *testing.T) {
	r := newRig(t)
	for path, want := range map[string]int{changes: http.StatusOK, rows: http.StatusUpgradeRequired} {
		for _, rest := range []string{"\r\n", upgrade, "Content-Length: 2\r\n\r\n{}"} {
			// The connection stays open, and would keep a subscription that had begun.
			same(r, path, r.replyOn(r.raw(http.MethodHead, path, rest)).status, want)
		}
	}
	r.awaitAlone()
	same(r, "the head", r.head(), 0)
}
