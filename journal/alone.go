package journal

import (
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// This file has a node's store while the node does not run.

// Unapplied is the end of a node's log, whose records are not stored. Any entry there may have been acknowledged.
type Unapplied struct {
	Entries []op.Entry
	Through uint64 // the index up to which the log is in those, or was applied
	Joining bool   // the node has yet to get its cluster's state
}

// LogReader makes sense of a node's records. With an error, it returns all that comes before the trouble.
type LogReader func(NodeRecords) (Unapplied, error)

var errNoCopy = messages.ErrUnavailable.Errorf("this directory is a node that is joining its cluster, and has no copy "+
	"of the store yet: start it with its cluster. If that is lost and there is a %s, put that in place of %s, and "+
	"run `leat salvage DEST`", disk.DamagedFile, disk.RecordsFile)

// standAlone has the journal of a node take no entry and remove no file. One that it does not list may be an entry's.
func (j *Journal) standAlone(node NodeRecords) error {
	present, err := j.files.Disk().List()
	if err != nil {
		return messages.ErrUnavailable.Errorf("cannot list the store's files: %w", err)
	}
	j.files.Guard(func() []string { return present })
	j.failure.Store(ErrNodeAlone)
	j.node = node
	return nil
}

// IsAlone reports whether the journal is a node's, and was opened without its cluster.
func (j *Journal) IsAlone() bool { return j.failure.Load() == ErrNodeAlone }

// FinishLog has a journal that [Journal.IsAlone] apply the rest of its log, in memory.
func (j *Journal) FinishLog(read LogReader) error {
	rest, err := read(j.node)
	j.node = NodeRecords{}
	switch {
	case err != nil:
		return err
	case rest.Joining && j.State().IsBlank():
		return errNoCopy
	}
	return j.Follow(rest.Entries, func(*State) error { return nil }, func(Applied) {})
}

// FormatNode is [Format] for a store that has a node's record from the start.
func FormatNode(first op.Entry, node []byte) func(disk.Tx) error {
	return format(first, Record{disk.State, stateKey(nodeRecord, 0), node})
}
