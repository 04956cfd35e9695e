package cluster

import (
	"errors"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
)

// checker is the actor that hashes states, and that slowly reads through the listed files. So damage is found while the
// other nodes still have good copies. It pins nothing: a report of a file that is no longer listed is ignored.
type checker struct {
	*Node
	unread []archive.File
	offset int64 // in the first of them
	sum    xxh3.Hasher
}

// To the actor.
type (
	checkFiles struct{}
	// hashState has the state after an entry.
	hashState struct {
		index uint64
		state *journal.State
	}
)

// chunksAtATime is how much of the files the checker reads in each election time-out.
const chunksAtATime = 4

func (k *checker) Receive(message any) {
	switch m := message.(type) {
	case hashState:
		digest := &peerpb.Digest{Index: m.index, Version: journal.DigestVersion, Sum: m.state.Digest()}
		k.tell(func(c *consensus) { c.hashed(digest) })
	case checkFiles:
		if len(k.unread) == 0 {
			k.listFiles()
		}
		for budget := chunksAtATime * k.config.Tuning.ChunkBytes; budget > 0 && len(k.unread) > 0; {
			budget -= k.readChunk()
		}
		more := len(k.unread) > 0
		k.tell(func(c *consensus) { c.checkedFiles(more) })
	case run.Quit:
		k.checker.Stop()
		k.cleaner.Send(run.Quit{})
	}
}

// listFiles reports at once those that are missing or have the wrong size.
func (k *checker) listFiles() {
	for _, file := range k.State().ArchiveFiles() {
		state, err := k.replica.Files().Disk().Stat(file.Name)
		if err == nil && state.Size == file.Size {
			k.unread = append(k.unread, file)
		} else {
			k.noteUnreadable(file.Name, err)
		}
	}
}

// readChunk returns how many bytes it has asked the disk for.
func (k *checker) readChunk() int64 {
	file := k.unread[0]
	chunk := make([]byte, min(k.config.Tuning.ChunkBytes, file.Size-k.offset))
	err := k.replica.Files().Disk().ReadAt(file.Name, chunk, k.offset)
	_, _ = k.sum.Write(chunk) // it never fails
	k.offset += int64(len(chunk))
	if err != nil || k.offset == file.Size {
		if err != nil || k.sum.Sum64() != file.Sum {
			k.noteUnreadable(file.Name, err)
		}
		k.unread, k.offset = k.unread[1:], 0
		k.sum.Reset()
	}
	return int64(len(chunk))
}

// noteUnreadable is noteDamage, unless the error says only that the file may have been left to the archive.
func (n *Node) noteUnreadable(name string, err error) {
	if !errors.Is(err, fs.ErrNotExist) || !n.State().Archive().Partial() {
		n.noteDamage(name)
	}
}
