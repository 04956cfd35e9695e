package ship

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file has the rounds of the log's loop, which alone adds links.

// confirmEvery is how long a writer goes on from its own last link, without asking the bucket for the latest.
const confirmEvery = time.Minute

// shipLog ships all up to the latest state.
func (w *writer) shipLog(ctx context.Context, thorough bool) error {
	err := w.shipLatest(ctx, thorough)
	if err == nil {
		return nil
	}
	w.confirmed = 0 // the write may have landed, or may yet
	if ctx.Err() == nil && w.env.Journal.CheckSpace() != nil {
		w.giveUpBacklog()
	}
	_ = w.spool.Sync() // at worst a power cut leaves a gap
	return err
}

// giveUpBacklog makes room for writers, at the end of a round that has failed.
func (w *writer) giveUpBacklog() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest != w.jump && w.latest != w.shipped {
		w.env.Reach("backlog given up for a full disk")
		w.log.cancel = nil // so that the round still counts as a failure
		w.restartLocked(w.latest)
	}
}

func (w *writer) restart() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended == nil { // or else the spool may be another writer's by now
		w.restartLocked(w.latest)
	}
}

func (w *writer) shipLatest(ctx context.Context, thorough bool) error {
	w.mu.Lock()
	target, amend, done := w.latest, w.amend, w.latest == w.shipped
	jump, jumpClock := w.jump, w.jumpClock
	w.mu.Unlock()
	if done && !thorough {
		return nil
	}
	if age := w.now() - w.confirmed; thorough || age < 0 || age > micros(confirmEvery) {
		if err := w.findHead(ctx); err != nil {
			return err
		}
	}
	if jump != nil {
		if err := w.shipJump(ctx, jump, jumpClock); err != nil {
			return err
		}
	}
	if err := w.shipEntries(ctx, target, amend); err != nil {
		return err
	}
	w.mu.Lock()
	if ctx.Err() == nil { // or else the target may have erased rows
		w.noteShippedLocked(target)
	}
	w.mu.Unlock()
	if err := w.spool.Trim(target.Entries()); err != nil || !thorough {
		return err
	}
	return w.spool.Sync()
}

// findHead asks the bucket for its latest link, and goes on from that if it is this store's.
func (w *writer) findHead(ctx context.Context) error {
	chain, err := w.openChain()
	if err != nil {
		return err
	}
	known := w.head()
	head, err := chain.Latest(ctx)
	var ours bool
	if err == nil && w.node != nil {
		ours = true // a link before the known one is dealt with below
		if head.Writer != w.linkID && head.Number >= known.Number {
			head, err = w.succeed(ctx, head)
		}
	} else if err == nil {
		ours, err = w.isOurs(head)
	}
	if err == nil && ours && head.Number != head.Claimed {
		err = chain.CheckBase(ctx, head.Base)
	}
	if err != nil && !errors.Is(err, messages.ErrNotFound) {
		return err
	}
	w.mu.Lock()
	latest := w.latest
	w.mu.Unlock()
	switch {
	case err == nil && !ours:
		return w.fence(takenOver)
	case err != nil, head.Number < known.Number:
		return messages.ErrCorrupt.Errorf("%s lacks what this store has shipped there: if that is the right place, "+
			"ship everything again with `leat archive --take-over`", w.url)
	case head.Number != head.Claimed && !latest.Includes(head.Position):
		return w.fence(putBack)
	}
	if head != known && known.Number > 0 && head.Number != head.Claimed {
		w.env.Reach("link found after a lost reply")
	}
	w.confirmed = w.now()
	w.note(func(p *archive.Place) { p.Head = head })
	return nil
}

// isOurs reports whether a link is this store's. It may follow a later claim that a failure kept from being committed.
func (w *writer) isOurs(link archive.Link) (bool, error) {
	if link.Writer == w.linkID || w.node != nil {
		return link.Writer == w.linkID, nil
	}
	return archive.Owns(w.Local, link.Writer)
}

func (w *writer) openChain() (archive.Chain, error) {
	if w.node == nil {
		if owns, err := archive.Owns(w.Local, w.id); err != nil {
			return archive.Chain{}, err
		} else if !owns {
			return archive.Chain{}, w.fence(copied)
		}
	}
	if w.chain.Bucket != nil { // only this goroutine sets it
		return w.chain, nil
	}
	chain, err := w.chainAt(w.url)
	if err == nil {
		w.mu.Lock()
		w.chain = chain
		w.mu.Unlock()
	}
	return chain, err
}

func (w *writer) fence(why string) error {
	w.env.Reach("fenced off")
	w.note(func(p *archive.Place) { p.Fenced = true })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fenceLocked(why)
	return w.ended
}

// shipJump ships a state whole, unless an earlier attempt turns out to have done so.
func (w *writer) shipJump(ctx context.Context, state *journal.State, clock timeline.Moment) error {
	head := w.head()
	if head.Position != state.Position() || head.Erased < state.Erased() {
		next := head.Jump(w.newID(), state.Position(), state.ArchiveFiles(), clock, w.now())
		next.Erased, next.Branch = state.Erased(), !state.Includes(head.Position)
		next.Window = state.Archive().Window
		if next.Erased > head.Erased {
			next.Restart()
		}
		if err := w.uploadLacking(ctx, next.Files); err != nil {
			return w.passOverDamage(err)
		}
		if err := state.PutBase(ctx, w.chain, next.Link, next.Base.ID); err != nil {
			return err
		}
		if err := w.append(ctx, next); err != nil {
			return err
		}
		w.env.Reach("jump shipped")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.jump == state {
		w.jump = nil
	}
	return nil
}

func (w *writer) uploadLacking(ctx context.Context, files []archive.File) error {
	if len(files) == 0 {
		return nil
	}
	lacking, err := w.chain.Lacking(ctx, files)
	if err != nil {
		return err
	}
	return w.chain.Upload(ctx, lacking, w.cache.Reaching(ctx, lacking))
}

// passOverDamage makes a jump due if a file could not be uploaded that the store may no longer list.
func (w *writer) passOverDamage(err error) error {
	damaged, ok := errors.AsType[*archive.DamagedFile](err)
	if !ok {
		return err
	}
	w.cache.Distrust(damaged.Name)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended == nil && !slices.Contains(w.latest.FileNames(), damaged.Name) {
		w.restartLocked(w.latest)
	}
	return err
}

// shipEntries adds links until the last has a state, and says what amend wants.
func (w *writer) shipEntries(ctx context.Context, target *journal.State, amend func(*archive.Link)) error {
	for {
		head := w.head()
		next := head.Empty(w.now())
		if head.Position != target.Position() {
			spooled, err := w.spool.Read(head.Position, target.Entries(), w.env.Tuning.LinkBytes)
			if errors.Is(err, archive.ErrGap) || head.Erased < target.Erased() {
				w.env.Reach("gap in the backlog")
				w.restart()
				return archive.ErrGap
			}
			if err != nil {
				return err
			}
			next = head.With(spooled, w.now())
			next.Window = target.Archive().Window
		}
		plain := next.Link
		if amend != nil {
			amend(&next.Link)
		}
		if len(next.Entries) == 0 && next.Link == plain {
			return nil
		}
		if err := w.chain.Upload(ctx, next.Files, w.files.Disk()); err != nil {
			return w.passOverDamage(err)
		}
		if err := w.append(ctx, next); err != nil {
			return err
		}
	}
}

func (w *writer) append(ctx context.Context, next archive.Contents) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.chain.Append(ctx, w.head(), next); err != nil {
		return err
	}
	w.note(func(p *archive.Place) {
		p.Head = next.Link
		w.log.failures, w.log.backoff = 0, 0
		w.waitingSince = max(w.waitingSince, next.Clock)
	})
	return w.spool.Trim(next.Position.Entries)
}
