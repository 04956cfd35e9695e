package link

import (
	"sync"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// ingestSource is the source of an ingest whose parts arrive from a client. The store is given
// the ingest only once the parts have ended or filled their credit, so a small one never waits.
type ingestSource struct {
	owner *serverCall

	mu      sync.Mutex
	changed sync.Cond
	waiting []*messages.Batch
	bytes   int
	ended   bool
	stopped bool
}

func newIngestSource(owner *serverCall) *ingestSource {
	in := &ingestSource{owner: owner}
	in.changed.L = &in.mu
	return in
}

// partWeight is the credit that a part uses.
func partWeight(rows *messages.Batch) int { return 256 + len(rows.Bytes()) }

// upload takes a part, or nil for the end.
func (c *serverCall) upload(rows *messages.Batch) error {
	if c == nil {
		return nil
	}
	in := c.source
	window := c.session.server.options.Tuning.UploadBytes
	if in == nil {
		return malformed("a part is of no ingest")
	}
	in.mu.Lock()
	excess := in.ended || rows != nil && in.bytes >= window
	in.ended = in.ended || rows == nil
	if !excess && rows != nil {
		in.waiting = append(in.waiting, rows)
		in.bytes += partWeight(rows)
	}
	due := in.ended || in.bytes >= window
	in.changed.Signal()
	in.mu.Unlock()
	if excess {
		return malformed("a part comes after the end, or with no credit")
	}
	if due {
		c.proceed()
	}
	return nil
}

func (in *ingestSource) stop() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stopped = true
	in.waiting = nil
	in.changed.Signal()
}

// next waits for a part, and returns nil after the last.
func (in *ingestSource) next() (rows *messages.Batch, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.waiting) == 0 && !in.ended && !in.stopped {
		in.changed.Wait()
	}
	if in.stopped {
		return nil, messages.ErrUnavailable.Errorf("the ingest was cut short")
	}
	if len(in.waiting) > 0 {
		rows = in.waiting[0]
		in.waiting[0] = nil
		in.waiting = in.waiting[1:]
		in.bytes -= partWeight(rows)
	}
	return rows, nil
}

func (in *ingestSource) parts(yield func(messages.Rows, error) bool) {
	for {
		rows, err := in.next()
		if err != nil {
			yield(nil, err)
		}
		if rows == nil {
			return
		}
		credit := &wire.Packet_Credit{Credit: uint64(partWeight(rows))}
		in.owner.session.conn.post(&wire.Packet{Id: in.owner.id, Body: credit})
		if !yield(encoded{rows}, nil) {
			return
		}
	}
}
