package ship

import (
	"cmp"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/messages"
)

// Status returns how far the archive has got, or nil if there is none. It makes no request.
func (s *Shipper) Status() *messages.ArchiveStatus {
	if w := s.current.Load(); w != nil {
		return w.status()
	}
	return nil
}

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
