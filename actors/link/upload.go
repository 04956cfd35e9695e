package link

import (
	"iter"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/messages/wire"
)

// upload is an ingest's source on its way to the server, in parts. The source can be read
// only once, so the parts are kept for another connection, as long as they fit in one commit.
type upload struct {
	source iter.Seq2[messages.Rows, error]

	// Whoever has set pulling owns these:
	builder *messages.Builder
	pull    func() (messages.Rows, error, bool)
	stop    func()
	rows    int // how many rows have left the builder

	// Under client.mu:
	pulling     bool
	parts       []*messages.Batch
	next        int   // the first of parts that is not sent
	bytes       int64 // of all the parts that were read
	forgot      bool  // some parts were dropped once sent, so it cannot start again
	outstanding int   // the weight of the parts that are sent and not yet credited
	exhausted   bool  // the source has ended
	endSent     bool
}

// rewind reports whether the upload can start again.
func (u *upload) rewind() bool {
	u.next, u.outstanding = 0, 0
	u.endSent = false
	return !u.forgot
}

// upload sends the parts that there is credit for, and has more read once they run out.
func (c *Client) upload(k *clientCall) {
	u := k.upload
	if k.state != sent {
		return
	}
	for ; u.next < len(u.parts) && u.outstanding < int(c.welcome.UploadWindow); u.next++ {
		u.outstanding += partWeight(u.parts[u.next])
		c.conn.send(outgoing{packet: &wire.Packet{Id: k.id}, rows: u.parts[u.next]})
	}
	if u.bytes > c.limits.Commit && u.next > 0 {
		clear(u.parts[:u.next])
		u.parts, u.next = u.parts[u.next:], 0
		u.forgot = true
	}
	switch {
	case u.next < len(u.parts), u.endSent:
	case u.exhausted:
		u.endSent = true
		c.conn.post(&wire.Packet{Id: k.id, Body: &wire.Packet_End{End: new(wire.Empty)}})
	default:
		c.pull(k)
	}
}

// pull reads some more of the source on another goroutine or, once the call is finished, stops it.
func (c *Client) pull(k *clientCall) {
	u := k.upload
	if u.pulling {
		return
	}
	if k.state == finished {
		u.parts = nil
		if u.stop != nil && !u.exhausted {
			c.later(func() { c.options.Tuning.Go(u.close) })
		}
		return
	}
	u.pulling = true
	c.later(func() { c.options.Tuning.Go(func() { c.read(k) }) })
}

func (u *upload) close() {
	defer func() { _ = recover() }() // The ingest has had its answer, so there is nobody to tell of a panic.
	u.stop()
}

func (c *Client) read(k *clientCall) {
	u := k.upload
	var parts []*messages.Batch
	more := true
	var err error = messages.ErrUnavailable.Errorf("reading the ingest's source panicked: nothing was written")
	defer func() {
		_ = recover() // After a panic, err still has its first value.
		c.mu.Lock()
		defer c.unlock()
		u.pulling = false
		u.exhausted = !more
		u.parts = append(u.parts, parts...)
		for _, part := range parts {
			u.bytes += int64(len(part.Bytes()))
		}
		switch {
		case k.state == finished:
			c.pull(k)
		case err != nil:
			c.cancel(k, err)
		default:
			c.upload(k)
		}
	}()
	parts, more, err = u.read(c.options.Tuning.FrameBytes, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return k.state != finished
	})
}

// read takes about a part's worth from the source, or more if that comes at once.
func (u *upload) read(size int, wanted func() bool) (parts []*messages.Batch, more bool, err error) {
	if u.pull == nil {
		u.pull, u.stop = iter.Pull2(u.source)
	}
	more = true
	for more && u.builder.Size() < size && wanted() {
		var rows messages.Rows
		rows, err, more = u.pull()
		if err != nil {
			return nil, true, err
		}
		if rows == nil {
			continue
		}
		if err := rows.AppendTo(u.builder); err != nil {
			refusal := *messages.ErrInvalid.Wrap(err)
			if refusal.Row > 0 {
				refusal.Row += u.rows
			}
			return nil, true, &refusal
		}
	}
	all := u.builder.Batch()
	u.rows += all.Len()
	return splitRows(all, 2*size), more, nil
}

// splitRows cuts rows into parts of at most some bytes. A larger row is a part by itself.
func splitRows(all *messages.Batch, most int) (parts []*messages.Batch) {
	from, bytes := 0, 0
	for to := 1; to <= all.Len(); to++ {
		bytes += len(rows.Encoded(all, to-1))
		if to == all.Len() || bytes+len(rows.Encoded(all, to)) > most {
			parts = append(parts, all.Slice(from, to))
			from, bytes = to, 0
		}
	}
	return parts
}
