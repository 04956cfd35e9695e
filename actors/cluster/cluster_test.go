package cluster_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

func TestAnyNodeTakesWritesAndEveryNodeReadsThem(t *testing.T) {
	withThree(t, func(r *rig) {
		for i, address := range r.running() {
			r.through(address, func(c client) { c.add(3) })
			r.expectRows(3 * (i + 1))
		}
	})
}

func TestWritesInFlightAreStoredOnceAcrossEachChangeOfLeader(t *testing.T) {
	withThree(t, func(r *rig) {
		r.connect(link.ClientOptions{}, "abc", func(c client) {
			var writers sync.WaitGroup
			for range 4 {
				writers.Go(func() {
					for n := range 60 {
						must(c.tryAppend(n))
						time.Sleep(200 * time.Millisecond)
					}
				})
			}
			for _, address := range []string{"a", "b", "c"} {
				r.setCut(address, true)
				time.Sleep(4 * time.Second)
				r.setCut(address, false)
			}
			writers.Wait()
		})
		r.expectRows(240)
	})
}

func TestALeaderThatIsCutOffAnswersOnlyStaleReads(t *testing.T) {
	withThree(t, func(r *rig) {
		r.connect(link.ClientOptions{Patience: 5 * time.Second}, "a", func(c client) {
			c.add(1)
			r.setCut("a", true)
			if rows, err := c.tryCount(); !errors.Is(err, messages.ErrUnavailable) {
				t.Errorf("it read %d rows: %v", rows, err)
			}
		})
		r.through("b", func(c client) { c.add(1) })
		r.connect(link.ClientOptions{Stale: true}, "a", func(c client) {
			if rows, err := c.tryCount(); rows != 1 || err != nil {
				t.Errorf("a stale read has %d rows: %v", rows, err)
			}
		})
	})
}

func TestANodeCatchesUpFromFilesWhenTheLogHasMovedOn(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.tuning.LogBytes, r.tuning.ChunkBytes = 1000, 100
		r.start("a")
		r.through("a", func(c client) { c.create(); c.add(5); c.seal(); c.add(2) })
		r.start("b", "a")
		r.start("c", "b")
		r.awaitVoters(3)
		r.expectRows(7)
		r.stop("c")
		r.through("a", func(c client) { c.add(20); c.seal(); c.add(20) })
		time.Sleep(time.Second)
		r.start("c", "b")
		r.expectRows(47)
		r.through("a", func(c client) { c.seal() })
		r.expectRows(47)
	})
}

func TestAClusterComesBackAfterAllItsNodesHaveStopped(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("b", func(c client) { c.add(4); c.seal(); c.add(1) })
		for _, address := range r.running() {
			r.stop(address)
		}
		r.start("b", "a")
		r.start("c", "a")
		r.expectRows(5)
	})
}

func TestAWipedFirstNodeReturnsAsANewMember(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(3) })
		was := r.node("a").Status()
		r.stop("a")
		must(0, os.RemoveAll(r.dir("a")))
		r.start("a")
		r.awaitVoters(3)
		if is := r.node("a").Status(); is.ID == was.ID || is.Cluster != was.Cluster {
			t.Errorf("it was %+v, and is %+v", was, is)
		}
		r.expectRows(3)
	})
}

// rollBack stops a node, and puts its directory back to how it was before something was done.
func (r *rig) rollBack(address string, meanwhile func()) {
	r.stop(address)
	must(0, os.CopyFS(r.dir("copy"), os.DirFS(r.dir(address))))
	r.start(address)
	meanwhile()
	r.stop(address)
	must(0, os.RemoveAll(r.dir(address)))
	must(0, os.Rename(r.dir("copy"), r.dir(address)))
}

func TestANodeWhoseDiskWasPutBackReturnsAsANewMember(t *testing.T) {
	withThree(t, func(r *rig) {
		was := r.node("b").Status().ID
		r.rollBack("b", func() { r.through("a", func(c client) { c.add(3) }); r.expectRows(3) })
		r.start("b")
		r.await("a new id", func() bool { return r.node("b").Status().ID != was })
		r.awaitVoters(3)
		r.expectRows(3)
	})
}

func TestANodeWhoseDiskWasPutBackElectsNoLeaderThatLacksItsEntries(t *testing.T) {
	withThree(t, func(r *rig) {
		r.stop("c")
		r.rollBack("b", func() { r.through("a", func(c client) { c.add(3) }) })
		r.stop("a")
		r.start("b")
		r.start("c")
		time.Sleep(4 * time.Second)
		r.start("a")
		r.expectRows(3)
	})
}

func TestALeaderThatIsRemovedHandsOverAndStops(t *testing.T) {
	withThree(t, func(r *rig) {
		id := r.node("a").Status().ID
		r.await("the removal", func() bool {
			for _, address := range r.running() {
				r.node(address).Remove(id, func(error) {})
			}
			return r.node("a").Status().Halted != nil
		})
		r.stop("a")
		r.awaitVoters(2)
		r.through("b", func(c client) { c.add(1) })
		if err := r.tryStart("a"); err == nil || !strings.Contains(err.Error(), "removed") {
			t.Errorf("starting it again: %v", err)
		}
	})
}

func TestASurvivorBecomesANewClusterAndFencesTheOld(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(3) })
		r.expectRows(3)
		for _, address := range r.running() {
			r.stop(address)
		}
		d := r.open("c")
		must(cluster.Recover(d, rand.Uint64))
		must(0, d.Close())
		r.start("c", "a")
		r.through("c", func(c client) { c.add(1) })
		r.start("a")
		r.start("b")
		for _, address := range []string{"a", "b"} {
			r.await("the fence", func() bool { return r.node(address).Status().Halted != nil })
			r.stop(address)
		}
		r.expectRows(4)
	})
}

func TestAFirstNodeThatIsPutBackToWhenItWasAloneDoesNotLeadByItself(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start("a")
		r.through("a", func(c client) { c.create() })
		r.rollBack("a", func() {
			r.start("b", "a")
			r.start("c", "a")
			r.awaitVoters(3)
			r.through("a", func(c client) { c.add(3) })
		})
		r.start("a")
		r.expectRows(3)
	})
}

func TestAnOnlyNodeSetsAsideTheFilesThatItsRecordsHaveForgotten(t *testing.T) {
	inBubble(t, func(r *rig) {
		records := filepath.Join(r.dir("a"), disk.RecordsFile)
		r.start("a")
		r.through("a", func(c client) { c.create() })
		r.stop("a")
		earlier := must(os.ReadFile(records))
		r.start("a")
		r.through("a", func(c client) { c.add(3); c.seal() })
		sealed := r.node("a").State().FileNames()
		r.stop("a")
		must(0, os.WriteFile(records, earlier, 0o600))
		r.start("a")
		r.expectRows(0)
		for _, name := range sealed {
			if _, err := os.Stat(filepath.Join(r.dir("a"), disk.SetAsideName, name)); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestARemovalIsNotDoneWhileOnlyTheLeaderKnowsOfIt(t *testing.T) {
	withThree(t, func(r *rig) {
		r.expectRows(0)
		r.setFilter(func(_ string, e *peerpb.Envelope) bool {
			if m := e.GetRaft(); m != nil {
				m.Commit = nil
			}
			return true
		})
		answered := make(chan error, 1)
		r.node("a").Remove(r.node("c").Status().ID, func(err error) { answered <- err })
		r.await("the leader to apply it", func() bool { return len(r.node("a").Status().Members) == 2 })
		time.Sleep(3 * time.Second)
		if halted := r.node("c").Status().Halted; halted != nil || len(answered) > 0 {
			t.Errorf("b would need the vote of c, yet there are %d answers, and c has %v", len(answered), halted)
		}
		r.setFilter(func(string, *peerpb.Envelope) bool { return true })
		if err := <-answered; err != nil {
			t.Error(err)
		}
		r.await("c to stop", func() bool { return r.node("c").Status().Halted != nil })
	})
}

func TestANodeThatStartsFollowsNoLeaderUntilItHasHeardEveryMember(t *testing.T) {
	withThree(t, func(r *rig) {
		r.stop("b")
		r.setFilter(func(to string, e *peerpb.Envelope) bool { return to != "b" || e.Address != "c" })
		r.start("b")
		time.Sleep(3 * time.Second)
		if s := r.node("b").Status(); s.Leader != 0 {
			t.Errorf("c may lead in a later term that b has forgotten, yet b has %+v", s)
		}
		r.await("the grace to pass", func() bool { return r.node("b").Status().Leader != 0 })
	})
}
