package leat

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/follow"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/journal/disk"
)

// readerCacheBytes bounds the files that a reader of an archive keeps.
const readerCacheBytes = 1 << 30

// dialArchive is [Dial] for an archive's URL.
func dialArchive(ctx context.Context, location string, s settings) (*DB, error) {
	b, err := bucket.Open(location)
	if err != nil {
		return nil, err
	}
	s.system = s.actorSystem()
	start := func(f func(context.Context)) { go f(context.Background()) }
	reader, err := follow.Open(ctx, follow.Config{
		Chain:    archive.Chain{Bucket: b, All: task.All},
		Prepare:  func() (follow.Workspace, error) { return s.workspaceOver(b) },
		Go:       start,
		Clock:    actors.WallClock{},
		Patience: s.patience,
	})
	if err != nil {
		return nil, err
	}
	client := s
	client.logger = slog.New(slog.DiscardHandler) // it would report each replaced follower as a lost server
	dial := func(conn *link.Conn) { link.Pipe(conn, reader.Accept(), start) }
	return connect(ctx, client, dial, func() { reader.Close(context.Background()) })
}

// workspaceOver makes a temporary directory for a follower's files.
func (s settings) workspaceOver(b bucket.Bucket) (follow.Workspace, error) {
	dir, err := os.MkdirTemp("", "leat-reader-")
	if err != nil {
		return follow.Workspace{}, err
	}
	folder := disk.NewFolder(filepath.Join(dir, disk.FolderName))
	files := cache.Over(folder, b, readerCacheBytes)
	remove := func() {
		folder.Close()
		if err := os.RemoveAll(dir); err != nil {
			s.logger.Warn("leat: cannot remove a reader's files", "error", err)
		}
	}
	config := s.storeConfig(s.system, dir)
	config.Tracer = nil // the client makes the spans
	return follow.Workspace{Files: files, Store: config, Interrupt: files.Close, Remove: remove}, nil
}
