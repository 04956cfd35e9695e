package cluster_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// slowDisk takes some ticks for each write, and some election time-outs to replace all of its records.
type slowDisk struct{ disk.Disk }

func slow(d disk.Disk) disk.Disk { return slowDisk{d} }

func (d slowDisk) Update(change func(disk.Tx) error) error {
	time.Sleep(300 * time.Millisecond)
	return d.Disk.Update(change)
}

func (d slowDisk) Load(visit func(bucket disk.Bucket, key, value []byte) error) error {
	time.Sleep(3 * time.Second)
	return d.Disk.Load(visit)
}

func isOfFile(chunk *peerpb.Chunk) bool {
	return chunk != nil && !strings.HasPrefix(chunk.Name, "manifest")
}

func TestANodeWithASlowDiskJoinsWhileAWriterRuns(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start("a")
		r.awaitVoters(1)
		r.through("a", func(c client) {
			c.create()
			r.wrapDisk = slow
			r.start("b", "a")
			r.await("b to vote", func() bool {
				c.add(1)
				members := r.node("a").Status().Members
				return len(members) == 2 && !members[1].Learner
			})
		})
	})
}

func TestAJoinerKeepsTheFilesThatItHasFetchedThroughAnOutage(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(1); c.seal(); c.add(1); c.seal() })
		var first atomic.Pointer[string]
		r.setFilter(func(to string, e *peerpb.Envelope) bool {
			if to != "d" || !isOfFile(e.GetChunk()) {
				return true
			}
			first.CompareAndSwap(nil, &e.GetChunk().Name)
			return e.GetChunk().Name == *first.Load()
		})
		r.start("d", "a")
		r.await("one file", func() bool { return first.Load() != nil })
		r.setCut("d", true)
		time.Sleep(10 * time.Second)
		r.setFilter(func(_ string, e *peerpb.Envelope) bool {
			if e.GetFetch().GetName() == *first.Load() {
				r.Error("the file is fetched again")
			}
			return true
		})
		r.setCut("d", false)
		r.awaitVoters(4)
		r.expectRows(2)
	})
}

func TestAFileCrossesASlowLinkOnce(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(1); c.seal() })
		var queued sync.WaitGroup
		defer queued.Wait()
		var mu sync.Mutex
		var free time.Time
		left := int64(0)
		for _, file := range r.node("a").State().ArchiveFiles() {
			left += file.Size
		}
		r.tuning.ChunkBytes = left / 20
		r.setFilter(func(to string, e *peerpb.Envelope) bool {
			if to != "d" || !isOfFile(e.GetChunk()) {
				return true
			}
			mu.Lock()
			defer mu.Unlock()
			if free.Before(time.Now()) {
				free = time.Now()
			}
			size := int64(len(e.GetChunk().Data))
			free, left = free.Add(time.Microsecond+time.Duration(min(size, 1))*500*time.Millisecond), left-size
			node, wait := r.node(to), time.Until(free)
			queued.Go(func() { time.Sleep(wait); node.Receive(proto.CloneOf(e)) })
			return false
		})
		r.start("d", "a")
		r.awaitVoters(4)
		mu.Lock()
		defer mu.Unlock()
		if left != 0 {
			r.Errorf("%d bytes were sent more than once", -left)
		}
	})
}

func TestAMemberThatIsUpIsGivenMoreOfTheLog(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.tuning.LogBytes = 4 << 10
		r.start("a")
		r.start("b", "a")
		r.start("c", "a")
		r.awaitVoters(3)
		var behind atomic.Bool
		behind.Store(true)
		r.setFilter(func(to string, e *peerpb.Envelope) bool {
			if e.GetRaft().GetType() == raftpb.MsgSnap {
				r.Error("the leader sends a snapshot")
			}
			return to != "c" || !cluster.IsAppend(e) || !behind.Load()
		})
		r.through("a", func(c client) { c.create(); c.add(20) })
		time.Sleep(time.Second)
		behind.Store(false)
		r.expectRows(20)
	})
}

func TestAnOnlyVoterThatHasCrashedAnswersWithAllThatItAcknowledged(t *testing.T) {
	inBubble(t, func(r *rig) {
		head := func() (cursor messages.Cursor) {
			host := cluster.NewHost(r.node("a"), link.ClientOptions{})
			r.await("a cursor", func() bool {
				var err error
				cursor, err = host.Served().HeadCursor(context.Background(), []messages.Target{events})
				return err == nil
			})
			return cursor
		}
		r.start("a")
		r.awaitVoters(1)
		r.through("a", func(c client) { c.create(); time.Sleep(time.Second); c.add(3) })
		before := r.node("a").State().Moment()
		must(0, os.CopyFS(r.dir("crashed"), os.DirFS(r.dir("a"))))
		r.stop("a")
		must(0, os.RemoveAll(r.dir("a")))
		must(0, os.Rename(r.dir("crashed"), r.dir("a")))
		r.wrapDisk = slow
		r.start("a")
		if position := must(timeline.ParseCursor(head())); position.Time < before {
			r.Errorf("the head is at %v, and a commit was acknowledged at %v", position.Time, before)
		}
	})
}
