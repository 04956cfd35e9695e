package follow

import (
	"context"
	"errors"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

const (
	// A reader that has rested for longAway, or finds mostInTurn new links, fetches the rest in parallel.
	longAway   = 5 * time.Second
	mostInTurn = 8
	// mostReplayed is how many links before the latest base are worth fetching, to keep the follower.
	mostReplayed = 128
)

// errMustReload says that the archive's latest state does not follow from the follower's, or not cheaply.
var errMustReload = errors.New("the follower must be replaced")

// advance gives the follower all that the archive has, or replaces it with one that has.
func (r *Reader) advance(ctx context.Context) error {
	read := r.readInTurn
	if r.now().Sub(r.confirmed) > longAway {
		read = r.readToLatest
	}
	err := read(ctx)
	if errors.Is(err, errMustReload) || errors.Is(err, messages.ErrTrimmed) || errors.Is(err, messages.ErrNotFound) {
		return r.reload(ctx)
	}
	return err
}

// readInTurn asks for each next link, which needs no listing.
func (r *Reader) readInTurn(ctx context.Context) error {
	for range mostInTurn {
		next, err := r.config.Chain.Next(ctx, r.current.link)
		if errors.Is(err, messages.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = r.take(next)
		}
		if err != nil {
			return err
		}
	}
	return r.readToLatest(ctx)
}

func (r *Reader) readToLatest(ctx context.Context) error {
	chain, own := r.config.Chain, r.current.link
	head, err := chain.Latest(ctx)
	switch {
	case err != nil, head == own:
		return err
	case head.Number <= own.Number, head.Boundary.Link > own.Number, head.Base.Link > own.Number+mostReplayed:
		return errMustReload
	}
	chain.SmallLinks = head.IsLight() && head.Base.Link <= own.Number
	for r.current.link.Number < head.Number {
		links, err := chain.Read(ctx, r.current.link.Number+1, head.Number)
		if errors.Is(err, messages.ErrCorrupt) && head.Base.Link > r.current.link.Number {
			return errMustReload // a base may be past the damage
		}
		if err != nil {
			return err
		}
		for _, next := range links {
			if err := r.take(next); err != nil {
				return err
			}
		}
	}
	return nil
}

// take applies the link after the follower's.
func (r *Reader) take(next archive.Contents) error {
	f := r.current
	if next.IsJump() || next.Previous != f.link.Position {
		return errMustReload
	}
	entries := make([]op.Entry, len(next.Entries))
	for i, encoded := range next.Entries {
		var err error
		if entries[i], err = op.Decode(encoded); err != nil {
			return err
		}
	}
	err := f.store.Apply(entries, func(after *journal.State) error {
		if after.Position() != next.Position {
			return errMustReload // which says what is wrong, unless a later base mends it
		}
		return nil
	})
	if err == nil {
		r.mu.Lock()
		f.link = next.Link
		r.mu.Unlock()
	}
	return err
}
