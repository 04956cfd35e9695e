package ship

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/messages"
)

// This file has what a cluster's nodes tell each other of the archive, and what a follower does about it.

// news is what a node says. Only a leader with an archive has more than Owner.
type news struct {
	Owner  bool                   `json:"owner,omitempty"`
	Place  archive.Place          `json:"place,omitzero"`
	Status messages.ArchiveStatus `json:"status,omitzero"`
	// Shipped is the count of entries in a state that the archive has, or 0.
	Shipped uint64 `json:"shipped,omitempty"`
}

// News returns what the node has to tell its peers, if anything. Call it a few times a second.
func (n *Node) News() []byte {
	if n.spool == nil {
		return nil
	}
	n.noteOwner()
	_ = n.ClearErased() // an erasure reports it
	state := n.env.Journal.State()
	own := news{Owner: n.owner.Load()}
	if w := n.current.Load(); w != nil {
		own.Status = *w.status()
		w.mu.Lock()
		own.Place = w.place
		w.mu.Unlock()
		head := own.Place.Head
		if head.Base != (archive.Base{}) && state.Includes(head.Position) && head.Position.Entries <= state.Entries() {
			own.Shipped = head.Position.Entries
		}
		n.take(own, state)
	} else if n.spool.Bytes() > 0 && n.env.Journal.Space().Full() {
		n.env.Reach("backlog given up for a full disk")
		n.dropBacklog(state)
	}
	if own == (news{}) {
		return nil
	}
	data, _ := json.Marshal(own) // a time out of range only leaves the peers with no news
	return data
}

// Hear takes in a peer's news. leads says that it is from the current leader.
func (n *Node) Hear(data []byte, leads bool) {
	var heard news
	if n.spool == nil || len(data) == 0 || json.Unmarshal(data, &heard) != nil {
		return
	}
	state, w := n.env.Journal.State(), n.current.Load()
	if heard.Owner && !n.owner.Swap(true) && w != nil { // it had taken itself for a copy
		n.stopWriting()
		n.startWriting()
	}
	if !leads || w != nil || heard.Status.URL == "" || heard.Place.Writer != n.place.Writer {
		return
	}
	if heard.Place != n.place {
		_ = heard.Place.Write(n.Local) // without it, this node would ask the bucket
	}
	wasFenced := n.fenced
	n.take(heard, state)
	if n.fenced != wasFenced {
		n.placeAfresh(n.fenced)
	}
	_ = n.spool.Trim(heard.Shipped) // the next news has it tried again
	n.offerShipped(state)
}

// take takes in a leader's news, which may be the node's own.
func (n *Node) take(leaders news, state *journal.State) {
	n.heard.Store(&leaders)
	n.place, n.fenced = leaders.Place, leaders.Status.State == messages.ArchiveFenced
	if n.fenced {
		n.dropBacklog(state)
		return
	}
	n.unshipped = slices.DeleteFunc(n.unshipped, func(a addition) bool { return a.entries <= leaders.Shipped })
	n.keepFiles()
}

// offerShipped lets a follower's cache evict those of a state's files that have been shipped.
func (n *Node) offerShipped(state *journal.State) {
	p := &n.placer
	p.mu.Lock()
	defer p.mu.Unlock()
	isKnown := len(n.unshipped) == 0 || !n.unshipped[0].unknown
	if !p.evicts() || !isKnown || p.shipped == state.Listing() && n.offeredBut == len(n.unshipped) {
		return
	}
	chain, err := n.chainAt(p.setting.URL)
	if err != nil { // the files stay
		p.failure = err
		return
	}
	p.shipped, n.offeredBut = state.Listing(), len(n.unshipped)
	unshipped := map[string]bool{}
	for _, a := range n.unshipped {
		for _, file := range a.files {
			unshipped[file.Name] = true
		}
	}
	isUnshipped := func(file archive.File) bool { return unshipped[file.Name] }
	rows, others := state.EvictableFiles()
	cluster, _ := n.clusters()
	n.cache.Own(&cache.Owned{
		Chain: chain, Rows: slices.DeleteFunc(rows, isUnshipped), Others: slices.DeleteFunc(others, isUnshipped),
		Confirm: func(ctx context.Context) error {
			head, err := chain.Latest(ctx)
			if err == nil && !isOf(cluster, head.Writer) {
				return messages.ErrConflict.Errorf("%s is no longer the cluster's, since %s", chain.URL(), takenOver)
			}
			return err
		},
		// An upload of a follower's could land after an erasure's deletions, so it keeps the file instead.
		Mend: func(context.Context, archive.File) error { return errNotMended },
	})
	n.placeSoonLocked()
}

var errNotMended = messages.ErrCorrupt.Errorf("the archive has no whole copy")

// status returns the leader's, as it was last heard. Any goroutine may call it.
func (n *Node) status(state *journal.State) *messages.ArchiveStatus {
	var heard news
	if last := n.heard.Load(); last != nil {
		heard = *last
	}
	status, setting := heard.Status, state.Archive()
	status.URL, status.Window, status.Cache = setting.URL, setting.Window, setting.Cache
	status.BacklogBytes = 0
	if state.Entries() > heard.Shipped {
		status.LagEntries, status.BacklogBytes = state.Entries()-heard.Shipped, n.spool.Bytes()
	}
	if status.State == "" || status.State == messages.ArchiveShipped && status.LagEntries > 0 {
		status.State = messages.ArchiveShipping
	}
	return &status
}
