package provider

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// This file keeps an actor that is running but idle from holding the stream's retention back for good. Only an actor
// can make its snapshot, so nothing can be done for one that is not running.

// retentionPause is how long the provider waits between two looks at the stream.
const retentionPause = time.Minute

// running is the actors that have recovered. A provider is never stopped, so it watches only while there are any.
type running struct {
	mu    sync.Mutex
	lives map[string]*life // by stored name; nil while no timer is set
}

func (p *provider) watch(l *life) {
	p.running.mu.Lock()
	defer p.running.mu.Unlock()
	if p.running.lives == nil {
		p.running.lives = map[string]*life{}
		time.AfterFunc(retentionPause, p.releaseOverdue)
	}
	p.running.lives[l.name] = l
}

// releaseOverdue asks each actor for a snapshot if retention is waiting for that.
func (p *provider) releaseOverdue() {
	request := &messages.Describe{Relation: p.events.target}
	described, err := blocking.Await[messages.Described](context.Background(), p.events.to, request)
	lives := p.stillRunning(errors.Is(err, messages.ErrClosed) || errors.Is(err, messages.ErrDropped))
	for _, hold := range described.Relation.Holds {
		if hold.Kind != messages.ActorHolder {
			continue
		}
		for _, l := range lives {
			if from := l.uncovered.Load(); from != 0 && from < hold.From+hold.Overdue {
				l.requestSnapshot()
			}
		}
	}
}

// stillRunning forgets the actors that have stopped, or all if the stream is gone. It sets a timer if any are left.
func (p *provider) stillRunning(gone bool) []*life {
	r := &p.running
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.lives, func(_ string, l *life) bool {
		_, alive := l.system.ProcessRegistry.Get(l.pid)
		return gone || !alive
	})
	if len(r.lives) == 0 {
		r.lives = nil
	} else {
		time.AfterFunc(retentionPause, p.releaseOverdue)
	}
	return slices.Collect(maps.Values(r.lives))
}
