//go:build cgo

package web_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

func TestBareRowsThatFailHalfwayHaveNoCleanEnd(t *testing.T) {
	r := newRigWith(t, leat.Limits{}, narrow)
	answer := r.sql("", "SELECT repeat('x', 100) AS body FROM range(300000)").ok()
	done := make(chan error)
	go func() { done <- r.handler.Shutdown(r.ctx) }()
	await(func() bool { return r.get("/healthz").status != 200 })
	text, err := io.ReadAll(answer.body)
	r.check(<-done)
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the answer ends with %v", err)
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	same(r, "the last line", r.parse(lines[len(lines)-1]).Error.Code, leat.ErrClosed)
}
