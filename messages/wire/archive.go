package wire

import (
	"time"

	"github.com/leatdb/leat/messages"
)

func encodeSetArchive(r *messages.SetArchive) *SetArchive {
	return &SetArchive{Url: []byte(r.URL), Window: int64(r.Window), Cache: r.Cache, TakeOver: r.TakeOver, Off: r.Off}
}

func decodeSetArchive(x *SetArchive) *messages.SetArchive {
	archive := messages.Archive{URL: string(x.GetUrl()), Window: time.Duration(x.GetWindow()), Cache: x.GetCache()}
	return &messages.SetArchive{Archive: archive, TakeOver: x.GetTakeOver(), Off: x.GetOff()}
}

func encodeArchiveStatus(s *messages.ArchiveStatus) *ArchiveStatus {
	if s == nil {
		return nil
	}
	return &ArchiveStatus{
		Url: text(s.URL), Window: int64(s.Window), Cache: s.Cache, State: string(s.State),
		Earliest: encodeTime(s.Earliest), Shipped: encodeTime(s.Shipped),
		LagEntries: s.LagEntries, Lag: int64(s.Lag), BacklogBytes: s.BacklogBytes,
		Erasing: s.Erasing, Error: text(s.Error),
		LocalBytes: s.LocalBytes, RemoteBytes: s.RemoteBytes, Origin: text(s.Origin),
	}
}

func decodeArchiveStatus(x *ArchiveStatus) *messages.ArchiveStatus {
	if x == nil {
		return nil
	}
	return &messages.ArchiveStatus{
		URL: x.Url, Window: time.Duration(x.Window), Cache: x.Cache, State: messages.ArchiveState(x.State),
		Earliest: decodeTime(x.Earliest), Shipped: decodeTime(x.Shipped),
		LagEntries: x.LagEntries, Lag: time.Duration(x.Lag), BacklogBytes: x.BacklogBytes,
		Erasing: x.Erasing, Error: x.Error,
		LocalBytes: x.LocalBytes, RemoteBytes: x.RemoteBytes, Origin: x.Origin,
	}
}
