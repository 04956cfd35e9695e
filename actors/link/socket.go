package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

// Over a WebSocket, each binary message is one frame.
const (
	SocketPath  = "/v1/link"
	Subprotocol = "leat.v1"
)

// closeFrameWait is how long the frame that says why a connection ends may take to arrive.
const closeFrameWait = time.Second

// ServeSocket carries a connection to a server over a WebSocket, until that ends or ctx does, and closes it.
// The connection has the scope that ctx has, if any.
func ServeSocket(ctx context.Context, server Acceptor, ws *websocket.Conn, access call.Access, peer string) {
	conn := server.Accept(access, peer)
	if n, accepted := conn.end.(*session); accepted {
		n.origin.Scope = call.OriginOf(ctx).Scope
	}
	unwatch := context.AfterFunc(ctx, func() { conn.Break(errShuttingDown()) })
	defer unwatch()
	carry(conn, start(conn), ws)
}

// start starts a connection, and returns the channel that signals when it has frames to send.
func start(conn *Conn) <-chan struct{} {
	wake := make(chan struct{}, 1)
	conn.Carry(func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	})
	return wake
}

func carry(conn *Conn, wake <-chan struct{}, ws *websocket.Conn) {
	ws.SetReadLimit(-1) // read applies its own limit, so that the peer can be told of it.
	hungUp := make(chan struct{})
	var workers sync.WaitGroup
	defer workers.Wait()
	defer func() { _ = ws.CloseNow() }()
	workers.Go(func() {
		defer close(hungUp)
		conn.Break(read(conn, ws))
	})
	written := make(chan bool, 1)
	workers.Go(func() { written <- write(conn, wake, ws) })

	// To close a socket that has unread data may lose what was last written to it. So the
	// end that speaks last waits for the other to hang up.
	<-conn.Done()
	limit := time.NewTimer(closeFrameWait)
	defer limit.Stop()
	select {
	case spokeLast := <-written:
		if spokeLast {
			select {
			case <-hungUp:
			case <-limit.C:
			}
		}
	case <-limit.C:
	}
}

// read returns why the socket ended. After the connection is over it only drains.
func read(conn *Conn, ws *websocket.Conn) error {
	var message bytes.Buffer
	for {
		kind, reader, err := ws.Reader(context.Background())
		message.Reset()
		if err == nil {
			_, err = message.ReadFrom(io.LimitReader(reader, MaxFrameBytes+1))
		}
		frame := new(wire.Frame)
		switch {
		case err != nil:
			return messages.ErrUnavailable.Errorf("the connection broke: %w", err)
		case message.Len() > MaxFrameBytes:
			conn.Break(messages.ErrTooLarge.Errorf("a frame is larger than the limit of %d bytes", MaxFrameBytes))
			_, _ = io.Copy(io.Discard, reader) // the next Reader meets any error again
		case kind != websocket.MessageBinary || proto.Unmarshal(message.Bytes(), frame) != nil:
			conn.Break(messages.ErrInvalid.Errorf("malformed frame: it is not a binary leat.v1.Frame"))
		default:
			conn.Receive(frame)
			if frame.Close != nil {
				return frame.Close.Decode()
			}
		}
	}
}

// write reports whether it ended by telling the peer why.
func write(conn *Conn, wake <-chan struct{}, ws *websocket.Conn) bool {
	var message []byte
	var err error
	for {
		frame, open := conn.Next()
		if frame != nil {
			if message, err = writeFrame(ws, frame, message[:0]); err != nil {
				conn.Break(messages.ErrUnavailable.Errorf("the connection broke: %w", err))
				return false
			}
		}
		if !open {
			return frame != nil
		}
		if frame == nil {
			<-wake
			runtime.Gosched() // Other goroutines that are about to send can then share the frame.
		}
	}
}

// writeFrame encodes a frame in a buffer, sends it, and returns the buffer.
func writeFrame(ws *websocket.Conn, frame *wire.Frame, buffer []byte) ([]byte, error) {
	buffer, err := proto.MarshalOptions{}.MarshalAppend(buffer, frame)
	if err != nil {
		return buffer, err
	}
	return buffer, ws.Write(context.Background(), websocket.MessageBinary, buffer)
}

// SocketDialer connects to a server's [SocketPath].
type SocketDialer struct {
	URL    string
	Token  string
	Client *http.Client

	carrying sync.WaitGroup
}

// Dial starts to carry a connection. It is a value for the Dial of [ClientOptions].
func (d *SocketDialer) Dial(conn *Conn) {
	wake := start(conn)
	d.carrying.Go(func() {
		ws, err := d.open(conn)
		if err != nil {
			conn.Break(err)
			return
		}
		carry(conn, wake, ws)
	})
}

// Wait returns once every socket is closed. Call it after the client is closed.
func (d *SocketDialer) Wait() { d.carrying.Wait() }

func (d *SocketDialer) open(conn *Conn) (*websocket.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	d.carrying.Go(func() {
		select {
		case <-conn.Done():
			cancel()
		case <-ctx.Done():
		}
	})
	options := &websocket.DialOptions{
		HTTPClient: d.Client, Subprotocols: []string{Subprotocol}, HTTPHeader: http.Header{},
	}
	if d.Token != "" {
		options.HTTPHeader.Set("Authorization", "Bearer "+d.Token)
	}
	ws, response, err := websocket.Dial(ctx, d.URL, options) //nolint:bodyclose // the library closes it
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return nil, messages.ErrUnauthorized.Errorf("the server's certificate is not trusted: %w", untrusted)
	}
	switch {
	case err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols:
		return nil, d.refusal(response)
	case err != nil:
		// The library and net/http wrap the network's error three times, each with the same news.
		cause := cmp.Or(errors.Unwrap(errors.Unwrap(errors.Unwrap(err))), err)
		return nil, messages.ErrUnavailable.Errorf("cannot reach %s: %w", d.URL, cause)
	case ws.Subprotocol() != Subprotocol:
		_ = ws.CloseNow()
		return nil, messages.ErrUnsupported.Errorf("%s does not speak %s", d.URL, Subprotocol)
	}
	return ws, nil
}

// refusal reads a server's own error if there is one. Any other answer may be a proxy's, while the server is away.
func (d *SocketDialer) refusal(response *http.Response) error {
	var body struct {
		Error struct{ Code, Message string }
	}
	decoded := response.Body != nil && json.NewDecoder(response.Body).Decode(&body) == nil
	if decoded && body.Error.Code != "" && response.StatusCode < 500 {
		return messages.Code(body.Error.Code).Errorf("%s", body.Error.Message)
	}
	code := messages.ErrUnavailable
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		code = messages.ErrUnauthorized
	}
	if response.StatusCode == http.StatusBadRequest && response.TLS == nil {
		return code.Errorf("%s answers %s: if the server has TLS, use https", d.URL, response.Status)
	}
	return code.Errorf("%s answers %s", d.URL, response.Status)
}
