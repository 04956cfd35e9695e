package link

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// Receive takes a frame of the peer's.
func (c *Conn) Receive(frame *wire.Frame) {
	fresh, err := c.admit(frame)
	switch {
	case err != nil:
		c.breakOff(err, frame.Close != nil)
	case fresh:
		c.peerMoment.Store(max(c.peerMoment.Load(), frame.Moment)) // A store that has closed sends 0.
		if err := c.unpack(frame.Data); err != nil {
			c.Break(err)
		}
	}
}

// admit checks a frame's place in the connection, and reports whether it is the next one and not a repeat.
func (c *Conn) admit(frame *wire.Frame) (fresh bool, _ *messages.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == 0 {
		c.link = frame.Link
	}
	if c.nonce == 0 {
		c.nonce = frame.Nonce
	}
	switch {
	case c.cause != nil, frame.Close == nil && frame.Number != 0 && frame.Number < c.expected:
		return false, nil
	case frame.Close != nil:
		return false, frame.Close.Decode()
	case frame.Link != c.link || frame.Nonce != 0 && frame.Nonce != c.nonce:
		return false, messages.ErrUnavailable.Errorf("a frame of an earlier connection arrived")
	case frame.Number == 0 || frame.Received > c.sent:
		return false, messages.ErrInvalid.Errorf("malformed frame: its numbers are impossible")
	case frame.Number > c.expected:
		return false, messages.ErrUnavailable.Errorf("a frame was lost")
	}
	c.expected++
	c.silent = 0
	c.received += uint64(len(frame.Data))
	if frame.Received > c.acked {
		if blocked := int(c.sent-c.acked) >= framesInFlight*c.tuning.FrameBytes; blocked {
			c.wakeCarrier()
		}
		c.acked = frame.Received
		c.stuck = 0
	}
	if frame.Probe || c.received-c.reported >= uint64(c.tuning.FrameBytes) {
		c.urgent = true
		c.wakeCarrier()
	}
	return true, nil
}

// maxDepth is enough for the deepest type or value, at two messages for each level.
const maxDepth = 4 * messages.MaxNesting

// unpack passes on each packet that a frame's data completes, and keeps the start of the next.
func (c *Conn) unpack(data []byte) error {
	borrowed := len(c.inbound) == 0 // If so, what is left must be copied, so that it keeps no larger buffer.
	if !borrowed {
		data = append(c.inbound, data...)
	}
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n < 0 || size > uint64(c.maxPacket) {
			return messages.ErrTooLarge.Errorf("a message is larger than the limit of %d bytes", c.maxPacket)
		}
		if n == 0 || len(data)-n < int(size) {
			break
		}
		packet := new(wire.Packet)
		options := proto.UnmarshalOptions{RecursionLimit: maxDepth}
		if err := options.Unmarshal(data[n:][:size], packet); err != nil {
			return messages.ErrInvalid.Errorf("malformed message: %w", err)
		}
		if err := c.end.take(c, packet); err != nil {
			return err
		}
		data = data[n+int(size):]
		borrowed = true
	}
	c.inbound = data
	if borrowed {
		c.inbound = append([]byte(nil), data...)
	}
	return nil
}
