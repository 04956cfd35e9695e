package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/ship"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// archiving is the consensus's part in the archive. See [ship.Node] for the rest.
//
// With a cache, or after a restore, a node may lack files that its state lists. It still has those of each entry in its
// log, and it has them all before it takes the entry which says that no archive is needed any more.
type archiving struct {
	archiveNews []byte // for its standings
}

func (c *consensus) startShipper() {
	tuning := cmp.Or(c.config.ArchiveTuning, new(actors.DefaultTuning()))
	env := run.NewEnv(c.config.Runtime, c.replica, tuning, messages.Limits{}, nil)
	clusters := func() (uint64, []uint64) { return c.record.Cluster, c.record.Roster.GetFormerClusters() }
	c.shipper = ship.NewNode(env, c.config.Archive, c.config.Random(), clusters)
	if c.stored && int64(c.State().Erased()) > c.record.Wiped { // the backlog may keep files that the wipe waits for
		c.shipper.DropBacklog()
	}
	c.replica.Record(c.shipper)
	c.archiveNews = c.shipper.News()
}

func (c *consensus) leadOf(t *tenure) ship.Lead {
	return ship.Lead{
		Cluster: c.record.Cluster, Former: c.record.Roster.GetFormerClusters(), Confirm: t.confirm, Spread: t.spread,
	}
}

// filesFor returns the files that a node must have before it takes some operations, which follow the last entry.
func (n *Node) filesFor(ops ...op.Op) []*peerpb.File {
	files, state := filesOfOps(ops...), n.State()
	needsNoArchive := func(o op.Op) bool {
		set, ok := o.(*op.SetArchive)
		return ok && !set.Setting.Partial()
	}
	if state.Archive().Partial() && slices.ContainsFunc(ops, needsNoArchive) {
		files = append(files, encodeFiles(state.ArchiveFiles())...)
	}
	return files
}

// archiveElections is the time, in elections, between two attempts at what is not urgent.
const archiveElections = 5

func (c *consensus) tickArchive() {
	if c.now%c.tuning.Gossip == 0 {
		c.archiveNews = c.shipper.News()
	}
	if in := c.incoming; in != nil && in.askAt != 0 && in.askAt <= c.now {
		c.chooseFiles(in)
	}
	if c.now%(archiveElections*c.tuning.Election) == 0 && len(c.offered) == 0 && c.shipper.Files().HasSources() {
		c.compactEvicted()
	}
}

// compactEvicted takes the entries whose files were evicted out of the log. The archive keeps those only for its
// window, so a member that needs them is better off with a snapshot.
func (c *consensus) compactEvicted() {
	isEvicted := func(name string) bool {
		_, err := c.shipper.Files().Stat(name)
		return err != nil
	}
	for _, index := range slices.Backward(slices.Sorted(maps.Keys(c.logFiles))) {
		if index <= c.record.Applied && slices.ContainsFunc(c.logFiles[index], isEvicted) {
			c.env.Reach("entry with evicted files compacted")
			c.compact(index)
			return
		}
	}
}

// chooseFiles finds which of a snapshot's files the node must fetch. While an archive cannot be asked, that is all.
func (c *consensus) chooseFiles(in *incoming) {
	choose := func(c *consensus, files []archive.File) {
		in.files, in.chosen = encodeFiles(files), true
		c.fetchSnapshotFiles()
	}
	if !in.state.Archive().Partial() || c.config.Archive.Open == nil {
		choose(c, in.state.ArchiveFiles())
		return
	}
	in.askAt = 0
	in.stopAsking = c.shipper.Needed(in.state, func(files []archive.File, err error) {
		c.tell(func(c *consensus) {
			if c.incoming != in {
				return
			}
			if err != nil {
				c.config.Logger.Warn("leat: the node needs the archive to catch up, unless its peers have every file",
					"error", err)
				in.askAt = c.now + archiveElections*c.tuning.Election
			}
			choose(c, files)
		})
	})
}

func (in *incoming) cancel() {
	if in.stopAsking != nil {
		in.stopAsking()
	}
}

// archive returns the setting of a snapshot that is being fetched, if there is one.
func (in *incoming) archive() catalog.Archive {
	if in == nil || in.state == nil {
		return catalog.Archive{}
	}
	return in.state.Archive()
}

func decodeFile(f *peerpb.File) archive.File {
	return archive.File{Name: f.Name, Size: f.Size, Sum: f.Sum}
}

// downloaded tells the fetcher how the archive has served a transfer.
type downloaded struct {
	transfer *transfer
	err      error
}

// download turns to the archive for a file that the peers have failed to give, and reports false if there is none.
func (f *fetcher) download(t *transfer, failure error) (begun bool) {
	names := []string{t.Name}
	f.replica.Files().Keep(names) // it may still be written after the transfer is cancelled
	done := func(err error) {
		f.replica.Files().Release(names)
		if err != nil {
			err = messages.ErrUnavailable.Errorf("%v, and the archive gives no copy either: %v", failure, err)
		} else {
			f.env.Reach("file fetched from the archive")
		}
		f.fetcher.Send(downloaded{t, err})
	}
	settings := []catalog.Archive{f.State().Archive(), t.archive}
	t.stopDownload, begun = f.shipper.Download(decodeFile(t.File), settings, done)
	if !begun {
		f.replica.Files().Release(names)
	}
	return begun
}
