package cluster

import (
	"maps"
	"math"
	"slices"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/messages"
)

// repairs has the node fetch again each file that a read, the checker or a peer has found damaged or missing. The
// fetcher first checks the file that is here, so a false report costs only that.
type repairs struct {
	byName map[string]*repair
	// listed has the files of the listing with a number, while there is a use for it.
	listed  map[string]*peerpb.File
	listing uint64

	checkAt int // when the checker next reads some files

	// The node gave up the lead for want of this file, and leaves it to the others until then.
	lacked     string
	asideUntil int
}

// repair is one file's. It rests after each attempt, since fetching may not mend what a read has met.
type repair struct {
	due, fetching bool
	restUntil     int
}

// noteDamage has a file fetched again, if the node needs it and it is not whole. Any goroutine may call it.
func (n *Node) noteDamage(name string) {
	n.tell(func(c *consensus) {
		if r := c.repairs.byName[name]; r != nil {
			r.due = true
		} else if c.neededFile(name) != nil {
			c.repairs.byName[name] = &repair{due: true}
		}
	})
}

// neededFile returns the file that the state or the log lists under a name, or nil.
func (c *consensus) neededFile(name string) *peerpb.File {
	all := &c.repairs
	if all.listed == nil || all.listing != c.seen.Listing() {
		all.listed, all.listing = map[string]*peerpb.File{}, c.seen.Listing()
		for _, file := range encodeFiles(c.seen.ArchiveFiles()) {
			all.listed[file.Name] = file
		}
	}
	if file := all.listed[name]; file != nil {
		return file
	}
	_, last := c.lastEntry()
	for _, index := range slices.Sorted(maps.Keys(c.logFiles)) {
		if at := slices.Index(c.logFiles[index], name); at >= 0 && index <= last {
			files := filesOf(c.entriesAfter(index-1, index)[0])
			if at < len(files) && files[at].Name == name { // else another entry is about to take its place
				return files[at]
			}
		}
	}
	return nil
}

func (c *consensus) tickRepairs() {
	all := &c.repairs
	if c.now >= all.checkAt && c.proven {
		all.checkAt = math.MaxInt
		c.checker.Send(checkFiles{})
	}
	var mended []string
	for _, name := range slices.Sorted(maps.Keys(all.byName)) {
		r := all.byName[name]
		if c.now < r.restUntil {
			continue
		}
		if file := c.neededFile(name); file == nil || !r.due {
			delete(all.byName, name)
		} else if c.mend(file, r) {
			mended = append(mended, name)
		}
	}
	if len(all.byName) == 0 {
		all.listed = nil
	}
	if store := c.Store(); store != nil && len(mended) > 0 {
		store.Mended(mended)
	}
}

// mend moves a repair on, and reports whether that has made the file whole.
func (c *consensus) mend(file *peerpb.File, r *repair) bool {
	const elections = 10
	if n := c.needs[file.Name]; !r.fetching && n != nil && n.here { // so that it is fetched again
		n.here, n.failure, n.failedAt = false, messages.ErrCorrupt, math.MinInt
	}
	here, failure := c.obtain([]*peerpb.File{file}, c.leader)
	r.fetching = !here && failure == nil
	if r.fetching {
		return false
	}
	r.due, r.restUntil = !here, c.now+elections*c.tuning.Election
	if !here && c.leads() && c.awaitsCommit(file.Name) {
		c.tell(func(c *consensus) { c.standAside(file.Name) })
	}
	if here {
		c.env.Reach("damaged file mended")
		c.config.Logger.Info("leat: a file that was in doubt is whole", "file", file.Name)
	} else if store := c.Store(); store != nil {
		store.NoteDamage(file.Name, messages.ErrCorrupt.Errorf(
			"the file %s is damaged or missing, and no other node has given a copy (%v)", file.Name, failure))
	}
	return here
}

// awaitsCommit reports whether an entry that is not known to be committed names a file.
func (c *consensus) awaitsCommit(name string) bool {
	for index, names := range c.logFiles {
		if index > c.commit && slices.Contains(names, name) {
			return true
		}
	}
	return false
}

// standAside has a leader give up the lead, since no follower can take its entry without a file of which no node gives
// a whole copy. A leader that lacks the entry replaces it. Unproven nodes take twice the grace to elect such a one.
func (c *consensus) standAside(name string) {
	const elections = 10
	if !c.leads() || !c.awaitsCommit(name) || len(c.voters()) < 3 { // with fewer, nobody is elected without its vote
		return
	}
	c.config.Logger.Warn("leat: the node gives up the lead, since a file of an uncommitted entry is lost", "file", name)
	c.repairs.lacked, c.repairs.asideUntil = name, c.now+2*c.tuning.Grace+elections*c.tuning.Election
	c.enterTerm(c.term + 1)
}

// standsAside reports whether the node must not stand for election yet.
func (c *consensus) standsAside() bool {
	all := &c.repairs
	r := all.byName[all.lacked]
	return c.now < all.asideUntil && r != nil && r.due && c.awaitsCommit(all.lacked)
}

// checkedFiles is told by the checker whether it has more to read before it has been through them all.
func (c *consensus) checkedFiles(more bool) {
	c.repairs.checkAt = c.now + c.tuning.Recheck
	if more {
		c.repairs.checkAt = c.now + c.tuning.Election
	}
}
