package cluster

import (
	"cmp"
	"errors"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/messages"
)

// supply gets each node the files that it needs. An entry goes into a node's log only once its files are on that node's
// disk, so a committed entry's files are on a majority. The leader spreads them before it proposes, or one that it
// cannot read would stop the log for good.
type supply struct {
	needs map[string]*need
	held  []*raftpb.Message // appends, the first of which waits for files
	wants []want            // of the leader, which wait for files

	toEvictable []func() // each ends a hold on the cache

	spreads []*spread
	// These files are let go once the next write is stored, and once the current one is.
	toRelease, releasing []string
}

// need is a file that is kept, and that the fetcher has been asked for.
type need struct {
	here     bool
	failure  error // of the last attempt, while no other is under way
	failedAt int
	wantedAt int
	release  func() // lets it be evicted
}

type want struct {
	*peerpb.Want
	from uint64
}

// spread is a leader's wait for a majority to have some files.
type spread struct {
	*peerpb.Want
	have, failed map[uint64]bool
	done         func(error)
}

// heldMessages is how many full messages of entries may be on their way to a follower.
const heldMessages = 16

// obtain reports whether some files are here, and otherwise has them fetched. They stay for as long as it is called
// again each tick. An error is of an attempt that has failed.
func (c *consensus) obtain(files []*peerpb.File, from uint64) (here bool, failure error) {
	here = true
	unfinished := 0
	for _, file := range files {
		n := c.needs[file.Name]
		isNew := n == nil
		if isNew {
			n = new(need)
			c.needs[file.Name] = n
			c.replica.Files().Keep([]string{file.Name})
			n.release = c.shipper.Files().Keep(decodeFile(file))
		}
		n.wantedAt, here = c.now, here && n.here
		if isNew || n.failure != nil && c.now > n.failedAt+c.tuning.Gossip {
			n.failure = nil
			unfinished++
			done := func(c *consensus, err error) {
				n.here, n.failure, n.failedAt = err == nil, err, c.now
				if unfinished--; unfinished == 0 { // that looks at every file, so not after each
					c.resumeSupply()
				}
			}
			c.fetcher.Send(&transfer{File: file, sources: c.sources(from), archive: c.incoming.archive(), done: done})
		} else if n.failure != nil {
			failure = n.failure
		}
	}
	return here, failure
}

// sources returns the addresses of the other nodes, with one first.
func (c *consensus) sources(first uint64) []string {
	var addresses []string
	if first != c.record.Id && c.addressOf(first) != "" {
		addresses = append(addresses, c.addressOf(first))
	}
	for _, m := range c.others() {
		if !slices.Contains(addresses, m.Address) {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// holdForFiles reports whether an append must wait, and then keeps it if there is room.
func (c *consensus) holdForFiles(m *raftpb.Message) bool {
	if len(c.held) > 0 && m.GetTerm() > c.held[0].GetTerm() {
		c.held = nil
	}
	if len(c.held) == 0 {
		if here, _ := c.obtainFilesOf(m); here {
			return false
		}
	}
	c.env.Reach("append waits for its files")
	if len(c.held) < 4*heldMessages {
		c.held = append(c.held, m)
	}
	return true
}

// obtainFilesOf is obtain for the entries of an append that the log lacks.
func (c *consensus) obtainFilesOf(m *raftpb.Message) (here bool, failure error) {
	if c.record.Joining { // Raft refuses it
		return true, nil
	}
	var files []*peerpb.File
	for _, e := range m.GetEntries() {
		term, _ := c.entries.Term(e.GetIndex()) // 0 if the log lacks it
		if e.GetIndex() > c.commit && term != e.GetTerm() {
			files = append(files, filesOf(e)...)
		}
	}
	return c.obtain(files, m.GetFrom())
}

// releaseHeld gives Raft the appends whose files have come. If no peer gives one, the leader may have compacted its
// entry since. So the appends are dropped, Raft refuses the next, and the leader sends them again or a snapshot.
func (c *consensus) releaseHeld() {
	for len(c.held) > 0 {
		m := c.held[0]
		here, failure := c.obtainFilesOf(m)
		if failure != nil {
			c.env.Reach("append dropped for want of its files")
			c.held = nil
		}
		if !here {
			return
		}
		c.held = c.held[1:]
		_ = c.raft.Step(m) // as in step, but it is no news of the leader
	}
}

func (c *consensus) receiveWant(from uint64, w *peerpb.Want) {
	if from == c.leader && !slices.ContainsFunc(c.wants, func(known want) bool { return known.Id == w.Id }) {
		c.wants = append(c.wants, want{w, from})
		c.resumeSupply()
	}
}

// resumeSupply goes on with all that may have been waiting for a file.
func (c *consensus) resumeSupply() {
	if !c.running() {
		return
	}
	c.releaseHeld()
	c.wants = slices.DeleteFunc(c.wants, func(w want) bool {
		// Its files may have rows that are erased by now. If the leader still wants them, it says so again.
		if w.Erased < int64(c.seen.Erased()) {
			c.env.Reach("want from before an erasure dropped")
			return true
		}
		here, failure := c.obtain(w.Files, w.from)
		have := &peerpb.Have{Id: w.Id}
		if failure != nil {
			have.Failure = failure.Error()
		} else if !here {
			return false
		}
		c.sendTo(w.from, &peerpb.Envelope{Body: &peerpb.Envelope_Have{Have: have}})
		return true
	})
	c.fetchSnapshotFiles()
}

func (c *consensus) tickSupply() {
	c.resumeSupply()
	for _, s := range c.spreads {
		const filesATick = 1000 // the entry that ends a cache names every file, and heartbeats wait behind a want
		if c.now%(1+len(s.Files)/filesATick) == 0 {
			c.sendWant(s)
		}
	}
	// Between two snapshots nothing wants the files of the first, and the second will list most of them.
	if !c.copying || c.incoming != nil && c.incoming.chosen {
		const elections = 5
		c.forgetNeeds(c.now - elections*c.tuning.Election)
	}
}

// forgetNeeds lets go of the files that nothing has wanted since a tick.
func (c *consensus) forgetNeeds(since int) {
	for _, name := range keysWhere(c.needs, func(_ string, n *need) bool { return n.wantedAt < since }) {
		c.forgetNeed(name)
	}
}

// keysWhere returns some of a map's keys, in order.
func keysWhere[K cmp.Ordered, V any](all map[K]V, holds func(K, V) bool) (keys []K) {
	for key, value := range all {
		if holds(key, value) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (c *consensus) forgetNeed(name string) {
	c.toEvictable = append(c.toEvictable, c.needs[name].release)
	delete(c.needs, name)
	c.fetcher.Send(cancelFetch{name})
}

// allowEvictions lets the cache have the files that are no longer needed, unless an entry with files is yet to be
// applied. That may be the one which ends the cache, and counts on every file being here.
func (c *consensus) allowEvictions() {
	if len(c.toEvictable) == 0 {
		return
	}
	for index := range c.logFiles {
		if index > c.record.Applied {
			return
		}
	}
	for _, release := range c.toEvictable {
		release()
	}
	c.toEvictable = nil
}

// forgetMet lets go of the files that were fetched for an entry which is being applied. The log and the state keep
// those now, so they leave as soon as they do at the leader.
func (c *consensus) forgetMet(files []*peerpb.File) {
	for _, file := range files {
		if n := c.needs[file.Name]; n != nil && n.here {
			c.forgetNeed(file.Name)
		}
	}
}

func (c *consensus) dropSupply() {
	c.held, c.wants = nil, nil
	c.failSpreads(errElection)
}

// releaseOnceStored lets go of files that the stored log may still name.
func (c *consensus) releaseOnceStored(names []string) {
	c.toRelease, c.dirty = append(c.toRelease, names...), c.dirty || len(names) > 0
}

func (c *consensus) beginReleases() { c.releasing, c.toRelease = c.toRelease, nil }

func (c *consensus) endReleases() {
	c.replica.Files().Release(c.releasing)
	c.releasing = nil
}

// spread calls done once a majority has some files that the leader has.
func (c *consensus) spread(files []*peerpb.File, done func(error)) {
	if len(files) == 0 {
		done(nil)
		return
	}
	s := &spread{
		Want: &peerpb.Want{Id: c.config.Random(), Files: files},
		have: map[uint64]bool{c.record.Id: true}, failed: map[uint64]bool{}, done: done,
	}
	c.spreads = append(c.spreads, s)
	c.sendWant(s)
	c.settleSpread(s, "")
}

func (c *consensus) sendWant(s *spread) {
	w := &peerpb.Want{Id: s.Id, Files: s.Files, Erased: int64(c.seen.Erased())}
	for _, m := range c.others() {
		if !s.have[m.Id] {
			c.sendTo(m.Id, &peerpb.Envelope{Body: &peerpb.Envelope_Want{Want: w}})
		}
	}
}

func (c *consensus) receiveHave(from uint64, have *peerpb.Have) {
	if i := slices.IndexFunc(c.spreads, func(s *spread) bool { return s.Id == have.Id }); i >= 0 {
		s := c.spreads[i]
		s.have[from], s.failed[from] = have.Failure == "", have.Failure != ""
		c.settleSpread(s, have.Failure)
	}
}

func (c *consensus) settleSpread(s *spread, failure string) {
	voters := c.voters()
	have, hopeless := 0, 0
	for _, id := range voters {
		if s.have[id] {
			have++
		} else if s.failed[id] || !c.hears(id) {
			hopeless++
		}
	}
	var err error
	switch {
	case 2*have > len(voters):
	case failure != "" && 2*hopeless >= len(voters):
		err = messages.ErrUnavailable.Errorf("a majority cannot get a new file: %w", errors.New(failure))
	default:
		return
	}
	c.spreads = slices.DeleteFunc(c.spreads, func(other *spread) bool { return other == s })
	s.done(err)
}

func (c *consensus) failSpreads(cause error) {
	for len(c.spreads) > 0 { // one at a time, so that a panic leaves the rest to be answered
		s := c.spreads[0]
		c.spreads = slices.Delete(c.spreads, 0, 1)
		s.done(cause)
	}
}
