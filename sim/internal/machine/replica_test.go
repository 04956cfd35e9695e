package machine

import (
	"strings"
	"testing"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// replicated returns an idle machine whose replica has followed its boot.
func replicated(t *testing.T) *Machine {
	t.Helper()
	m := New(1, new(Trace))
	m.Replicate = true
	m.Boot(messages.Limits{})
	for m.Step() {
		continue
	}
	m.CheckReplica()
	if err := m.Failure(); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAReplicaThatDiffersFailsTheRun(t *testing.T) {
	epoch := func(id uint64) op.Entry { return op.Entry{Ops: []op.Op{&op.BeginEpoch{ID: id}}} }
	ticket := edit{bucket: disk.State, key: "t1", value: []byte("x")}
	// Each case has the store append an entry, while the replica is told what tell returns.
	for want, tell := range map[string]func(*replica) *encodedEntry{
		"the replica is at entry":        func(*replica) *encodedEntry { return nil },
		"the copy's record ":             func(r *replica) *encodedEntry { return r.encode(epoch(8)) },
		"the replica cannot apply entry": func(*replica) *encodedEntry { return &encodedEntry{entry: []byte{0xff}} },
		"the copy lacks the store's record t/31": func(r *replica) *encodedEntry {
			r.leader.storage.records.apply(ticket)
			return r.encode(epoch(7))
		},
		"the copy has the record t/31": func(r *replica) *encodedEntry {
			r.machine.storage.records.apply(ticket)
			return r.encode(epoch(7))
		},
	} {
		m := replicated(t)
		m.replica.inDoubt = tell(m.replica)
		if _, err := m.Journal.Append(epoch(7), nil); err != nil {
			t.Fatal(err)
		}
		m.replica.catchUp(m.Journal.State())
		m.CheckReplica()
		if err := m.Failure(); err == nil || !strings.HasPrefix(err.Error(), "Replayable: "+want) {
			t.Errorf("got the failure %v, want %q", err, want)
		}
	}
}

func TestAReplicaIsComparedAtEachBoot(t *testing.T) {
	m := replicated(t)
	unreplicated := op.Entry{Ops: []op.Op{&op.BeginEpoch{ID: 7}}}
	if _, err := m.Journal.Append(unreplicated, nil); err != nil {
		t.Fatal(err)
	}
	m.Crash()
	m.Boot(messages.Limits{})
	if err := m.Failure(); err == nil || !strings.HasPrefix(err.Error(), "Replayable: ") {
		t.Errorf("got the failure %v, want one of the replica", err)
	}
}
