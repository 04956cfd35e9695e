package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/leatdb/leat/cmd/leat/internal/server"
)

// reloadOn reads a server's token files and certificates again at each signal, until ctx ends. own is the token
// of the store's directory, if the server uses that.
func (a *app) reloadOn(ctx context.Context, signals <-chan os.Signal, s *server.Server, f serveFlags, own *ownToken) {
	logger := slog.New(slog.NewTextHandler(a.stderr, nil))
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		config, err := a.serverConfig(f)
		if err == nil && own != nil {
			config.WriteTokens, err = own.reread()
		}
		if err == nil {
			err = s.Reload(config)
		}
		if err != nil {
			logger.Error("kept the old tokens and certificates, as the new ones cannot be used", "error", err)
		} else {
			logger.Info("read the tokens and certificates again")
		}
	}
}
