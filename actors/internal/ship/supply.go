package ship

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/journal/catalog"
)

// This file lets a node do without its peers' copies of files. Any goroutine may call its methods.

// Files returns the node's folder, through which all that it fetches must be written.
func (n *Node) Files() *cache.Files { return n.cache }

// Download copies a file from the archives of some settings, and reports false if there are none. Otherwise it calls
// done, from another goroutine, soon after cancel at the latest.
func (n *Node) Download(file archive.File, of []catalog.Archive, done func(error)) (cancel func(), ok bool) {
	var urls []string
	for _, setting := range of {
		urls = append(append(urls, setting.URL), setting.OriginURLs()...)
	}
	urls = slices.DeleteFunc(urls, func(url string) bool { return url == "" })
	if len(urls) == 0 || n.Open == nil {
		return nil, false
	}
	return n.begin(func(ctx context.Context) error { return n.cache.Download(ctx, file, urls) }, done), true
}

// Needed finds which of a state's files a node must have on its disk, which are those that it could not read from an
// archive. After an error that is all that it could not rule out. It calls done as [Node.Download] does.
func (n *Node) Needed(state *journal.State, done func([]archive.File, error)) (cancel func()) {
	rows, others := state.EvictableFiles()
	evictable := slices.Concat(rows, others)
	lacking := evictable
	ask := func(ctx context.Context) (failure error) {
		for _, url := range state.Archive().Sources() {
			bounded, cancel := task.WithTimeout(ctx, listingWaits*n.env.Tuning.ArchiveWait)
			rest, err := n.lackingAt(bounded, url, lacking)
			cancel()
			if err != nil {
				failure = err
			} else {
				lacking = rest
			}
		}
		return failure
	}
	return n.begin(ask, func(err error) {
		archived := map[string]bool{}
		for _, file := range evictable {
			archived[file.Name] = true
		}
		for _, file := range lacking {
			delete(archived, file.Name)
		}
		done(slices.DeleteFunc(state.ArchiveFiles(), func(f archive.File) bool { return archived[f.Name] }), err)
	})
}

// listingWaits is how many times ArchiveWait the listing of an archive's files may take.
const listingWaits = 6

// begin has a goroutine do some work. cancel may be called more than once.
func (n *Node) begin(work func(context.Context) error, done func(error)) (cancel func()) {
	stop, cancel := context.WithCancel(context.Background())
	n.goCounted(func(ctx context.Context) {
		if scheduler := task.SchedulerOf(ctx); scheduler != nil {
			stop = task.With(stop, scheduler)
		}
		err := n.guarded(func() error { return work(stop) })
		cancel()
		done(err)
	})
	return cancel
}
