//go:build cgo

package readers

import (
	"context"
	"sync"
)

// turns lines up the statements on a table from when two of them collide until the line
// is empty. Otherwise they run side by side, and share a sync.
type turns struct {
	mu    sync.Mutex
	lines map[uint64]*line // by generation
}

type line struct {
	turn   chan struct{}
	length int
}

func (t *turns) lined(generation uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lines[generation] != nil
}

// take waits for a turn, and returns what ends it.
func (t *turns) take(ctx context.Context, generation uint64) (end func(), err error) {
	t.mu.Lock()
	if t.lines == nil {
		t.lines = map[uint64]*line{}
	}
	l := t.lines[generation]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1)}
		t.lines[generation] = l
	}
	l.length++
	t.mu.Unlock()
	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		l.length--
		if l.length == 0 {
			delete(t.lines, generation)
		}
	}
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
