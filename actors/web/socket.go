package web

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/leatdb/leat/messages"
)

// socket is an accepted WebSocket, whose frames are one line of JSON each. Its library closes
// a connection when the context of a read or a write ends, and so is given none that does.
type socket struct {
	x    *exchange
	ws   *websocket.Conn
	conn *socketConn

	// ctx ends with the reason why the socket should.
	ctx context.Context
	end context.CancelCauseFunc
	// readFailed is set once nothing more can be read, so that a close does not wait for an answer.
	readFailed atomic.Bool
}

func (x *exchange) wantsSocket() bool {
	return x.request.Method == http.MethodGet && strings.EqualFold(x.request.Header.Get("Upgrade"), "websocket")
}

// upgrade accepts a WebSocket, which the caller must release.
func (x *exchange) upgrade(subprotocols ...string) (*socket, error) {
	if !x.wantsSocket() {
		x.response.Header().Set("Upgrade", "websocket")
		refusal := messages.ErrInvalid.Errorf("a GET of this route must open a WebSocket")
		return nil, withStatus(http.StatusUpgradeRequired, refusal)
	}
	if !offers[http.Hijacker](x.response) {
		return nil, errHidden("Hijack")
	}
	handshake := &handshake{ResponseWriter: x.response, x: x}
	// The origin has been checked, by rules that cover every route.
	options := &websocket.AcceptOptions{Subprotocols: subprotocols, InsecureSkipVerify: true}
	ws, err := websocket.Accept(handshake, x.request, options)
	if err != nil {
		return nil, messages.ErrInvalid.Wrap(err)
	}
	s := &socket{x: x, ws: ws, conn: handshake.conn}
	s.ctx, s.end = context.WithCancelCause(x.ctx)
	return s, nil
}

func (s *socket) release() {
	s.end(nil)
	_ = s.ws.CloseNow()
}

// listen passes each of the client's frames to take, and ends the socket if the client goes.
func (s *socket) listen(take func(io.Reader)) {
	s.ws.SetReadLimit(-1) // take reads no more than it wants, and can say why
	go s.keepAlive()
	go func() {
		for {
			_, frame, err := s.ws.Reader(context.Background())
			if err == nil {
				take(frame)
				_, err = io.Copy(io.Discard, frame)
			}
			if err != nil {
				s.readFailed.Store(true)
				// A client that has gone never sees this error, so it is worded for one that sent a bad frame.
				s.end(messages.ErrInvalid.Errorf("the WebSocket cannot be read: %w", err))
				return
			}
		}
	}()
}

// keepAlive pings a client whose connection is quiet, and ends the socket if there is no answer.
func (s *socket) keepAlive() {
	ticker := time.NewTicker(s.x.limits.heartbeat())
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		if s.conn.isQuiet() {
			ctx, cancel := context.WithTimeout(context.Background(), s.x.limits.Stall)
			if s.ws.Ping(ctx) != nil && s.conn.isQuiet() {
				s.end(messages.ErrUnavailable.Errorf(
					"the client answered no ping for %s: keep reading from the WebSocket", s.x.limits.Stall))
			}
			cancel()
		}
	}
}

func (s *socket) send(_ *messages.Commit, lines []byte) error {
	s.conn.hold()
	for line := range bytes.Lines(lines) {
		if err := s.ws.Write(context.Background(), websocket.MessageText, line[:len(line)-1]); err != nil {
			return err
		}
	}
	return nil
}

func (s *socket) flush() error { return s.conn.flush() }

// beat does nothing, since a WebSocket has pings.
func (*socket) beat() error { return nil }

// finish closes the socket, with an error as the last frame and its code as the reason.
func (s *socket) finish(err error) {
	status, reason := websocket.StatusNormalClosure, ""
	if err != nil {
		last := failureOf(err)
		_ = s.send(nil, lineOf(s.x, last))
		status, reason = websocket.StatusPolicyViolation, string(last.Error.Code)
		if errors.Is(err, messages.ErrClosed) {
			status = websocket.StatusGoingAway
		}
	}
	if s.flush() == nil && !s.readFailed.Load() {
		// Closing with frames unread would reset the connection, and could lose the client its last answers.
		_ = s.conn.SetReadDeadline(time.Now().Add(min(s.x.limits.Stall, shutdownStall)))
		_ = s.ws.Close(status, reason)
	}
}
