package ship

import (
	"cmp"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/messages"
)

// Status returns how far the archive has got, or nil if there is none. It makes no request.
func (s *Shipper) Status() *messages.ArchiveStatus {
	state := s.env.Journal.Pin()
	defer state.Unpin()
	setting, w := state.Archive(), s.current.Load()
	status := &messages.ArchiveStatus{State: messages.ArchiveRestoring}
	switch {
	case w != nil:
		status = w.status()
	case s.node != nil && setting.URL != "":
		status = s.node.status(state)
	case s.aside && setting.URL != "":
		status.URL, status.Window, status.Cache = setting.URL, setting.Window, setting.Cache
		status.State, status.Error = messages.ArchiveFenced, journal.ErrNodeAlone.Message
	case setting.Origins == "" || s.Open == nil:
		return nil
	}
	status.Origin = cmp.Or(setting.OriginURLs()...)
	files := state.ArchiveFiles()
	status.RemoteBytes = s.remoteBytes(state, files)
	status.LocalBytes = archive.SizeOf(files) - status.RemoteBytes
	s.placer.mu.Lock()
	defer s.placer.mu.Unlock()
	if err := s.placer.failure; err != nil && status.Error == "" {
		status.State, status.Error = messages.ArchiveFailing, err.Error()
	}
	return status
}

// Troubles returns those of a kind. A node's shipper does not share its store's environment.
func (s *Shipper) Troubles(kind messages.ProblemKind) []run.Reported { return s.env.Troubles(kind) }

func (s *Shipper) remoteBytes(state *journal.State, files []archive.File) int64 {
	if !state.Archive().Partial() || s.Open == nil {
		return 0
	}
	return archive.SizeOf(s.cache.Missing(files))
}

// Describe adds how much of a relation only an archive has, as of now.
func (s *Shipper) Describe(described *messages.Relation) {
	if described.Segments == 0 || !s.env.Journal.State().Archive().Partial() {
		return
	}
	state := s.env.Journal.Pin()
	defer state.Unpin()
	if r := state.Relation(described.Generation); r != nil {
		described.RemoteBytes = s.remoteBytes(state, r.ArchiveFiles())
	}
}

// MemoryBytes returns about how much the fetched parts of files take.
func (s *Shipper) MemoryBytes() int64 { return s.cache.MemoryBytes() }

func (w *writer) status() *messages.ArchiveStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	setting, head := w.latest.Archive(), w.place.Head
	status := &messages.ArchiveStatus{
		URL: w.url, Window: setting.Window, Cache: setting.Cache, State: messages.ArchiveShipped,
		Erasing: w.place.Erased < w.latest.Erased(), LagEntries: w.latest.Entries(),
	}
	// What a claim follows may be another store's.
	if head.Base != (archive.Base{}) && w.latest.Includes(head.Position) {
		status.Earliest, status.Shipped = head.Earliest().Time(), head.Position.Moment.Time()
		status.LagEntries -= min(head.Position.Entries, status.LagEntries)
	}
	if head.Position != w.latest.Position() {
		status.State, status.LagEntries = messages.ArchiveShipping, max(status.LagEntries, 1)
		status.BacklogBytes = w.spool.Bytes()
		status.Lag = max(w.env.Clock.Now().Sub(cmp.Or(w.waitingSince, w.now()).Time()), 0)
	}
	if w.fenced.Load() {
		status.State, status.Error = messages.ArchiveFenced, w.ended.Error()
	} else if err := cmp.Or(w.log.failure, w.upkeep.failure); err != nil {
		status.State, status.Error = messages.ArchiveFailing, err.Error()
	}
	return status
}
