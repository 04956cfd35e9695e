package web

import (
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/leatdb/leat/actors/connlimit"
	"github.com/leatdb/leat/actors/discovery"
	"github.com/leatdb/leat/messages"
)

const (
	commandConnections = 256
	commandHeaderTime  = 10 * time.Second
)

// ServeDirectory lets the leat command work on the store's directory while the program has it open, as it does with
// leat serve. So `leat backup DEST --dir DIR` works. Until [Handler.Shutdown] the handler then has a loopback
// listener of its own, which admits only those who can read a file that it leaves in that directory.
func ServeDirectory() Option { return func(s *settings) { s.commandToken = rand.Text() } }

// serveDirectory starts that listener. The result withdraws its address and closes it, and may be called again.
func (h *Handler) serveDirectory(token string) (stop func(), err error) {
	dir, logger := h.store.Home()
	if _, served := discovery.Find(dir); served {
		return nil, messages.ErrLocked.Errorf("another handler serves the directory %q: shut that one down first", dir)
	}
	certificate, err := discovery.NewCertificate()
	if err != nil {
		return nil, messages.ErrUnavailable.Wrap(err)
	}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot listen on loopback for commands: %w", err)
	}
	withdraw, err := discovery.Publish(dir, discovery.Endpoint{
		Address: socket.Addr().String(), Certificate: certificate.Certificate[0], Token: token,
	})
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	server := &http.Server{
		Handler:           h.onlyFor(token),
		ReadHeaderTimeout: commandHeaderTime,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13},
	}
	go func() { _ = server.ServeTLS(connlimit.New(commandConnections).Listener(socket), "", "") }()
	return sync.OnceFunc(func() {
		withdraw()
		_ = server.Close()
	}), nil
}

// onlyFor admits one token and nobody else, since these requests pass none of the program's own middleware.
func (h *Handler) onlyFor(token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "this port is for the leat command", http.StatusUnauthorized)
			return
		}
		h.ServeHTTP(w, r)
	}
}
