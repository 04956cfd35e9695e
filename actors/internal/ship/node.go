package ship

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Node is the shipper of a cluster's node, and the recorder of its journal. It outlasts the node's stores.
//
// Only a leader has a writer, but every node keeps the backlog, and drops what the leader says is shipped. So the next
// leader goes on with no gap.
//
// Its own methods are for the goroutine that applies entries, unless they say otherwise. None waits for the bucket.
type Node struct {
	*Shipper
	// clusters returns the cluster's id, which is 0 until it is known, and those that it was recovered from.
	clusters func() (id uint64, former []uint64)
	spool    *archive.Spool // nil if it can have no archive

	place     archive.Place // as a leader last had it
	unshipped []addition    // in order
	// offeredBut is how many of those there were when the cache was last told what it may evict.
	offeredBut int
	fenced     bool // the leader ships nothing, so no entry is spooled
	heard      atomic.Pointer[news]
	// uncleared is set if the spool may have entries up to that one which must not stay.
	uncleared  atomic.Pointer[uint64]
	clearedFor timeline.Moment // the last erasure for which that was set

	// owner is set if the directory is no copy, and its cluster may write to the archive.
	owner              atomic.Bool
	checkedFor, keptBy uint64 // the cluster for which the directory was last asked that, and last told
}

// addition is the files of an entry that is not shipped.
type addition struct {
	entries uint64 // after it
	listing uint64 // from which they are kept
	files   []archive.File
	// unknown is set if it stands for all entries up to that one, whose files may be any.
	unknown bool
}

// NewNode returns one that does not lead. Nothing may have been applied since the journal was opened.
func NewNode(env *run.Env, config Config, epoch uint64, clusters func() (uint64, []uint64)) *Node {
	n := &Node{Shipper: newShipper(env, config, epoch), clusters: clusters}
	n.node = n
	if n.Open == nil {
		return n
	}
	state := env.Journal.State()
	n.spool = archive.OpenSpool(n.Local, state.Entries(), env.Tuning.LinkBytes)
	n.place = archive.ReadPlace(n.Local, state.Archive().Writer)
	n.unshipped = []addition{{entries: state.Entries(), unknown: true}}
	if state.Archive().URL == "" || n.place.Fenced || hasErasedSince(state, n.place.Head) {
		n.dropBacklog(state)
	}
	n.keepFiles()
	n.configure(state.Archive())
	return n
}

// Storing implements [journal.Recorder].
func (n *Node) Storing(before *journal.State, entry op.Entry, step *journal.Step) {
	if n.spool == nil || before.Archive().URL == "" {
		return
	}
	if files := step.AddedFiles(before); len(files) > 0 {
		n.unshipped = append(n.unshipped, addition{step.Next.Entries(), before.Listing(), files, false})
		n.keepFiles()
	}
	if !n.fenced {
		n.addTo(n.spool, before, entry, step)
	}
}

// Stored implements [journal.Recorder].
func (n *Node) Stored(next *journal.State) {
	if n.spool == nil {
		return
	}
	before := n.env.Journal.State()
	if next.Archive().Writer != before.Archive().Writer {
		if next.Archive().URL != "" { // the cluster has just claimed it
			n.owner.Store(true)
		}
		n.noteOwner()
		n.beginAfresh(next)
	} else if next.Erased() > before.Erased() && next.Archive().URL != "" {
		n.dropBacklog(next)
	}
	n.Shipper.Stored(next)
}

// Installed takes in that the journal has a peer's state, which does not follow from its last.
func (n *Node) Installed() {
	if n.spool != nil {
		state := n.env.Journal.State()
		n.checkedFor = 0
		n.beginAfresh(state)
		n.configure(state.Archive())
		n.placeAfresh(n.fenced)
	}
}

func (n *Node) beginAfresh(state *journal.State) {
	if writer := state.Archive().Writer; writer != n.place.Writer {
		n.place, n.fenced = archive.Place{Writer: writer}, false
		n.heard.Store(nil)
	}
	n.dropBacklog(state)
}

// DropBacklog gives up all of it. If this node leads before the archive has got further, it ships a whole state.
func (n *Node) DropBacklog() {
	if n.spool != nil {
		n.dropBacklog(n.env.Journal.State())
	}
}

func (n *Node) dropBacklog(state *journal.State) {
	n.unshipped = []addition{{entries: state.Entries(), listing: noListing, unknown: true}}
	n.keepFiles()
	// Even an empty spool is synced for an erasure, or a power cut could bring back files that were trimmed.
	hasErased := state.Archive().URL != "" && state.Erased() > n.clearedFor
	if n.spool.Bytes() > 0 || hasErased {
		n.clearedFor = state.Erased()
		n.uncleared.Store(new(state.Entries()))
		_ = n.ClearErased() // it is tried again with each news
	}
}

// ClearErased returns nil if the backlog has no row that an erasure has taken out of the files that the store lists.
// Any goroutine may call it.
func (n *Node) ClearErased() error {
	through := n.uncleared.Load()
	if through == nil {
		return nil
	}
	if err := cmp.Or(n.spool.Trim(*through), n.spool.Sync()); err != nil {
		return messages.ErrUnavailable.Errorf("cannot clear the archive's backlog: %w", err)
	}
	n.uncleared.CompareAndSwap(through, nil)
	return nil
}

func (n *Node) keptFrom() uint64 {
	for _, a := range n.unshipped {
		if a.listing != noListing {
			return a.listing
		}
	}
	return noListing
}

// keepFiles keeps those of the backlog, unless a writer does.
func (n *Node) keepFiles() {
	if n.current.Load() == nil {
		n.env.Journal.State().Files().KeepFrom(n.keptFrom())
	}
}

// noteOwner finds out whether the directory is an owner, and has it remember if so. Either is tried again if it fails.
//
// A node inherits that from the lone store that it was, or from its lost cluster. Any other has it from a peer.
func (n *Node) noteOwner() {
	cluster, former := n.clusters()
	if cluster == 0 {
		return
	}
	if !n.owner.Load() && n.checkedFor != cluster {
		n.checkedFor = cluster
		for _, id := range slices.Concat([]uint64{cluster, n.place.Writer}, former) {
			owns, err := archive.Owns(n.Local, id)
			if err != nil {
				n.checkedFor = 0
			} else if owns {
				n.owner.Store(true)
			}
			if owns && id == cluster {
				n.keptBy = cluster
			}
		}
	}
	if n.owner.Load() && n.keptBy != cluster && archive.Own(n.Local, cluster) == nil {
		n.keptBy = cluster
	}
}

// Lead starts to ship, for a leader's store that has written nothing yet.
func (n *Node) Lead(lead Lead) {
	n.lead.Store(&lead)
	if n.spool != nil {
		n.noteOwner()
		n.startWriting()
	}
}

func (n *Node) startWriting() {
	n.fenced = false // the writer finds that out for itself
	n.placeAfresh(false)
	n.follow(n.env.Journal.State(), false)
}

// Yield undoes Lead. If the node is closing, what is left may still be shipped, until the next leader claims.
func (n *Node) Yield(closing bool) {
	n.lead.Store(nil)
	if n.current.Load() != nil && !closing {
		n.News()
		n.stopWriting()
		n.placeAfresh(n.fenced)
	}
}

func (n *Node) stopWriting() {
	w := n.current.Swap(nil)
	w.stop()
	n.keepFiles()
	for _, trouble := range []run.Trouble{w.log.trouble, w.upkeep.trouble, fencedTrouble} {
		n.env.Resolve(trouble)
	}
}

// placeAfresh has nothing evicted until the cache is next told what may be. A node that is fenced off copies all back.
func (n *Node) placeAfresh(fenced bool) {
	n.placer.mu.Lock()
	defer n.placer.mu.Unlock()
	n.placer.fenced = fenced
	n.disownLocked()
	n.beginAfreshLocked()
}

// ResumeFetching undoes [Shipper.StopFetching], for the next store.
func (n *Node) ResumeFetching() { n.cache.Resume() }
