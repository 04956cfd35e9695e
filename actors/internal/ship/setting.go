package ship

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// This file gives a store an archive, and takes it away.

const (
	shortestWindow = time.Second
	longestWindow  = 100 * 365 * 24 * time.Hour
	// claimAttempts allows for a bucket that fails now and then, and for an owner that is adding links.
	claimAttempts = 6
)

// Set serves a [messages.SetArchive].
func (s *Shipper) Set(c *run.Call, request *messages.SetArchive) error {
	r, lead := *request, s.lead.Load()
	switch {
	case lead == nil:
		return run.ErrClosed()
	case s.Open == nil:
		return messages.ErrUnsupported.Errorf("this store cannot have an archive")
	case r.Off && (r.TakeOver || r.Archive != messages.Archive{}):
		return messages.ErrInvalid.Errorf("a request that turns the archive off can say nothing else")
	case r.Window != 0 && (r.Window < shortestWindow || r.Window > longestWindow):
		return messages.ErrInvalid.Errorf("the window is %v, and must be from a second to 100 years", r.Window)
	case r.Cache < messages.NoCacheLimit:
		return messages.ErrInvalid.Errorf("the cache's size is negative")
	}
	return s.serve(c, func(ctx context.Context) error {
		if !task.Send(ctx, s.setting, struct{}{}) {
			return ctx.Err()
		}
		defer drain(s.setting)
		old := s.env.Journal.State().Archive()
		next, err := s.prepare(ctx, lead, old, r)
		if err != nil {
			return err
		}
		if r.Off {
			resume, err := s.bringBack(ctx)
			defer resume()
			if err != nil {
				return err
			}
		} else if old.Cache > 0 && (next.URL != old.URL || next.Cache == 0) { // what was evicted is only there
			next = next.WithOrigin(old.URL)
		}
		if w := s.current.Load(); w != nil && next.URL != old.URL {
			w.finish(ctx, "it stays so, since the store is leaving it")
		}
		if next != old {
			err = lead.set(ctx, next)
		}
		return cmp.Or(err, s.fencedError())
	})
}

func (s *Shipper) fencedError() error {
	w := s.current.Load()
	if w == nil || !w.fenced.Load() {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ended
}

// prepare returns the setting that a request asks for, once its archive is the store's.
func (s *Shipper) prepare(
	ctx context.Context, lead *Lead, old catalog.Archive, r messages.SetArchive,
) (catalog.Archive, error) {
	next := old
	next.Restored = false
	next.URL, next.Window = cmp.Or(r.URL, old.URL), cmp.Or(r.Window, old.Window)
	next.Cache = max(cmp.Or(r.Cache, old.Cache), 0)
	switch {
	case r.Off:
		return catalog.Archive{}, nil
	case next.URL == "":
		return next, errNoArchive
	}
	chain, err := s.chainAt(next.URL)
	if err != nil {
		return next, err
	}
	next.URL = chain.URL()
	if next.URL == old.URL && !r.TakeOver {
		return next, nil
	}
	if err := s.env.Journal.Stopped(); err != nil { // a claim would fence the owner off for nothing
		return next, err
	}
	if r.TakeOver {
		if err := s.checkWhole(ctx, old); err != nil {
			return next, err
		}
	}
	next.Writer = s.newWriterID(lead)
	claim, err := claimant{s, lead, chain, next.Writer, r.TakeOver}.claim(ctx)
	next.Window = cmp.Or(r.Window, claim.Window, old.Window, messages.DefaultWindow)
	return next, err
}

// checkWhole refuses a store that has lost files, which would fence the owner off and then be unable to ship.
func (s *Shipper) checkWhole(ctx context.Context, setting catalog.Archive) error {
	lacking := s.missing()
	var failure error
	for _, url := range setting.Sources() {
		if len(lacking) == 0 {
			break
		}
		rest, err := s.lackingAt(ctx, url, lacking)
		if err == nil {
			lacking = rest
		}
		failure = cmp.Or(failure, err)
	}
	if len(lacking) == 0 {
		return nil
	}
	return cmp.Or(failure, error(messages.ErrCorrupt.Errorf("the store cannot take an archive over, since its file "+
		"%s is neither on its disk nor in %s: %s", lacking[0].Name, setting.Sources()[0], cureLost)))
}

func (s *Shipper) lackingAt(ctx context.Context, url string, files []archive.File) ([]archive.File, error) {
	chain, err := s.chainAt(url)
	if err != nil {
		return nil, err
	}
	return chain.Lacking(ctx, files)
}

// claimant is a store that has been asked to ship to an archive.
type claimant struct {
	*Shipper
	tenure   *Lead
	chain    archive.Chain
	writer   uint64
	takeOver bool
}

// claim adds a new writer's first link, after which no earlier writer can add one.
func (c claimant) claim(ctx context.Context) (archive.Link, error) {
	for attempt := 1; ; attempt++ {
		claim, err := c.tryClaim(ctx)
		if err == nil || isLasting(err) || attempt == claimAttempts {
			return claim, err
		}
		if err := task.Sleep(ctx, time.Duration(attempt)*firstRetry); err != nil {
			return claim, err
		}
	}
}

func (c claimant) tryClaim(ctx context.Context) (archive.Link, error) {
	if err := bucket.Prepare(ctx, c.chain.Bucket); err != nil {
		return archive.Link{}, err
	}
	head, err := c.chain.Latest(ctx)
	if err := c.tenure.confirm(ctx); err != nil { // see [writer.succeed]
		return archive.Link{}, err
	}
	switch {
	case errors.Is(err, messages.ErrNotFound):
		err = checkUnused(ctx, c.chain, c.takeOver)
	case err == nil && head.Writer == c.writer: // the reply to the last attempt was lost
		return head, nil
	case err == nil:
		err = c.check(head)
	}
	if err == nil && head.Boundary != (archive.Base{}) {
		err = c.chain.CheckBase(ctx, head.Boundary)
	}
	last := head
	if errors.Is(err, messages.ErrNotFound) { // the archive has been emptied, and starts afresh
		last = archive.Link{Number: head.Number}
	} else if err != nil {
		return archive.Link{}, err
	}
	if c.node == nil { // a node does so as it applies the setting
		if err := archive.Own(c.Local, c.writer); err != nil {
			return archive.Link{}, messages.ErrUnavailable.Errorf("cannot write to the store's directory: %w", err)
		}
	}
	state := c.env.Journal.State()
	claim := last.Claim(c.writer, !state.Includes(last.Position), c.now())
	claim.Store = state.StoreID()
	return claim.Link, c.chain.Append(ctx, head, claim)
}

// checkUnused refuses a place with objects that would be taken for garbage.
func checkUnused(ctx context.Context, chain archive.Chain, takeOver bool) error {
	used, err := chain.HasLeftovers(ctx)
	if err != nil || !used || takeOver {
		return err
	}
	return messages.ErrConflict.Errorf("%s has no archive's log, but has objects in files/, bases/ or "+
		"iceberg/: name a place that is empty", chain.URL())
}

func (c claimant) check(head archive.Link) error {
	state := c.env.Journal.State()
	if head.Store != state.StoreID() && (!c.takeOver || head.Base != archive.Base{}) {
		return messages.ErrConflict.Errorf("%s is the archive of another store, and only a store that is restored "+
			"from it can take it over: name a place that is empty", c.chain.URL())
	}
	owns, err := archive.Owns(c.Local, head.Writer)
	if c.node != nil && isOf(c.tenure.Cluster, head.Writer) {
		// Before its first setting a cluster has only a claim, which an earlier leader made for the same request.
		owns = c.node.owner.Load() || head.Base == archive.Base{}
	}
	if err != nil || c.takeOver || owns && (head.Number == head.Claimed || state.Includes(head.Position)) {
		return err
	}
	return messages.ErrConflict.Errorf("the store is fenced off from %s, which another copy of it owns: name a place "+
		"that is empty or, if this store is to replace the other, add --take-over", c.chain.URL())
}
