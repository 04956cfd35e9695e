package cluster

import (
	"errors"
	"maps"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// log is Raft's log, and the one write at a time that stores it. Most writes only add entries, since writers wait for
// each page. The state and the node's record go with one of them every tick or two.
type log struct {
	entries  *raft.MemoryStorage // those that are stored
	logBytes int64
	logFiles map[uint64][]string // by index, the files that are kept for an entry
	// The disk has no entry outside these.
	firstOnDisk, lastOnDisk uint64
	// needless is the entry up to which no member needs the log, as the leader last said.
	needless uint64

	appends []*raftpb.Message // from Raft, for the next write
	writing *write
	stored  bool // the disk has the node's record
	urgent  bool // the record must be stored before anything more is said
	dirty   bool // the state or the record has changed, which can wait
	// written is when the last write began, and recorded the last that had the record.
	written, recorded int
	unrecorded        int64 // the weight of the entries that have been stored since
	// rosterApplied is an entry at or after the last change of members, and appliedStored the last that is stored
	// as applied.
	rosterApplied, appliedStored uint64
}

// write is a transaction on its way to the disk.
type write struct {
	*journal.Write
	record  []byte // nil if it only adds entries
	appends []*raftpb.Message
	into    *raft.MemoryStorage
	install *journal.State // of a snapshot
	applied uint64
	refused bool // by a full disk, so it is to be tried again
}

// maxAppends is how many of Raft's messages may wait for a write before the leader's are dropped. While a follower's
// disk is full or stuck, each heartbeat brings one more.
const maxAppends = 1024

// entryOverhead is about what an entry costs beside its data.
const entryOverhead = 256

func weightOf(e *raftpb.Entry) int64 { return int64(len(e.GetData())) + entryOverhead }

// storage is the log as Raft reads it.
type storage struct {
	*raft.MemoryStorage
	c *consensus
}

func (s storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	r := s.c.record
	return &raftpb.HardState{Term: new(r.Term), Vote: new(r.Vote), Commit: new(r.Commit)}, s.c.confState(), nil
}

func (s storage) Snapshot() (*raftpb.Snapshot, error) { return s.c.offerSnapshot() }

func (c *consensus) loadLog(stored [][]byte) error {
	c.newLog()
	c.appliedStored = c.record.Applied
	c.firstOnDisk, c.lastOnDisk = c.record.Compacted+1, c.record.Compacted+uint64(len(stored))
	entries := make([]*raftpb.Entry, len(stored))
	for i, data := range stored {
		entries[i] = new(raftpb.Entry)
		if proto.Unmarshal(data, entries[i]) != nil || entries[i].GetIndex() != c.firstOnDisk+uint64(i) {
			return messages.ErrCorrupt.Errorf("entry %d of the cluster's log is malformed", c.firstOnDisk+uint64(i))
		}
	}
	c.keepFilesOf(entries)
	c.addEntries(entries)
	return nil
}

// newLog is clearLog for a node whose Raft is to start afresh.
func (c *consensus) newLog() {
	c.entries = raft.NewMemoryStorage()
	c.clearLog()
}

// clearLog leaves the log with no entries. It then starts where the record says.
func (c *consensus) clearLog() {
	c.logBytes, c.appends, c.needless = 0, nil, 0
	c.rosterApplied, c.appliedStored = c.record.Applied, 0
	for _, index := range slices.Sorted(maps.Keys(c.logFiles)) {
		c.releaseFilesOf(index)
	}
	start := &raftpb.SnapshotMetadata{Index: new(c.record.Compacted), Term: new(c.record.CompactedTerm)}
	_ = c.entries.ApplySnapshot(&raftpb.Snapshot{Metadata: start}) // it is later than the last
}

func (c *consensus) lastEntry() (term, index uint64) {
	index, _ = c.entries.LastIndex() // neither can fail
	term, _ = c.entries.Term(index)
	return term, index
}

// entriesAfter returns those that are stored, up to an index.
func (c *consensus) entriesAfter(after, through uint64) []*raftpb.Entry {
	if after >= through {
		return nil
	}
	entries, _ := c.entries.Entries(after+1, through+1, math.MaxUint64) // callers stay within the log
	return entries
}

func (c *consensus) addEntries(entries []*raftpb.Entry) {
	if len(entries) == 0 {
		return
	}
	_, last := c.lastEntry()
	for _, replaced := range c.entriesAfter(entries[0].GetIndex()-1, last) {
		c.logBytes -= weightOf(replaced)
	}
	for _, e := range entries {
		c.logBytes += weightOf(e)
	}
	_ = c.entries.Append(entries) // it never fails
}

// keepFilesOf keeps the files of entries that take the place of all from the first on.
func (c *consensus) keepFilesOf(entries []*raftpb.Entry) {
	if len(entries) == 0 {
		return
	}
	var replaced []string
	isReplaced := func(index uint64, _ []string) bool { return index >= entries[0].GetIndex() }
	for _, index := range keysWhere(c.logFiles, isReplaced) {
		replaced = append(replaced, c.logFiles[index]...)
		delete(c.logFiles, index)
	}
	for _, e := range entries {
		if names := namesOf(filesOf(e)); len(names) > 0 {
			c.logFiles[e.GetIndex()] = names
			c.replica.Files().Keep(names)
		}
	}
	// If the node crashed now, its stored log would have entries whose files are gone.
	c.releaseOnceStored(replaced)
}

func (c *consensus) releaseFilesOf(index uint64) {
	c.releaseOnceStored(c.logFiles[index])
	delete(c.logFiles, index)
}

// append takes what Raft wants stored.
func (c *consensus) append(m *raftpb.Message) {
	r := c.record
	if snapshot := m.GetSnapshot(); snapshot != nil {
		c.acceptSnapshot(snapshot)
	}
	if m.GetTerm() != 0 {
		c.urgent = c.urgent || m.GetTerm() != r.Term || m.GetVote() != r.Vote
		r.Term, r.Vote, r.Commit = m.GetTerm(), m.GetVote(), m.GetCommit()
	}
	for _, e := range m.GetEntries() {
		c.unrecorded += weightOf(e)
		// A restarted node must know that the change before this one was committed, or its members are two behind.
		c.urgent = c.urgent || e.GetType() == raftpb.EntryConfChange
	}
	c.urgent = c.urgent || c.unrecorded > 2*int64(c.tuning.MessageBytes)
	c.keepFilesOf(m.GetEntries())
	c.appends = append(c.appends, m)
}

// store begins a write if one is due. A commit index alone is never worth a sync.
func (c *consensus) store() {
	if c.writing != nil || c.replica.Stopped() != nil {
		return
	}
	appends := c.appends
	c.appends = nil
	w := &write{appends: appends, into: c.entries}
	switch {
	case c.urgent:
		c.addRecordTo(w)
	case slices.ContainsFunc(appends, func(m *raftpb.Message) bool { return len(m.GetEntries()) > 0 }):
		w.Write = new(journal.Write)
	default:
		for _, m := range appends {
			c.respond(m.GetResponses())
		}
		return
	}
	c.addEntriesTo(w)
	c.writing, c.written = w, c.now
	c.storer.Send(w)
}

// addRecordTo gives a write the state and the node's record, and has it drop the entries that those make needless.
func (c *consensus) addRecordTo(w *write) {
	w.Write, w.applied = c.replica.Begin(), c.record.Applied
	if w.install, c.toInstall = c.toInstall, nil; w.install != nil {
		w.Replace(w.install)
		c.lastOnDisk = 0
	}
	w.DropEntries(c.firstOnDisk, min(c.record.Compacted, c.lastOnDisk))
	if c.record.Joining { // its log may have been a former member's
		w.DropEntries(c.firstOnDisk, c.lastOnDisk)
		c.lastOnDisk = 0
	}
	c.firstOnDisk = c.record.Compacted + 1
	c.record.Commit = max(c.record.Commit, c.record.Applied)
	w.record, _ = proto.Marshal(c.record) // it has no field that can fail
	c.urgent, c.dirty, c.recorded, c.unrecorded = false, false, c.now, 0
	c.beginReleases()
}

// addEntriesTo has a write add the new entries, in place of all from the first of them on.
func (c *consensus) addEntriesTo(w *write) {
	_, last := c.lastEntry()
	for _, m := range w.appends {
		for _, e := range m.GetEntries() {
			const checksumRoom = 8
			data, _ := proto.MarshalOptions{}.MarshalAppend(make([]byte, 0, proto.Size(e)+checksumRoom), e) // as above
			last = e.GetIndex()
			w.PutEntry(last, data)
			c.lastOnDisk = max(c.lastOnDisk, last)
		}
	}
	w.DropEntries(last+1, c.lastOnDisk)
	c.lastOnDisk = last
}

// wrote is told by the storer how a write went.
func (c *consensus) wrote(w *write, err error) {
	if errors.Is(err, disk.ErrFull) && c.halted == nil {
		c.env.Reach("node's write refused by a full disk")
		w.refused = true
		return
	}
	c.writing = nil
	if err != nil {
		c.replica.Stop(err)
		c.fail(err)
		return
	}
	if w.record != nil {
		c.wroteRecord(w)
	}
	if w.into != c.entries { // the node has joined again meanwhile
		return
	}
	for _, m := range w.appends {
		c.addEntries(m.GetEntries())
		c.respond(m.GetResponses())
	}
}

func (c *consensus) wroteRecord(w *write) {
	c.stored = true
	if w.install != nil {
		c.install(w.install)
	}
	c.endReleases() // only now are a snapshot's files listed
	c.keepHint()
	if w.into == c.entries {
		c.storedUpTo(w.applied)
	}
}

func (c *consensus) retryWrite() {
	if w := c.writing; w != nil && w.refused {
		w.refused = false
		c.storer.Send(w)
	}
}

func (c *consensus) storedUpTo(applied uint64) {
	waited := c.rosterUnstored()
	c.appliedStored = applied
	if waited && !c.rosterUnstored() && c.running() {
		c.gossip()
		c.answerRemovals()
	}
}

func (c *consensus) rosterUnstored() bool { return c.rosterApplied > c.appliedStored }

func (c *consensus) diskIsStuck() bool {
	const elections = 10
	return c.writing != nil && c.leads() && c.now-c.written > elections*c.tuning.Election
}

// tickLog shortens the log, and has the state stored.
func (c *consensus) tickLog() {
	if c.now%c.tuning.Gossip == 0 {
		c.retryWrite()
	}
	ofAll, ofHeard := c.neededByNone()
	if c.leads() {
		c.needless = ofAll
	}
	c.compact(min(c.needless, c.record.Applied))
	// A member that is up gets more room: it needs all that was added while it fetched a snapshot, or it needs another.
	c.shorten(ofHeard, c.tuning.LogBytes)
	c.shorten(c.record.Applied, 4*c.tuning.LogBytes)
	c.urgent = c.urgent || c.dirty && c.now > c.recorded+1
}

// shorten compacts a log that weighs more than a limit until it is well within that, but not beyond some entry.
func (c *consensus) shorten(atMost uint64, limit int64) {
	if c.logBytes <= limit {
		return
	}
	through, left := c.record.Compacted, c.logBytes
	for _, e := range c.entriesAfter(through, atMost) {
		if left <= limit-limit/8 {
			break
		}
		through, left = e.GetIndex(), left-weightOf(e)
	}
	c.compact(through)
}

// compact takes the entries up to one that has been applied out of the log.
func (c *consensus) compact(through uint64) {
	r := c.record
	for _, e := range c.entriesAfter(r.Compacted, through) {
		c.logBytes -= weightOf(e)
		c.releaseFilesOf(e.GetIndex())
		r.Compacted, r.CompactedTerm, c.dirty = e.GetIndex(), e.GetTerm(), true
	}
	_ = c.entries.Compact(r.Compacted) // it only fails if there is nothing to do
}
