package cluster

import (
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// ReadLog is a [journal.LogReader], for the records of a node that does not run. It needs none of Raft's code.
func ReadLog(stored journal.NodeRecords) (journal.Unapplied, error) {
	r, err := decodeRecord(stored.Node)
	if err != nil {
		return journal.Unapplied{}, err
	}
	rest := journal.Unapplied{Through: r.Applied, Joining: r.Joining}
	for _, data := range stored.Entries {
		var e raftpb.Entry
		if proto.Unmarshal(data, &e) != nil || e.GetIndex() > rest.Through+1 {
			return rest, messages.ErrCorrupt.Errorf("entry %d of the cluster's log is malformed", rest.Through+1)
		}
		if e.GetIndex() <= rest.Through {
			continue
		}
		_, ops, err := splitEntry(&e)
		if err != nil {
			return rest, err
		}
		if len(ops) > 0 {
			entry, err := op.Decode(ops)
			if err != nil {
				return rest, err
			}
			rest.Entries = append(rest.Entries, entry)
		}
		rest.Through++
	}
	return rest, nil
}
