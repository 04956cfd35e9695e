package cluster

import (
	"encoding/binary"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file takes an entry of the store from the leader's committer, through Raft, to every node's journal.

// proposal is an entry of the leader's, from its committer until it is applied.
type proposal struct {
	entry op.Entry
	edits []journal.Edited
	done  func(journal.Applied, error)
	data  []byte
	sent  bool // to Raft
}

// Propose implements [actors.SharedLog].
func (t *tenure) Propose(entry op.Entry, edits []journal.Edited, traces []string, done func(journal.Applied, error)) {
	header := &peerpb.Header{Files: t.node.filesFor(entry.Ops...), Traces: traces}
	data, err := encodeEntry(header, entry)
	p := &proposal{entry: entry, edits: edits, done: done, data: data}
	t.node.tell(func(c *consensus) {
		switch {
		case !t.leads:
			done(journal.Applied{}, errElection)
		case err != nil || c.tenure != t || t.over:
			c.stopTenure(t, err)
			done(journal.Applied{}, errElection)
		default:
			t.proposal = p
			c.spread(header.Files, func(err error) { c.propose(t, err) })
		}
	})
}

// propose gives Raft the tenure's proposal, once its files have been spread.
func (c *consensus) propose(t *tenure, err error) {
	if t.over {
		return
	}
	if err == nil {
		err = c.raft.Propose(t.proposal.data)
	}
	if t.proposal.sent = err == nil; err != nil {
		c.stopTenure(t, err)
	}
}

// abandon answers a proposal whose tenure is over. The next leader may yet commit it.
func (p *proposal) abandon() {
	if p.sent {
		p.done(journal.Applied{}, messages.ErrOutcomeUnknown.Errorf("the node lost the lead during the commit"))
	} else {
		p.done(journal.Applied{}, errElection)
	}
}

func encodeEntry(header *peerpb.Header, entry op.Entry) ([]byte, error) {
	ops, err := op.Encode(entry)
	if err != nil {
		return nil, err
	}
	size := proto.Size(header)
	data := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen32+size+len(ops)), uint64(size))
	data, err = proto.MarshalOptions{}.MarshalAppend(data, header)
	return append(data, ops...), err
}

// splitEntry returns the parts of a Raft entry's data. One that has no entry of the store has no ops.
func splitEntry(e *raftpb.Entry) (header *peerpb.Header, ops []byte, _ error) {
	if e.GetType() != raftpb.EntryNormal || len(e.GetData()) == 0 {
		return nil, nil, nil
	}
	header = new(peerpb.Header)
	data, n := protowire.ConsumeBytes(e.GetData())
	if n < 0 || proto.Unmarshal(data, header) != nil {
		return nil, nil, messages.ErrCorrupt.Errorf("entry %d of the cluster's log is malformed", e.GetIndex())
	}
	return header, e.GetData()[n:], nil
}

func filesOf(e *raftpb.Entry) []*peerpb.File {
	header, _, _ := splitEntry(e) // applying it reports the error
	return header.GetFiles()
}

func filesOfOps(ops ...op.Op) (files []*peerpb.File) {
	for _, o := range ops {
		for _, segment := range op.Segments(o) {
			files = append(files, encodeFiles(archive.FilesOf(segment.File))...)
		}
	}
	return files
}

func encodeFiles(files []archive.File) []*peerpb.File {
	encoded := make([]*peerpb.File, len(files))
	for i, f := range files {
		encoded[i] = &peerpb.File{Name: f.Name, Size: f.Size, Sum: f.Sum}
	}
	return encoded
}

func namesOf(files []*peerpb.File) (names []string) {
	for _, f := range files {
		names = append(names, f.Name)
	}
	return names
}

// apply takes entries that are committed, and stored here.
func (c *consensus) apply(m *raftpb.Message) {
	c.copying = false
	for _, e := range m.GetEntries() {
		var err error
		if e.GetType() == raftpb.EntryConfChange {
			err = c.applyChange(e)
		} else {
			err = c.applyOps(e)
		}
		if err != nil {
			c.fail(err)
			return
		}
		c.record.Applied, c.appliedTerm, c.dirty = e.GetIndex(), e.GetTerm(), true
		if c.halted != nil {
			return
		}
	}
	c.respond(m.GetResponses())
}

func (c *consensus) applyOps(e *raftpb.Entry) error {
	header, ops, err := splitEntry(e)
	if header.GetCheck() {
		c.applyCheck(e.GetIndex())
	}
	if err != nil || len(ops) == 0 {
		return err
	}
	c.forgetMet(header.Files)
	// A leader's tenure begins with all of the log applied, so any entry of the store is then its proposal.
	if t := c.tenure; t != nil && t.proposal != nil {
		p := t.proposal
		applied, err := c.applyTraced(p.entry, p.edits, header.Traces)
		if err == nil {
			t.proposal = nil
			c.noteApplied(applied)
			p.done(applied, nil)
		}
		return err
	}
	entry, err := op.Decode(ops)
	if err != nil {
		return err
	}
	applied, err := c.applyTraced(entry, nil, header.Traces)
	if err != nil {
		return err
	}
	c.noteApplied(applied)
	if t := c.serving.Load(); t != nil {
		t.store.Followed(applied)
	}
	return nil
}
