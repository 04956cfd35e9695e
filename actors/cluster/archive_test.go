package cluster_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

func isShipped(s *messages.ArchiveStatus) bool {
	return s.State == messages.ArchiveShipped && s.BacklogBytes == 0 && !s.Shipped.IsZero()
}

func isFenced(s *messages.ArchiveStatus) bool { return s.State == messages.ArchiveFenced }

func (r *rig) spools(address string) []string {
	return must(filepath.Glob(filepath.Join(r.dir(address), archive.FolderName, "spool-*")))
}

func (r *rig) expectFenced(address string) {
	r.Helper()
	before := r.lastLink()
	if err := r.ask(address, new(messages.SyncArchive)); !errors.Is(err, messages.ErrConflict) {
		r.Fatalf("a sync at %s gives %v", address, err)
	}
	if after := r.lastLink(); after != before {
		r.Fatalf("%s has added the link %d", address, after.Number)
	}
}

// alone runs a lone store.
func (r *rig) alone(address string, use func(ask func(messages.Request) error)) {
	store := actors.Start(must(journal.Open(r.open(address), rand.Uint64())), actors.Config{
		Runtime: actors.Runtime{System: r.system, Clock: actors.WallClock{}, Logger: slog.New(slog.DiscardHandler)},
		Epoch:   rand.Uint64(), Tuning: actors.DefaultTuning(), Archive: r.archiveConfig(address),
	})
	defer func() { must(0, store.Close()) }()
	use(func(request messages.Request) error {
		_, err := call.Ask(r.Context(), store, request)
		return err
	})
}

// replaceWithCopy gives each of a directory's files another inode.
func (r *rig) replaceWithCopy(address string) {
	original := r.dir(address + ".original")
	must(0, os.Rename(r.dir(address), original))
	must(0, os.CopyFS(r.dir(address), os.DirFS(original)))
}

func TestTheNextLeaderShipsTheBacklogWithNoGapAndNoBase(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setArchive("b", 0)
		base := r.lastLink().Base
		r.bucket.fail(bucketDown)
		moments := r.addSealed("a", 3) // each seal merges away the file of the one before
		r.awaitArchive("the outage", func(s *messages.ArchiveStatus) bool {
			return s.State == messages.ArchiveFailing && s.BacklogBytes > 0
		})
		time.Sleep(10 * time.Second) // on the bubble's clock, until Raft's log keeps no file
		r.stop("a")
		for _, address := range []string{"b", "c"} { // a backlog outlasts a restart too
			r.stop(address)
			r.start(address)
		}
		moments = append(moments, r.addSealed(r.awaitLeaderOf("b", "c"), 2)...)
		r.start("a")
		r.bucket.mend()
		r.awaitArchive("all to be shipped", isShipped)
		r.expectRestores(moments)
		if r.lastLink().Base != base {
			r.Error("a whole state was shipped")
		}
		for _, address := range r.running() {
			r.await("an empty spool", func() bool { return len(r.spools(address)) == 0 })
		}
	})
}

func TestADeposedLeaderThatGoesOnLateDoesNotDisturbTheNext(t *testing.T) {
	// The first is a shipment, and the others are the steps of a claim.
	for _, step := range []struct {
		name, method string
		claims       bool
	}{{"link", "create", false}, {"reading", "list", true}, {"claim", "create", true}} {
		t.Run(step.name, func(t *testing.T) {
			withThree(t, func(r *rig) {
				r.setArchive("a", 0)
				var paused atomic.Pointer[string]
				resume := make(chan struct{})
				r.bucket.fail(func(_ context.Context, node, method, key string) error {
					isDue := method == step.method && strings.HasPrefix(key, "log/") && (node != "a" || !step.claims)
					if isDue && paused.CompareAndSwap(nil, &node) {
						<-resume
					}
					return nil
				})
				moments := r.addSealed("a", 1)
				if step.claims {
					r.stop("a")
				}
				r.await("the request", func() bool { return paused.Load() != nil })
				old := *paused.Load()
				r.setCut(old, true)
				if step.claims {
					r.start("a")
				}
				next := r.awaitLeaderOf(slices.DeleteFunc(r.running(), func(a string) bool { return a == old })...)
				moments = append(moments, r.addSealed(next, 1)...)
				r.syncArchive(next)
				r.setCut(old, false)
				r.expectRows(2) // its next tenure has not waited for the bucket

				last := r.lastLink()
				close(resume)
				synctest.Wait()
				if r.lastLink() != last {
					r.Error("the deposed leader has added a link")
				}
				moments = append(moments, r.addSealed(old, 1)...)
				r.awaitArchive("all to be shipped", isShipped)
				r.expectRestores(moments)
			})
		})
	}
}

func TestALeaderThatIsCutOffCannotClaimBeforeItKnows(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setArchive("a", 0)
		r.through("a", func(c client) {
			r.bucket.fail(func(context.Context, string, string, string) error {
				r.setCut("a", true)
				return nil
			})
			ctx, cancel := context.WithTimeout(r.Context(), 500*time.Millisecond)
			defer cancel()
			last := r.lastLink()
			_, err := call.Ask(ctx, c.link, &messages.SetArchive{TakeOver: true})
			if err == nil || r.lastLink() != last {
				r.Errorf("it has claimed the archive with no majority: %v", err)
			}
		})
	})
}

func TestALoneStoresArchiveGoesOnInItsClusterAndACopysDoesNot(t *testing.T) {
	for name, isCopy := range map[string]bool{"itself": false, "a copy": true} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(r *rig) {
				must(0, os.MkdirAll(r.dir("archive"), 0o700))
				r.alone("a", func(ask func(messages.Request) error) {
					must(0, ask(&messages.SetArchive{Archive: messages.Archive{URL: r.archiveURL()}}))
					must(0, ask(new(messages.SyncArchive)))
				})
				lone := r.lastLink()
				if isCopy {
					r.replaceWithCopy("a")
				}
				r.start("a")
				r.start("b", "a")
				r.start("c", "a")
				r.awaitVoters(3)
				r.through("a", func(c client) { c.create() })
				moments := r.addSealed("a", 1)
				r.stop("a")
				moments = append(moments, r.addSealed(r.awaitLeaderOf("b", "c"), 1)...)
				if isCopy {
					r.expectFenced("b")
					r.awaitArchive("the fence", isFenced)
					if r.lastLink() != lone {
						r.Fatal("the copy's cluster has added a link")
					}
					must(0, r.ask("c", &messages.SetArchive{TakeOver: true}))
					r.syncArchive("c")
					moments = r.addSealed("b", 1)
				}
				r.awaitArchive("all to be shipped", isShipped)
				r.expectRestores(moments)
			})
		})
	}
}

func TestACopyOfAWholeClusterIsFencedOff(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start("a")
		r.awaitVoters(1)
		r.through("a", func(c client) { c.create() })
		r.setArchive("a", 0)
		moments := r.addSealed("a", 2)
		r.stop("a")
		r.expectRestores(moments) // a close ships what is left
		r.replaceWithCopy("a")
		r.start("a")
		r.expectFenced("a")
	})
}

func TestARecoveredClusterTakesTheArchiveFromTheOld(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setArchive("a", 0)
		r.stop("c")
		r.setCut("c", true)
		moments := r.addSealed("a", 1) // which the survivor lacks
		r.syncArchive("a")
		d := r.open("c")
		must(cluster.Recover(d, rand.Uint64))
		must(0, d.Close())
		time.Sleep(time.Second) // on the bubble's clock
		r.start("c")
		r.syncArchive("c")
		moments = append(moments, r.addSealed("c", 1)...)
		r.syncArchive("c")

		r.addSealed("a", 1)
		r.expectFenced("a")
		r.stop("a")
		r.start("a")
		r.awaitLeaderOf("a", "b")
		r.expectFenced("b")
		r.expectRestores(moments)
	})
}

func TestAnErasureClearsTheBacklogOfEveryNode(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setArchive("a", 0)
		r.bucket.fail(bucketDown)
		r.addSealed("a", 2)
		r.expectRows(2)
		before := map[string][]string{}
		for _, address := range r.running() {
			if before[address] = r.spools(address); len(before[address]) == 0 {
				r.Fatalf("%s has no backlog", address)
			}
		}
		r.stop("c")
		state, outcome := r.node("a").State(), make(call.LastReply, 1)
		stream := must(state.Find(events))
		first := func(now *journal.State) (*op.Erase, error) {
			part, _ := now.Erasure(now.Relation(stream.Generation()), timeline.NumbersOf(1))
			return &op.Erase{Parts: []op.Erasure{part}}, nil
		}
		r.node("a").Store().EraseRows([]*journal.Relation{stream}, first, outcome)
		<-outcome
		r.start("c")
		r.expectRows(1)
		for address, paths := range before {
			if slices.Contains(r.spools(address), paths[0]) {
				r.Errorf("%s still has %s", address, paths[0])
			}
		}
		r.stop("a")
		r.bucket.mend()
		r.syncArchive(r.awaitLeaderOf("b", "c"))
		if last := r.lastLink(); last.Erased <= state.Erased() || last.Earliest() <= state.Moment() {
			r.Errorf("the archive still has what came before the erasure: %+v", last)
		}
	})
}

func isEvicted(s *messages.ArchiveStatus) bool { return s.RemoteBytes > 0 && s.LocalBytes == 0 }

func TestEveryNodeKeepsToTheCacheAndGetsAllBackWhenTheArchiveIsOff(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setArchive("a", 1)
		r.stop("c")
		r.addSealed("a", 2)
		r.awaitArchive("an empty cache", isEvicted)
		r.start("c") // from the log, whose files no peer has
		r.start("d", "a")
		r.awaitVoters(4)
		r.awaitArchive("an empty cache", isEvicted)
		r.expectRows(2)

		r.stop("a")
		leader := r.awaitLeaderOf("b", "c", "d")
		r.addSealed(leader, 1)
		r.awaitArchive("an empty cache", isEvicted)
		r.expectRows(3)

		must(0, r.ask(leader, &messages.SetArchive{Off: true}))
		must(0, os.RemoveAll(r.dir("archive")))
		for _, address := range r.running() {
			r.await("the setting", func() bool { return r.node(address).State().Archive().URL == "" })
			for _, name := range r.node(address).State().FileNames() {
				must(os.Stat(filepath.Join(r.dir(address), "segments", name)))
			}
		}
		r.start("a")
		r.expectRows(3)
	})
}

func TestANodeCatchesUpAfterTheArchiveHasDeletedTheFilesOfItsNextEntries(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setArchive("a", 1)
		must(0, r.ask("a", &messages.SetArchive{Archive: messages.Archive{Window: time.Second}}))
		r.stop("c")
		for range 2 {
			r.addSealed("a", 1)
			r.awaitArchive("an empty cache", isEvicted)
		}
		r.await("a collection", func() bool { return len(must(os.ReadDir(r.dir("archive/files")))) == 2 })
		r.start("c")
		r.await("c to catch up", func() bool { return r.node("c").State().Moment() == r.node("a").State().Moment() })
		r.expectRows(2)
	})
}

func TestAJoinerTakesFromTheArchiveWhatNoPeerHasWhole(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start("a")
		r.awaitVoters(1)
		r.through("a", func(c client) { c.create() })
		r.addSealed("a", 1)
		r.setArchive("a", 0)
		for _, path := range must(filepath.Glob(filepath.Join(r.dir("a"), "segments", "*.parquet"))) {
			must(0, os.WriteFile(path, make([]byte, must(os.Stat(path)).Size()), 0o600))
		}
		r.start("b", "a")
		r.awaitVoters(2)
		r.through("b", func(c client) {
			if rows, err := c.tryCount(); rows != 1 {
				r.Errorf("the joiner has %d rows: %v", rows, err)
			}
		})
	})
}
