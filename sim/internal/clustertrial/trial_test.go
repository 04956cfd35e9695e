package clustertrial

import (
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/sim/internal/machine"
)

func TestTrials(t *testing.T) {
	t.Parallel()
	reached := map[string]bool{}
	for seed := range uint64(14) {
		trace := new(machine.Trace)
		if _, err := Run(seed, trace); err != nil {
			t.Fatalf("%v\nTo see why: go run ./cmd/leat-sim --cluster --seed %d", err, seed)
		}
		for name := range trace.Counts {
			reached[name] = true
		}
	}
	// So that the commonest faults and paths cannot fall out of the trials unseen.
	for _, name := range []string{
		"path: cluster of 3", "path: cluster of 5", "fault: node cut off one way", "fault: process paused",
		"fault: power cut on all nodes", "fault: crash in a sync", "fault: disk wiped", "fault: lost envelope",
		"path: member replaced at its address", "path: append waits for its files", "path: condition refused",
		"path: fired timer read", "path: transaction overtaken",
	} {
		if !reached[name] {
			t.Errorf("no trial reached %q", name)
		}
	}
}

func TestASeedHasOneDigestTracedOrNot(t *testing.T) {
	t.Parallel()
	digests := map[uint64]bool{}
	for seed := range uint64(3) {
		first, again := new(machine.Trace), &machine.Trace{Verbose: true}
		_, _ = Run(seed, first) // TestTrials says if they fail
		_, _ = Run(seed, again)
		if first.Digest() != again.Digest() {
			t.Errorf("seed %d has the digests %x and %x", seed, first.Digest(), again.Digest())
		}
		digests[first.Digest()] = true
	}
	if len(digests) != 3 {
		t.Errorf("3 seeds have %d digests", len(digests))
	}
}

// forgeAnswers has a leader take each message of some kind that is cut off as one that was answered. That is the same
// as a leader which does not wait for the answer.
func forgeAnswers(kind, answer raftpb.MessageType) func(from, to *machine.Member, e *peerpb.Envelope) {
	return func(from, to *machine.Member, e *peerpb.Envelope) {
		m := e.GetRaft()
		if m.GetType() != kind {
			return
		}
		forged := &raftpb.Message{
			Type: answer.Enum(), From: m.To, To: m.From, Term: m.Term, Context: m.Context,
			Index: new(m.GetIndex() + uint64(len(m.GetEntries()))),
		}
		from.Node.Receive(&peerpb.Envelope{
			Cluster: e.Cluster, From: e.To, To: e.From, Address: to.Address, Body: &peerpb.Envelope_Raft{Raft: forged},
		})
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	// Each has only the fault that shows it, so that a few seeds are enough.
	cutOffLeaders := func(t *trial) {
		t.faultPause, t.faults = 10*election, []func(){func() {
			if t.nodes[0].leads() {
				t.cutOff(t.nodes[0], true, true, faultyTime)
			}
		}}
	}
	for name, c := range map[string]struct {
		bug
		caught guarantee
	}{
		"acknowledging before the majority": {
			bug{cutOffLeaders, forgeAnswers(raftpb.MsgApp, raftpb.MsgAppResp)}, durable,
		},
		"a stale leader's read": {
			bug{cutOffLeaders, forgeAnswers(raftpb.MsgHeartbeat, raftpb.MsgHeartbeatResp)}, fresh,
		},
		// The disk loses entries and keeps the node's id, and the node trusts it at once.
		"a vote after a wipe": {bug{tune: func(t *trial) {
			t.rollsBack, t.NodeTuning.Grace, t.faults = true, -1, []func(){t.forgetCommits}
		}}, durable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const budget = 50
			for seed := range uint64(budget) {
				_, err := run(seed, new(machine.Trace), c.bug)
				if err != nil && strings.HasPrefix(err.Error(), string(c.caught)+": ") {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Errorf("none of %d seeds fails the check %s", budget, c.caught)
		})
	}
}
