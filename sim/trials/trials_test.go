package trials_test

import (
	"runtime"
	"testing"

	"github.com/leatdb/leat/sim/trials"
)

// expected is what the quick batch must reach, so that a fault or a path cannot fall out of it unseen.
var expected = []string{
	"fault: crash between two messages", "fault: crash before a write",
	"fault: crash in a sync, kept", "fault: crash in a sync, lost",
	"fault: crash during recovery", "fault: failed write", "fault: failed sync, kept",
	"fault: failed sync, lost", "fault: failed read",
	"path: entry refused by a full disk", "path: records scrubbed", "path: leftovers removed",
	"path: writes resume after a full disk",
	"fault: full disk", "fault: flipped bit", "fault: torn transaction",
	"fault: clock jumps ahead", "fault: clock steps back",
	"fault: stalled subscriber", "fault: dying subscriber", "fault: crash of the replica",
	"fault: actor panic in a catalog", "fault: actor panic in a committer",
	"fault: actor panic in a stream", "fault: actor panic in a fetcher",
	"fault: actor panic in a router", "fault: actor panic in a subscriber", "fault: actor panic in a reader",
	"path: write parked", "path: write held across a restart",
	"path: write queue full", "path: repeat of a pending write",
	"path: gap between replay and live", "path: gap too wide to stay joined", "path: subscriber out of credit",
	"path: damage refused at open", "path: close under load", "path: ingest lost a race to create",
	"fault: crash in a file of the sealer", "fault: crash in a file of the loader",
	"fault: failed read of a file", "fault: damaged file",
	"fault: stalled reader", "fault: actor panic in a sealer",
	"path: seal", "path: sealed under pressure", "path: writes wait for the sealer",
	"path: merge or reclaim", "path: bulk commit",
	"path: bulk commit written again", "path: commit delivered in parts",
	"path: write overtaken by a migration", "path: trimmed by retention",
	"path: read refused as trimmed", "path: damage met in a file",
	"path: backup restored", "path: router sent its members to storage",
	"path: resumed before the drop of a column",
	"path: messages.RenameTo", "path: messages.RenameColumn", "path: messages.WidenColumn", "path: view widened",
	"fault: actor panic in a live query", "fault: actor panic in a maintainer",
	"path: checkpoint", "path: bulk commit to a table", "path: revision stored",
	"path: live query reset", "path: segment indexed",
	"path: view built afresh", "path: view restored from its groups",
	"path: query replaced", "path: replacement catches up", "path: cut overtaken by a replacement",
	"path: maintainer stalls", "path: maintainer goes back over a pass",
	"path: open transaction stored", "path: transaction overtaken", "path: transaction repeated",
	"path: transaction checked against storage", "path: transaction open for too long",
	"path: timer fired", "path: timer replaced while it fired", "path: timer's write refused",
	"path: unique value taken", "path: unique constraint added",
	"path: write refused by a check", "path: write held for a check",
	"path: person erased", "path: erased marker", "path: erasure purged", "path: read ended by an erasure",
	"path: told stalled", "path: told resumed", "path: status shows a stall", "path: status shows a lag",
	"fault: actor panic in a dispatcher", "fault: dying worker", "fault: a job crashes the process",
	"path: lease ran out", "path: worker ended with a lease", "path: change parked", "path: parked change retried",
	"path: every lane taken", "path: lane read again from storage",
	"fault: lost frame", "fault: delayed frames", "fault: overtaken frame",
	"fault: repeated frame", "fault: connection repeated from its start",
	"fault: partition from a node", "fault: partition to a node", "fault: partition both ways",
	"fault: vanishing node", "fault: slow actor",
	"path: a node closes its client", "path: connection refused", "path: remote request outlasts a connection",
	"path: remote request fails, as patience ran out", "path: remote request fails, as a read was cut in the middle",
	"path: remote request fails, as its refusal was lost behind a later write",
	"path: remote request fails, as tickets expired",
	"fault: request to the bucket times out", "fault: lost reply of the bucket",
	"fault: answer of the bucket cut short",
	"fault: change to the bucket lands late", "fault: bucket throttles", "fault: outage of the bucket",
	"fault: power cut", "fault: failed write to the backlog", "fault: copied directory",
	"path: archive restored", "path: archive synced", "path: archive taken back", "path: fenced off",
	"path: gap in the backlog", "path: link found after a lost reply", "path: files uploaded early",
	"path: garbage collected from the archive", "path: file only in the archive", "path: actor waits for the bucket",
	"path: reader of the archive caught up",
}

func TestTrials(t *testing.T) {
	reached := map[string]bool{}
	for seed := range uint64(300) {
		outcome := trials.Run(seed, false)
		if outcome.Err != nil || outcome.Operations < 500 {
			t.Fatalf("%v, after %d operations\nTo see why: go run ./cmd/leat-sim --seed %d",
				outcome.Err, outcome.Operations, seed)
		}
		for name := range outcome.Counts {
			reached[name] = true
		}
	}
	for _, name := range expected {
		if !reached[name] {
			t.Errorf("no trial reached %q", name)
		}
	}
}

// In this seed a stream restarts while it is held for an erasure of several relations.
func TestAnErasureDoesNotOutliveAStreamThatItHolds(t *testing.T) {
	if outcome := trials.Run(4055, false); outcome.Err != nil {
		t.Error(outcome.Err)
	}
}

func TestASeedHasOneDigestAtAnyParallelismTracedOrNot(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	seeds := map[uint64]uint64{}
	for seed := range uint64(20) {
		runtime.GOMAXPROCS(1)
		first := trials.Run(seed, false).Digest
		runtime.GOMAXPROCS(4)
		if again := trials.Run(seed, true).Digest; again != first {
			t.Errorf("seed %d has the digests %x and %x", seed, first, again)
		}
		seeds[first] = seed
	}
	if len(seeds) != 20 {
		t.Errorf("20 seeds have %d digests", len(seeds))
	}
}
