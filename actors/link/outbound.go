package link

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages/wire"
)

// Next returns the next frame to send, or nil if there is none for now. If open is false, none
// follows this one, and the carrier may let go.
func (c *Conn) Next() (frame *wire.Frame, open bool) {
	for {
		if err := c.encode(); err != nil {
			c.Break(err)
		}
		c.mu.Lock()
		if len(c.outbox) > 0 && c.next == len(c.taken) && len(c.unsent) < c.tuning.FrameBytes {
			c.taken, c.outbox = c.outbox, c.taken[:0]
			c.next = 0
			c.mu.Unlock()
			continue
		}
		frame, open = c.frame()
		finishing := c.finishing
		c.woken = frame != nil
		c.mu.Unlock()
		if frame != nil || !open || finishing == nil || len(c.unsent) > 0 {
			return frame, open
		}
		c.Break(finishing)
	}
}

func (c *Conn) frame() (*wire.Frame, bool) {
	if c.cause != nil {
		if c.told {
			return nil, false
		}
		c.told = true
		return &wire.Frame{Link: c.link, Nonce: c.nonce, Close: wire.EncodeError(c.cause)}, false
	}
	n := min(len(c.unsent), c.tuning.FrameBytes, framesInFlight*c.tuning.FrameBytes-int(c.sent-c.acked))
	if n == 0 && !c.urgent {
		return nil, true
	}
	c.number++
	frame := &wire.Frame{Link: c.link, Nonce: c.nonce, Number: c.number, Received: c.received, Data: c.unsent[:n:n]}
	frame.Probe = c.hasty && c.silent > 1
	if c.moment != nil {
		frame.Moment = c.moment()
	}
	// The frame keeps its bytes: a carrier may send it later.
	c.unsent = c.unsent[n:]
	if len(c.unsent) == 0 && cap(c.unsent) < 256 {
		c.unsent = nil
	}
	c.sent += uint64(n)
	c.reported = c.received
	c.urgent = false
	return frame, true
}

// encode turns packets into bytes, until there is a frame's worth.
func (c *Conn) encode() (err error) {
	for ; c.next < len(c.taken) && len(c.unsent) < c.tuning.FrameBytes && err == nil; c.next++ {
		o := c.taken[c.next]
		c.taken[c.next] = outgoing{}
		request := o.packet.GetRequest()
		switch {
		case o.reply != nil:
			reply := c.encoder.Reply(o.reply)
			reply.Weight, reply.Last = uint64(o.weight), o.last
			o.packet.Body = &wire.Packet_Reply{Reply: reply}
		case request.GetKind() == wire.Request_TRANSACT:
			for i, w := range o.writes {
				request.Writes[i].Rows = c.encoder.Rows(w.encoded)
			}
		case o.writes != nil:
			request.Rows = c.encoder.Rows(o.writes[0].encoded)
		case o.rows != nil:
			o.packet.Body = &wire.Packet_Part{Part: c.encoder.Rows(o.rows)}
		}
		if o.gone != nil {
			o.gone.Add(int64(o.weight))
		} else {
			c.unpaced.Add(-1)
		}
		size := proto.Size(o.packet)
		if room := cap(c.unsent) - len(c.unsent); room < size+binary.MaxVarintLen32 {
			c.unsent = append(make([]byte, 0, max(2*len(c.unsent), 4<<10)+size), c.unsent...)
		}
		c.unsent = binary.AppendUvarint(c.unsent, uint64(size))
		c.unsent, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(c.unsent, o.packet)
	}
	return err
}
