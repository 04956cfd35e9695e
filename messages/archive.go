package messages

import "time"

// Archive says where and how a store keeps its archive. A field that is zero leaves what the store has, or the default.
type Archive struct {
	// URL is s3://bucket/prefix or file:///folder. For the first, the program that has the store open must import
	// github.com/leatdb/leat/journal/archive/s3.
	URL string
	// Window is how far back a moment can be restored. The default is [DefaultWindow], and the least is a second.
	Window time.Duration
	// Cache is the bytes of archived files that stay on the local disk. By default all do, as with [NoCacheLimit].
	Cache int64
}

const (
	// DefaultWindow is that of an [Archive].
	DefaultWindow = 7 * 24 * time.Hour
	// NoCacheLimit is the [Archive.Cache] that keeps every file on the local disk.
	NoCacheLimit = -1
)

// SetArchive has a store ship to an archive from now on, or changes how it does. The store remembers it. It is answered
// by [Done] once the archive is the store's, which is before anything has been shipped. If another store has written
// there, it is [ErrConflict]. Like a backup, it is refused over the network.
type SetArchive struct {
	ID uint64
	Archive
	// TakeOver takes the archive from another copy of this store, which is then fenced off.
	TakeOver bool
	// Off has the store stop shipping, and leave its archive as it is. No other field may be set.
	Off bool
}

// SyncArchive is answered by [Done] once the archive has all that was committed before it, and is still the store's.
// It is [ErrUnavailable] if the bucket has failed for some seconds, and [ErrConflict] if the store is fenced off.
type SyncArchive struct{ ID uint64 }

// ArchiveState says how shipping is going. Later releases may add more.
type ArchiveState string

// The states of an archive.
const (
	ArchiveShipped  ArchiveState = "shipped"  // it has everything
	ArchiveShipping ArchiveState = "shipping" // some is on its way
	ArchiveFailing  ArchiveState = "failing"  // the last attempt failed, and there will be more
	ArchiveFenced   ArchiveState = "fenced"   // it is another store's, and this one ships nothing
	// ArchiveRestoring is the state of a store that has no archive, and is still copying from its origin.
	ArchiveRestoring ArchiveState = "restoring"
	// ArchiveFollowing is the state of a reader of an archive, unless that is failing. Its Lag is how long ago it last
	// had all that the archive had, and Shipped is the last commit that it has.
	ArchiveFollowing ArchiveState = "following"
)

// ArchiveStatus is how far a store's archive has got.
type ArchiveStatus struct {
	URL    string        `json:"url"`
	Window time.Duration `json:"window_ns"`
	Cache  int64         `json:"cache_bytes,omitempty"`
	State  ArchiveState  `json:"state"`
	// Earliest is the first moment that can be restored, and Shipped the time of the last commit that can. Both are
	// zero until the first shipment is complete.
	Earliest time.Time `json:"earliest,omitzero"`
	Shipped  time.Time `json:"shipped,omitzero"`
	// LagEntries is how many entries of the log are not shipped, and Lag about how long the oldest has waited.
	LagEntries   uint64        `json:"lag_entries"`
	Lag          time.Duration `json:"lag_ns"`
	BacklogBytes int64         `json:"backlog_bytes"`     // of those entries, without their files
	Erasing      bool          `json:"erasing,omitempty"` // the archive may still have rows that the store has erased
	Error        string        `json:"error,omitempty"`   // why it is failing or fenced
	// LocalBytes is the size of the store's files that are on its disk, and RemoteBytes that of the rest.
	LocalBytes  int64 `json:"local_bytes"`
	RemoteBytes int64 `json:"remote_bytes"`
	// Origin, if set, is an archive that the store is still copying files from, as after a restore.
	Origin string `json:"origin,omitempty"`
}

// RequestID returns ID.
func (r *SetArchive) RequestID() uint64 { return r.ID }
func (*SetArchive) request()            {}

// RequestID returns ID.
func (r *SyncArchive) RequestID() uint64 { return r.ID }
func (*SyncArchive) request()            {}
