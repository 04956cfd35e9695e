package leat

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Archive says where and how a store keeps its archive.
type Archive = messages.Archive

// WithArchive has [Open] call [DB.SetArchive]. That asks nothing of the bucket if the store has that archive already.
// Any error fails the opening, except that a store which is fenced off from its archive logs that, and opens.
func WithArchive(a Archive) Option { return func(s *settings) { s.archive = &a } }

func (db *DB) openArchive(ctx context.Context, a Archive) error {
	err := db.SetArchive(ctx, a)
	if errors.Is(err, ErrConflict) {
		if status, _ := db.Status(ctx); status.Archive != nil && status.Archive.State == messages.ArchiveFenced {
			return nil
		}
	}
	return err
}

// SetArchive has the store ship to an archive from now on, or changes its window or cache. The store remembers it.
// It returns before anything has been shipped. If another store has written there, the error is [ErrConflict].
func (db *DB) SetArchive(ctx context.Context, a Archive) error {
	return db.awaitDone(ctx, &messages.SetArchive{Archive: a})
}

// TakeOverArchive is [DB.SetArchive] that takes the archive from another copy of this store, such as the one that it
// was restored from. That one is fenced off.
func (db *DB) TakeOverArchive(ctx context.Context, a Archive) error {
	return db.awaitDone(ctx, &messages.SetArchive{Archive: a, TakeOver: true})
}

// StopArchive has the store stop shipping. The archive stays as it is. The store first copies back the files that are
// only there, and changes nothing if it cannot.
func (db *DB) StopArchive(ctx context.Context) error {
	return db.awaitDone(ctx, &messages.SetArchive{Off: true})
}

// SyncArchive waits until the archive has all that was committed before the call. The error is [ErrUnavailable] if the
// bucket has failed for some seconds, and [ErrConflict] if the store is fenced off. [DB.Status] tells without waiting.
// It also waits until the cache is within its size, and until a restored store no longer needs its origin.
func (db *DB) SyncArchive(ctx context.Context) error {
	return db.awaitDone(ctx, &messages.SyncArchive{})
}

func (db *DB) awaitDone(ctx context.Context, request messages.Request) error {
	_, err := blocking.Await[messages.Done](ctx, db.to, request)
	return err
}

// archiveConfig returns what the store in a directory needs to have an archive.
func archiveConfig(dir string) actors.ArchiveConfig {
	return actors.ArchiveConfig{
		Local: archive.FolderIn(dir),
		Go:    func(f func(context.Context)) { go f(context.Background()) },
		Open: func(location string) (bucket.Bucket, error) {
			b, err := bucket.Open(location)
			if err != nil {
				return nil, err
			}
			if u, _ := url.Parse(location); u.Scheme == "file" && within(filepath.FromSlash(u.Path), dir) {
				return nil, ErrInvalid.Errorf("%s is inside the store: name a place outside %q", b.URL(""), dir)
			}
			return b, nil
		},
	}
}

// RestoreOption is an option of [Restore].
type RestoreOption func(*restoration)

type restoration struct {
	at         *time.Time
	copyUpTo   int64
	onUncopied func(bytes int64, until time.Time)
}

// copiedAtOnce takes about a second to fetch, so the store still opens at once.
const copiedAtOnce = 32 << 20

// AsOf restores from an archive every commit up to a time, and nothing that was done later. The error is [ErrTrimmed]
// if the archive does not have that moment, and says which it has.
func AsOf(t time.Time) RestoreOption { return func(r *restoration) { r.at = &t } }

// CopyUpTo has [Restore] copy an archive's files before it returns if they take at most so many bytes, in place of
// 32 MiB. The store then never needs the archive.
func CopyUpTo(bytes int64) RestoreOption { return func(r *restoration) { r.copyUpTo = bytes } }

// OnUncopied has [Restore] call f if it leaves files in the archive. Their owner may delete them from the time until,
// or sooner if it erases rows or shortens its window.
func OnUncopied(f func(bytes int64, until time.Time)) RestoreOption {
	return func(r *restoration) { r.onUncopied = f }
}

// restorer returns what fills a new store from a backup's directory or an archive's URL.
func restorer(ctx context.Context, source string, options []RestoreOption) (disk.Filler, error) {
	r := restoration{copyUpTo: copiedAtOnce}
	for _, option := range options {
		option(&r)
	}
	at := journal.Latest
	switch {
	case !bucket.IsLocation(source) && r.at != nil:
		return nil, ErrInvalid.Errorf("a backup has only one moment: to choose one, restore from an archive's URL")
	case !bucket.IsLocation(source):
		return journal.Restorer(source), checkDirectory(ctx, source)
	case r.at != nil && r.at.After(time.Now().Add(clockSkew)):
		return nil, ErrAhead.Errorf("%s is in the future", r.at.UTC().Format(time.RFC3339Nano))
	case r.at != nil:
		at = timeline.MomentOf(*r.at)
	}
	b, err := bucket.Open(source)
	return journal.Restoration{
		Chain: archive.Chain{Bucket: b, All: task.All}, At: at, Now: timeline.MomentOf(time.Now()),
		CopyUpTo: r.copyUpTo, OnUncopied: r.onUncopied,
	}.Fill, err
}

// clockSkew allows for the clock of the machine that wrote an archive.
const clockSkew = time.Minute
