package link

import (
	"context"

	"github.com/leatdb/leat/actors/task"
)

// Pipe carries a connection whose two ends are in one process. start starts a goroutine.
func Pipe(client, server *Conn, start func(func(context.Context))) {
	start(func(ctx context.Context) { pump(ctx, client, server) })
	start(func(ctx context.Context) { pump(ctx, server, client) })
}

// pump passes frames one way, until the connection is over.
func pump(ctx context.Context, from, to *Conn) {
	due := make(chan struct{}, 1)
	from.Carry(func() {
		select {
		case due <- struct{}{}:
		default:
		}
	})
	for {
		frame, open := from.Next()
		if frame != nil {
			to.Receive(frame)
		}
		if !open {
			return
		}
		if frame == nil {
			task.Wait(ctx, due)
		}
	}
}
