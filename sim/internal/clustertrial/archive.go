package clustertrial

import (
	"context"
	"slices"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// archiveOdds leaves out the faults that last for seconds, which is longer than a trial.
var archiveOdds = odds{
	{machine.LostReply, 0.01},
	{machine.CutAnswer, 0.005},
	{machine.LateChange, 0.01},
	{machine.Throttling, 0.003},
	{machine.FailedBacklogWrite, 0.003},
	{machine.CrashInBacklog, 0.001},
	{machine.PowerCut, 0.3},
}

// chooseArchive gives the nodes one bucket, and perhaps a tiny cache.
func (t *trial) chooseArchive() {
	t.Trace.Count("path: cluster with an archive")
	t.objects = new(machine.Objects)
	t.cache = pick[int64](t, 0, 0, 1)
	for _, n := range t.nodes {
		n.Archive = &machine.Archive{Objects: t.objects, Evicts: t.cache > 0}
	}
}

func (t *trial) setArchive() messages.Request {
	request := new(messages.SetArchive)
	request.URL, request.Window, request.Cache = machine.BucketURL, 24*time.Hour, t.cache
	return request
}

// syncArchive requires the archive to have all that was seen before, once it is answered.
func (t *trial) syncArchive() {
	c, floor := t.freeClient(), t.events.head
	if c == nil || t.objects == nil {
		return
	}
	t.ask(c, "sync of the archive", &messages.SyncArchive{}, func(messages.Reply) {
		t.Trace.Count("path: archive synced")
		state := t.restore()
		if state == nil {
			return
		}
		events, err := state.Find(t.events.Target)
		if err != nil || events.Head() < floor {
			t.violate(archived, "a sync has ended, and the archive lacks event %d: %v", floor, err)
		}
	})
}

// restore returns the archive's latest state, which must have all its files.
func (t *trial) restore() *journal.State {
	state, _, err := journal.Replay(context.Background(), archive.Chain{Bucket: t.objects}, nil, journal.Latest)
	if err != nil {
		t.violate(archived, "the archive cannot be restored: %v", err)
		return nil
	}
	for _, file := range state.ArchiveFiles() {
		if int64(len(t.objects.Contents(archive.FileKey(file.Name)))) != file.Size {
			t.violate(archived, "the archive lacks the file %s", file.Name)
		}
	}
	return state
}

// checkArchive requires it to come to have the nodes' own records.
func (t *trial) checkArchive() {
	for range 10 { // a seal may follow a sync
		t.syncArchive()
		t.await("the archive is synced", t.answered)
		leader, state := t.leader(), t.restore()
		if t.Failure() != nil {
			return
		}
		same := func(a, b journal.Record) bool { return slices.Equal(a.Key, b.Key) && slices.Equal(a.Value, b.Value) }
		if leader != nil && slices.EqualFunc(state.Records(), leader.Node.State().Records(), same) {
			return
		}
	}
	t.violate(archived, "the archive's state is not the leader's")
}
