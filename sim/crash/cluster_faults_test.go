//go:build linux

package crash_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// faults does harm to a cluster. Each fault begins as soon as writes are acknowledged again, while the nodes may still
// be recovering from the last. Only harm to disks, and changes of members, wait for all to be well.
type faults struct {
	*clusterLoad
	random *rand.Rand
}

type fault struct {
	name   string
	copies int // in each round of faults
	do     func(*faults)
}

var faultKinds = []fault{
	{"kill a minority", 2, func(f *faults) { f.restart(f.minority()) }},
	{"kill the leader", 3, func(f *faults) { f.restart(f.leading()) }},
	{"kill all", 1, func(f *faults) { f.restart(f.members()) }},
	{"pause a minority", 1, func(f *faults) { f.pause(f.minority()) }},
	{"pause the leader", 1, func(f *faults) { f.pause(f.leading()) }},
	{"cut off a minority", 1, func(f *faults) { f.partition(f.minority(), true, true) }},
	{"cut off the leader", 2, func(f *faults) { f.partition(f.leading(), true, true) }},
	{"block what one sends", 1, func(f *faults) { f.partition(f.often(), true, false) }},
	{"block what one receives", 1, func(f *faults) { f.partition(f.often(), false, true) }},
	{"block links at random", 1, (*faults).blockAtRandom},
	{"block a node's clients", 1, (*faults).blockClients},
	{"jump a clock", 2, (*faults).jumpClock},
	{"step down", 2, (*faults).stepDown},
	{"wipe disks", 1, func(f *faults) { f.damage(func(n *nodeProcess) { n.wipe() }) }},
	{"flip bits", 1, (*faults).flipBits},
	{"roll a disk back", 1, (*faults).rollBack},
	{"grow or shrink", 1, (*faults).resize},
}

// run deals the faults in shuffled rounds, so that even a short run has every kind.
func (f *faults) run(count int) {
	var round []fault
	for i := range count {
		if len(round) == 0 {
			for _, kind := range faultKinds {
				round = append(round, slices.Repeat([]fault{kind}, kind.copies)...)
			}
			f.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		f.awaitProgress(roamingClients / 2)
		f.hold(300 * time.Millisecond)
		f.t.Logf("%s fault %d, on %d nodes: %s",
			time.Now().Format("15:04:05.000"), i+1, len(f.members()), round[0].name)
		round[0].do(f)
		round = round[1:]
	}
}

// hold lets some time pass, to vary the moment and not to wait for anything.
func (f *faults) hold(upTo time.Duration) {
	time.Sleep(time.Duration(f.random.Int64N(int64(upTo))))
	f.checkAborted()
}

// outage is the longest that a pause or a partition lasts, unless it is kept until the rest have gone on.
const outage = 1500 * time.Millisecond

// endure holds a fault that leaves a majority. Half the time that majority must then be taking writes.
func (f *faults) endure() {
	if f.random.IntN(2) == 0 {
		f.hold(outage)
		return
	}
	f.hold(outage / 10)
	f.awaitProgress(1)
	f.hold(outage / 5)
}

func (f *faults) minority() []*nodeProcess {
	members := f.members()
	f.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members[:1+f.random.IntN(len(members)/2)]
}

func (f *faults) leading() []*nodeProcess {
	leader, _ := f.leader()
	return []*nodeProcess{leader}
}

// often returns one node, which more often than not is the leader.
func (f *faults) often() []*nodeProcess {
	if f.random.IntN(2) == 0 {
		return f.leading()
	}
	return f.minority()[:1]
}

func (f *faults) restart(nodes []*nodeProcess) {
	var all sync.WaitGroup
	for _, n := range nodes {
		all.Go(n.kill)
	}
	all.Wait()
	if len(nodes) < len(f.members()) {
		f.endure()
	}
	for _, n := range nodes {
		n.start()
	}
}

func (f *faults) pause(nodes []*nodeProcess) {
	for _, n := range nodes {
		n.signal(syscall.SIGSTOP)
	}
	f.endure()
	for _, n := range nodes {
		n.signal(syscall.SIGCONT)
	}
}

func (f *faults) blockage() linkState { return []linkState{linkCut, linkSilent}[f.random.IntN(2)] }

// partition parts some nodes from their peers. Their clients can still reach them.
func (f *faults) partition(nodes []*nodeProcess, sending, receiving bool) {
	state := f.blockage()
	for _, n := range nodes {
		for _, other := range f.nodes {
			if sending && !slices.Contains(nodes, other) {
				other.forPeers.set(n, state)
			}
			if receiving && !slices.Contains(nodes, other) {
				n.forPeers.set(other, state)
			}
		}
	}
	f.endure()
	f.heal()
}

// blockAtRandom may leave no majority at all.
func (f *faults) blockAtRandom() {
	for _, from := range f.members() {
		for _, to := range f.members() {
			if f.random.IntN(3) == 0 {
				to.forPeers.set(from, f.blockage())
			}
		}
	}
	f.hold(2 * outage)
	f.heal()
}

// blockClients loses requests and replies, so that clients cannot know what was stored.
func (f *faults) blockClients() {
	n := f.often()[0]
	n.forClients.set(nil, linkSilent)
	f.hold(outage / 2)
	n.forClients.set(nil, linkCut)
	f.heal()
}

func (f *faults) heal() {
	for _, n := range f.nodes {
		n.forPeers.heal()
		n.forClients.heal()
	}
}

// jumpClock leaves a clock wrong by up to a second, a minute or an hour, either way, until it next jumps.
func (f *faults) jumpClock() {
	most := []time.Duration{time.Second, time.Minute, time.Hour}[f.random.IntN(3)]
	f.often()[0].setClock(time.Duration(f.random.Int64N(2*int64(most))) - most)
}

func (f *faults) order(request messages.Request) {
	to := call.HostAt(f.admin.ActorSystem(), f.admin.PID())
	f.await(func(ctx context.Context) error { return rig.ErrorOf(blocking.Ask[messages.Done](ctx, to, request)) })
}

func (f *faults) stepDown() {
	_, v := f.leader()
	f.order(&messages.StepDown{Node: v.Leader})
}

// damage harms the disks of a minority. They count against it until they have caught up.
func (f *faults) damage(harm func(*nodeProcess)) {
	f.awaitWhole()
	for _, n := range f.minority() {
		n.kill()
		harm(n)
		n.start()
	}
	f.awaitWhole()
}

// flipBits ends once each damaged segment is whole again, or is gone.
func (f *faults) flipBits() {
	f.damagedUntil.Store(math.MaxInt64)
	segments := map[string][]byte{}
	f.damage(func(n *nodeProcess) {
		paths := rig.Need(filepath.Glob(filepath.Join(n.setup.Dir, "segments", "*.parquet")))(f.t)
		inSegment, choice := f.random.IntN(2) == 0, f.random.Int()
		if inSegment && len(paths) > 0 {
			path := paths[choice%len(paths)]
			segments[path] = f.flipBit(path, func(file []byte) int { return len(file) })
			return
		}
		f.flipBit(filepath.Join(n.setup.Dir, "leat.db"), func(file []byte) int {
			return min(pagesInUse(file)*os.Getpagesize(), len(file))
		})
	})
	for path, whole := range segments {
		f.await(func(context.Context) error {
			if now, err := os.ReadFile(path); err == nil && !bytes.Equal(now, whole) {
				return fmt.Errorf("%s is still damaged", path)
			}
			return nil
		})
	}
	f.damagedUntil.Store(int64(time.Since(f.began)))
}

// flipBit harms the part of a file that is in use, and returns the file as it was.
func (f *faults) flipBit(path string, inUse func(file []byte) int) []byte {
	whole := rig.Need(os.ReadFile(path))(f.t)
	choice, bit := f.random.Int(), f.random.IntN(8)
	if len(whole) == 0 { // the kill came as it was begun
		return whole
	}
	file, at := slices.Clone(whole), choice%inUse(whole)
	file[at] ^= 1 << bit
	f.t.Logf("  byte %d of %s", at, path)
	if err := errors.Join(os.Remove(path), os.WriteFile(path, file, 0o600)); err != nil {
		f.t.Fatal(err)
	}
	return whole
}

// rollBack gives a node the disk that it had before it stored and acknowledged more.
func (f *faults) rollBack() {
	f.awaitWhole()
	n, earlier := f.often()[0], filepath.Join(f.dir, "earlier")
	n.kill()
	if err := os.CopyFS(earlier, os.DirFS(n.setup.Dir)); err != nil {
		f.t.Fatal(err)
	}
	n.start()
	f.awaitProgress(1)
	f.awaitWhole()
	n.kill()
	n.wipe()
	if err := os.Rename(earlier, n.setup.Dir); err != nil {
		f.t.Fatal(err)
	}
	n.start()
	f.awaitWhole()
}

// resize adds two nodes at once, or removes any two, one by one, while they run.
func (f *faults) resize() {
	f.awaitWhole()
	if len(f.members()) == smallCluster {
		for _, n := range f.nodes {
			if !n.member {
				n.member = true
				n.start()
			}
		}
		f.awaitWhole()
		return
	}
	for len(f.members()) > smallCluster {
		n := f.often()[0]
		_, v := f.leader()
		m := v.Find(n.forPeers.address())
		if m == nil {
			f.t.Fatalf("%s is not a member: %+v", n.name, v)
		}
		f.order(&messages.RemoveNode{Node: m.ID})
		n.member = false
		n.kill()
		n.wipe()
	}
	f.awaitWhole()
}
