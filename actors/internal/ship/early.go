package ship

import (
	"context"
	"sync"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/op"
)

// earlyUpload is of a merge's files, before the operation that lists them. Afterwards they would hold up the log.
// It lasts until that is stored or refused, and meanwhile keeps the files from being taken for garbage.
type earlyUpload struct {
	files []archive.File

	mu     sync.Mutex
	cancel func() // nil until it has begun
	halted bool
}

// Before calls submit once the archive has the large files of an operation, or at once if it is not keeping up.
// submit hands the operation to the committer.
func (s *Shipper) Before(o op.Op, submit func()) {
	w, early := s.current.Load(), new(earlyUpload)
	if replace, ok := o.(*op.Replace); ok {
		for _, segment := range replace.Segments {
			if segment.File.Bytes > s.env.Tuning.EarlyBytes {
				early.files = append(early.files, archive.FilesOf(segment.File)...)
			}
		}
	}
	if w == nil || len(early.files) == 0 || !s.early.CompareAndSwap(nil, early) {
		submit()
		return
	}
	s.Go(func(ctx context.Context) {
		_ = s.guarded(func() error { return w.uploadEarly(ctx, early) }) // the log's loop uploads what this has not
		submit()
		_ = w.tenure.commit(ctx, nil) // which waits for all that was submitted before
		s.early.Store(nil)
	})
}

func (w *writer) uploadEarly(ctx context.Context, early *earlyUpload) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	early.mu.Lock()
	early.cancel = cancel
	halted := early.halted
	early.mu.Unlock()
	w.mu.Lock()
	chain, keepingUp := w.chain, w.ended == nil && w.shipped != nil && w.log.failure == nil
	w.mu.Unlock()
	if halted || !keepingUp || w.env.Closing() || w.lead.Load() != w.tenure {
		return nil
	}
	w.env.Reach("files uploaded early")
	err := chain.Upload(ctx, early.files, w.files.Disk())
	if err != nil {
		w.noteDoubt()
	}
	return err
}

// Interrupt ends an early upload, which a close or an erasure would wait for.
func (s *Shipper) Interrupt() {
	early := s.early.Load()
	if early == nil {
		return
	}
	early.mu.Lock()
	defer early.mu.Unlock()
	early.halted = true
	if early.cancel != nil {
		early.cancel()
	}
}

func (s *Shipper) earlyNames() []string {
	if early := s.early.Load(); early != nil {
		return archive.NamesOf(early.files)
	}
	return nil
}
