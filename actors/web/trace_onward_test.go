//go:build cgo

package web_test

import (
	"strings"
	"testing"
)

func TestATracePassesThroughTransformsAndTimers(t *testing.T) {
	t.Parallel()
	const one, other = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
		"00-1bf7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	r := newRig(t)
	write := func(query, traceParent string) {
		r.post(inEvents+"/rows"+query, `{"key":"a","n":1,"body":""}`, "traceparent: "+traceParent).ok().text()
	}
	// traceOfNext returns the line before a follower's next change.
	traceOfNext := func(follower reply) (before string) {
		for {
			line := follower.next().text
			if strings.Contains(line, `"op":"insert"`) {
				return before
			}
			before = line
		}
	}

	write("", one)
	write("", other)
	r.exec(`CREATE TRANSFORM copying INTO copies AS SELECT key, n FROM events`)
	copies := r.get("/v1/relations/copies/changes?from=1&trace=true").ok()
	defer func() { _ = copies.close() }()
	same(r, "whether two writes' rows have a trace", strings.Contains(traceOfNext(copies), "traceparent"), false)
	traceOfNext(copies)

	write("", one)
	same(r, "whether a transform passes it on", strings.Contains(traceOfNext(copies), one), true)
	write("?at=2000-01-01T00:00:00Z", other)
	same(r, "whether a timer passes it on", strings.Contains(traceOfNext(copies), other), true)
}
