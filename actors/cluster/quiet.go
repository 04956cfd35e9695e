package cluster

import (
	"context"
	"log/slog"
	"sync/atomic"
)

// quietHandler is the log of a tenure's store. The end of a tenure fails all the work in progress, which the next one
// takes up. That is no trouble, so from then on it logs nothing.
type quietHandler struct {
	slog.Handler
	quiet *atomic.Bool
}

func (h quietHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.quiet.Load() && h.Handler.Enabled(ctx, level)
}
