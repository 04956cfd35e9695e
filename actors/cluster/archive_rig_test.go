package cluster_test

import (
	"context"
	"io"
	"iter"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// faultyBucket has what comes before each request of any node's to a bucket.
type faultyBucket struct{ fault atomic.Pointer[fault] }

// fault may fail a request, or hold it up.
type fault func(ctx context.Context, node, method, key string) error

func (b *faultyBucket) fail(f fault) { b.fault.Store(&f) }
func (b *faultyBucket) mend()        { b.fault.Store(nil) }

func bucketDown(context.Context, string, string, string) error {
	return messages.ErrUnavailable.Errorf("the service is down")
}

// nodesBucket is a folder as one node sees it.
type nodesBucket struct {
	bucket.Bucket
	faults *faultyBucket
	node   string
}

// before returns the context for a request that goes ahead. One that was held up lands although it was cancelled.
func (b nodesBucket) before(ctx context.Context, method, key string) (_ context.Context, err error) {
	if f := b.faults.fault.Load(); f != nil {
		return context.WithoutCancel(ctx), (*f)(ctx, b.node, method, key)
	}
	return ctx, nil
}

func (b nodesBucket) Put(ctx context.Context, key string, body *io.SectionReader) error {
	ctx, err := b.before(ctx, "put", key)
	if err != nil {
		return err
	}
	return b.Bucket.Put(ctx, key, body)
}

func (b nodesBucket) Create(ctx context.Context, key string, body *io.SectionReader) error {
	ctx, err := b.before(ctx, "create", key)
	if err != nil {
		return err
	}
	return b.Bucket.Create(ctx, key, body)
}

func (b nodesBucket) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	ctx, err := b.before(ctx, "get", key)
	if err != nil {
		return nil, err
	}
	return b.Bucket.Get(ctx, key, offset, length)
}

func (b nodesBucket) List(ctx context.Context, folder string) iter.Seq2[bucket.Object, error] {
	ctx, err := b.before(ctx, "list", folder)
	if err != nil {
		return func(yield func(bucket.Object, error) bool) { yield(bucket.Object{}, err) }
	}
	return b.Bucket.List(ctx, folder)
}

func (r *rig) archiveConfig(address string) actors.ArchiveConfig {
	return actors.ArchiveConfig{
		Local: archive.FolderIn(r.dir(address)),
		Go:    func(f func(context.Context)) { go f(context.Background()) },
		Open: func(url string) (bucket.Bucket, error) {
			b, err := bucket.Open(url)
			return nodesBucket{b, &r.bucket, address}, err
		},
	}
}

func (r *rig) archiveURL() string { return "file://" + filepath.ToSlash(r.dir("archive")) }

func (r *rig) chain() archive.Chain { return archive.Chain{Bucket: must(bucket.Open(r.archiveURL()))} }

func (r *rig) lastLink() archive.Link { return must(r.chain().Latest(r.Context())) }

func (r *rig) ask(address string, request messages.Request) (err error) {
	r.through(address, func(c client) { _, err = call.Ask(c.Context(), c.link, request) })
	return err
}

// setArchive gives the cluster one, with a cache unless that is 0, and waits until all is shipped.
func (r *rig) setArchive(address string, cache int64) {
	r.Helper()
	must(0, os.MkdirAll(r.dir("archive"), 0o700))
	must(0, r.ask(address, &messages.SetArchive{Archive: messages.Archive{URL: r.archiveURL(), Cache: cache}}))
	r.syncArchive(address)
}

func (r *rig) syncArchive(address string) {
	r.Helper()
	if err := r.ask(address, new(messages.SyncArchive)); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) archiveStatus(address string) (status *messages.ArchiveStatus) {
	r.connect(link.ClientOptions{Stale: true}, address, func(c client) {
		status = must(blocking.Await[messages.Status](c.Context(), c.link, new(messages.ReadStatus))).Archive
	})
	return status
}

// addSealed adds rows that are each in a file for a while, and returns the moment of each.
func (r *rig) addSealed(address string, rows int) (moments []timeline.Moment) {
	r.through(address, func(c client) {
		for n := range rows {
			moments = append(moments, timeline.MomentOf(must(c.tryAppend(n)).Time))
			c.seal()
		}
	})
	return moments
}

// expectRestores checks that the archive has a state for each row, with all its files.
func (r *rig) expectRestores(moments []timeline.Moment) {
	r.Helper()
	for _, at := range moments {
		state, _, err := journal.Replay(r.Context(), r.chain(), nil, at)
		if err == nil {
			err = r.chain().CheckFiles(r.Context(), state.ArchiveFiles())
		}
		if err != nil || state.Moment() != at {
			r.Fatalf("the moment %v cannot be restored: %v", at, err)
		}
	}
}

// awaitLeaderOf returns which of some nodes leads, once they agree.
func (r *rig) awaitLeaderOf(addresses ...string) (leader string) {
	r.Helper()
	r.await("a leader", func() bool {
		for _, address := range addresses {
			if s := r.node(address).Status(); s.Leader == s.ID {
				leader = address
			}
		}
		return leader != ""
	})
	return leader
}

func (r *rig) awaitArchive(what string, holds func(*messages.ArchiveStatus) bool) {
	r.Helper()
	for _, address := range r.running() {
		r.await(what+" at "+address, func() bool { return holds(r.archiveStatus(address)) })
	}
}
