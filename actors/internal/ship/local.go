package ship

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// This file decides which files are on the disk. A store with a cache and an archive of its own evicts. Any other
// copies back all that it lacks, since it cannot keep an archive from collecting that.

const (
	// Downloads leave spareReserves times the disk's reserve free, so that writers still have room.
	spareReserves = 3
	// A close waits a part of ArchiveWait for the copying, if no more than closingBytes are left.
	closingBytes, closingPart = 32 << 20, 2
	// damagedRetry is long, since each attempt fetches the whole of a damaged file.
	damagedRetry = 10 * time.Minute
	cureLocal    = "mend the cause, and it goes on by itself; if the disk is too small, give the store an archive " +
		"of its own with `leat archive URL --cache SIZE`"
	cureLost = "restore the store again, put the file back with `leat repair`, or trim its rows"
)

var localTrouble = run.Trouble{Kind: messages.ProblemArchiveFailing, Part: "files"}

// placer is the state of the goroutine that evicts and copies, which runs only while there is something to do.
type placer struct {
	turn chan struct{} // full during a round

	mu      sync.Mutex
	setting catalog.Archive
	fenced  bool
	// shipped is the listing of the state whose files the cache may evict, or 0 if there is none.
	shipped      uint64
	running, due bool
	closed       bool
	cancel       func() // ends the round or the rest in progress
	failure      error  // of the last round
}

func (p *placer) evicts() bool { return p.setting.Cache > 0 && !p.fenced }

func (s *Shipper) startCache() {
	s.placer.turn = make(chan struct{}, 1)
	files := s.env.Journal.State().Files()
	s.cache = cache.New(files.Disk(), cache.Config{
		Runtime: cacheRuntime{s}, Open: s.Open, OnExcess: s.placeSoon,
		HasRoom: func(bytes int64) bool {
			space := s.env.Journal.Space()
			return space.Free-bytes >= spareReserves*space.Reserve
		},
	})
	if s.Open != nil {
		files.SetRemote(s.cache)
	}
}

// cacheRuntime runs the cache's goroutines as the shipper's, so that a close waits for them.
type cacheRuntime struct{ shipper *Shipper }

func (r cacheRuntime) Go(f func(context.Context)) { r.shipper.goCounted(f) }

func (r cacheRuntime) Wait(ctx context.Context, done <-chan struct{}) {
	if await := r.shipper.Await; await != nil && task.SchedulerOf(ctx) == nil {
		await(done, ctx.Done())
	} else {
		task.Receive(ctx, done)
	}
}

func (cacheRuntime) After(ctx context.Context, d time.Duration, f func()) func() bool {
	return task.After(ctx, d, f)
}

func (s *Shipper) goCounted(f func(context.Context)) {
	s.running.Add(1)
	s.Go(func(ctx context.Context) {
		f(ctx)
		s.release()
	})
}

// configure takes in a setting that is durable.
func (s *Shipper) configure(setting catalog.Archive) {
	p := &s.placer
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.Open == nil || setting == p.setting {
		return
	}
	sameWriter := setting.Writer == p.setting.Writer
	p.setting, p.fenced = setting, p.fenced && sameWriter
	if !sameWriter || !p.evicts() {
		s.disownLocked()
	}
	s.beginAfreshLocked()
}

// stopEvicting takes in that a writer has let its archive go.
func (s *Shipper) stopEvicting(w *writer) {
	p := &s.placer
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fenced = w.fenced.Load() && w.id == p.setting.Writer
	s.disownLocked()
	s.beginAfreshLocked()
}

// disownLocked has the cache evict nothing until the next shipment.
func (s *Shipper) disownLocked() {
	s.placer.shipped = 0
	s.cache.Own(nil)
}

// beginAfreshLocked gives the cache the setting, and starts a round with it.
func (s *Shipper) beginAfreshLocked() {
	p := &s.placer
	if p.evicts() {
		s.cache.Configure(p.setting.Sources(), p.setting.Cache)
	} else {
		s.cache.Configure(p.setting.Sources(), 0)
	}
	if p.cancel != nil {
		p.cancel()
	}
	s.placeSoonLocked()
}

// mayEvictLocked takes in that the archive has all of a state's files.
func (w *writer) mayEvictLocked(state *journal.State) {
	p := &w.placer
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.evicts() || p.setting.Writer != w.id || p.shipped == state.Listing() {
		return
	}
	p.shipped = state.Listing()
	chain := w.chain
	owned := &cache.Owned{Chain: chain}
	owned.Rows, owned.Others = state.EvictableFiles()
	owned.Confirm = func(ctx context.Context) error {
		head, err := chain.Latest(ctx)
		if err != nil {
			return err
		}
		ours, err := w.isOurs(head)
		if err != nil || ours {
			return err
		}
		if w.node != nil { // only the log's loop can tell a take-over from a change of leader
			return w.confirm(ctx)
		}
		return w.fence(takenOver)
	}
	owned.Mend = func(ctx context.Context, file archive.File) error {
		w.env.Reach("file uploaded again before its eviction")
		w.noteDoubt() // it may land after an erasure's deletions
		defer w.noteDoubt()
		return chain.Replace(ctx, file, w.files.Disk())
	}
	w.cache.Own(owned)
	w.placeSoonLocked()
}

func (s *Shipper) placeSoon() {
	s.placer.mu.Lock()
	defer s.placer.mu.Unlock()
	s.placeSoonLocked()
}

func (s *Shipper) placeSoonLocked() {
	p := &s.placer
	p.due = true
	if !p.running && !p.closed && p.setting.Partial() {
		p.running = true
		s.goCounted(s.keepPlacing)
	}
}

// keepPlacing makes rounds until none is due.
func (s *Shipper) keepPlacing(ctx context.Context) {
	p := &s.placer
	for failures := 0; ; {
		round, cancel := context.WithCancel(ctx)
		p.mu.Lock()
		due := p.due && !p.closed
		p.running, p.due, p.cancel = due, false, cancel
		p.mu.Unlock()
		if !due {
			cancel()
			return
		}
		if err := s.place(round); err == nil {
			failures = 0
		} else {
			failures++
			s.restAfter(round, err, failures)
			s.placeSoon()
		}
		cancel()
	}
}

func (s *Shipper) restAfter(ctx context.Context, err error, failures int) {
	if ctx.Err() != nil {
		return
	}
	s.placer.mu.Lock()
	s.placer.failure = err
	s.placer.mu.Unlock()
	rest, cure := min(firstRetry<<min(failures, 10), s.env.Tuning.RetryAfter), cureLocal
	if errors.Is(err, messages.ErrCorrupt) {
		rest, cure = damagedRetry, cureLost
	}
	if failures >= quietFailures || isLasting(err) {
		s.env.Report(localTrouble, err.Error(), cure)
	}
	_ = task.Sleep(ctx, rest) // a new setting or a close cuts it short
}

// place evicts what is too much or copies what is lacking, and then forgets the origins if it can.
func (s *Shipper) place(ctx context.Context) error {
	p := &s.placer
	if !task.Send(ctx, p.turn, struct{}{}) {
		return ctx.Err()
	}
	defer drain(p.turn)
	p.mu.Lock()
	setting, evicts := p.setting, p.evicts()
	p.mu.Unlock()
	err := s.guarded(func() (err error) {
		if evicts {
			err = s.cache.Shrink(ctx)
		} else {
			err = s.copyAll(ctx)
		}
		if err != nil || setting.Origins == "" {
			return err
		}
		return s.forgetOrigins(ctx)
	})
	if err == nil {
		p.mu.Lock()
		p.failure = nil
		p.mu.Unlock()
		s.env.Resolve(localTrouble)
	}
	return err
}

// missing returns the files that the store lists and its disk lacks, if it is meant to lack any.
func (s *Shipper) missing() []archive.File {
	state := s.env.Journal.Pin()
	defer state.Unpin()
	if !state.Archive().Partial() {
		return nil
	}
	return s.cache.Missing(state.ArchiveFiles())
}

func (s *Shipper) copyAll(ctx context.Context) error { return s.cache.Bring(ctx, s.missing()) }

// forgetOrigins does so if every file is on the disk, or is in the store's own archive and may stay only there.
func (s *Shipper) forgetOrigins(ctx context.Context) error {
	if !task.Send(ctx, s.setting, struct{}{}) {
		return ctx.Err()
	}
	defer drain(s.setting)
	lead, p := s.lead.Load(), &s.placer
	p.mu.Lock()
	next, evicts, shipped := p.setting, p.evicts(), p.shipped != 0
	p.mu.Unlock()
	if lead == nil || next.Origins == "" || evicts && !shipped || !evicts && len(s.missing()) > 0 {
		return nil
	}
	s.env.Reach("origin forgotten")
	next.Origins, next.OriginUntil = "", 0
	return lead.set(ctx, next)
}

// placePatiently is place for someone who waits. It bears some failures.
func (s *Shipper) placePatiently(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		err := s.place(ctx)
		if err == nil || isLasting(err) || attempt == quietFailures {
			return err
		}
		if err := task.Sleep(ctx, time.Duration(attempt)*firstRetry); err != nil {
			return err
		}
	}
}

// bringBack readies the store to do without any archive. Nothing is evicted until resume.
func (s *Shipper) bringBack(ctx context.Context) (resume func(), _ error) {
	resume = s.cache.Pause()
	if err := s.copyAll(ctx); err != nil {
		cause := messages.ErrUnavailable.Wrap(err)
		return resume, cause.Code.Errorf("the store keeps its archive, since it cannot copy back the files that are "+
			"only there (%s): mend that, or trim their rows", cause.Message)
	}
	return resume, nil
}

// StopFetching fails the reads that wait for an archive, which a close would wait for.
func (s *Shipper) StopFetching() { s.cache.Interrupt() }

// stopPlacing ends the rounds.
func (s *Shipper) stopPlacing() {
	p := &s.placer
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.cancel != nil {
		p.cancel()
	}
}

// finishCopying copies what is left if that is quick. It warns if the store still needs an archive that is not its own.
func (s *Shipper) finishCopying(ctx context.Context) {
	p := &s.placer
	p.mu.Lock()
	setting, evicts, fenced, shipped := p.setting, p.evicts(), p.fenced, p.shipped != 0
	p.mu.Unlock()
	if !evicts && archive.SizeOf(s.missing()) <= closingBytes {
		bounded, cancel := task.WithTimeout(ctx, s.env.Tuning.ArchiveWait/closingPart)
		defer cancel()
		_ = s.copyAll(bounded) // the warning follows
	}
	others := slices.DeleteFunc(setting.Sources(), func(url string) bool { return url == setting.URL && !fenced })
	if len(others) == 0 || shipped {
		return
	}
	left := archive.SizeOf(s.missing())
	if left == 0 {
		return
	}
	facts := []any{"archive", others[0], "bytes", left}
	if setting.OriginUntil != 0 {
		facts = append(facts, "deadline", setting.OriginUntil.Time().UTC().Format(time.RFC3339))
	}
	s.env.Logger.Warn("leat: the store will lose files when another archive deletes them, unless it has copied them "+
		"first: run `leat archive --sync`", facts...)
}

// spareForReaders keeps in the archive the files that a long read may yet fetch, and reports whether there are any.
func (w *writer) spareForReaders(garbage *archive.Garbage) bool {
	if !w.cache.HasSources() {
		return false
	}
	pinned := w.files.Pinned()
	garbage.Spare(pinned)
	return len(pinned) > 0
}
