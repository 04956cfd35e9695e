package trial

import (
	"slices"

	"github.com/leatdb/leat/journal/archive"
)

// finish stops the faults, and checks that the store recovers from them.
func (t *trial) finish() {
	t.remoteShare = 0 // the audits' requests must not fail, as those of a node may
	t.StopFaults()
	t.endRival()
	if t.Failure() == nil && !t.Down() {
		t.checkRunningProcess()
		t.leaveTimers()
		pick(t, t.close, t.Crash)()
	}
	t.reboot()
	if t.Failure() != nil {
		return
	}
	t.checkTimersAtBoot()
	t.checkNewProcess()
	t.finishArchive()
	t.CheckReplica() // while the store still has the tables' rows that its writers worked out
	t.close()
	t.checkAllHistories()

	// A closed store has no state to compare, so one more boot compares all that it stored while it closed.
	t.Boot(t.limits)
	t.Crash()
}

// checkRunningProcess checks the process that the faults have struck: first with some clients still
// stalled, which must hold up nobody else, and then with all of them reading.
func (t *trial) checkRunningProcess() {
	t.settle()
	t.checkAnswered(isolated, false)
	t.checkWritesResume()
	t.audit()
	t.checkCaughtUp(isolated)

	t.resumeAll()
	t.settle()
	t.checkAnswered(liveness, false)
	t.checkCaughtUp(liveness)
	t.checkFollowers()
	t.checkChanging()
	t.checkTimersLeft()
	t.checkHeld()
	if t.ProcessFaults == 0 && len(t.snapshots) == 0 {
		t.checkFiles()
	}
	t.checkStatus()
}

// checkWritesResume requires a process that has met a full disk to take writes again.
func (t *trial) checkWritesResume() {
	if t.FullFaults == 0 || t.WritesMayFail || t.Failure() != nil {
		return
	}
	t.Trace.Count("path: writes resume after a full disk")
	t.EntryRefused = false
	for _, g := range t.generations {
		if !g.dropped {
			t.send(t.localWriter(), t.newWrite(g, 1))
		}
	}
	t.settle()
}

// checkNewProcess checks that a process which no fault has struck has all the data, and takes writes.
func (t *trial) checkNewProcess() {
	t.settle()
	t.checkLog() // a sweep that was cut short must not wait for a write
	t.checkStatus()
	t.reviveAll()
	t.finishQueue()
	t.checkHolds()
	t.checkClaims()
	t.checkErasures()
	t.checkDerived()
	t.checkChanging()
	t.checkTimersLeft()
	t.audit()
	for _, g := range t.generations {
		if !g.dropped {
			t.send(t.writers[0], t.newWrite(g, 1))
		}
	}
	t.audit()
	t.finishNetwork()
	t.checkFiles()
}

// audit learns every row of every stream that exists.
func (t *trial) audit() {
	t.settle()
	t.idle = t.Journal.Stopped() == nil
	t.list()
	t.settle()
	t.idle = false
	for _, g := range t.generations {
		if !g.dropped {
			t.read(t.newClient(), g, nil, everything, wholeStream)
		}
	}
	for _, k := range t.keyed {
		t.catchUpOn(k)
	}
	if t.rules != nil {
		t.readRuled(ruledStream)
		t.readRuled(ruledTable)
	}
	t.scanKeyless()
	t.settle()
}

// checkFiles requires the disk to have exactly the files that the store lists. Nothing may be reading or writing.
func (t *trial) checkFiles() {
	if t.Failure() != nil {
		return
	}
	present := t.FileNames()
	listed := slices.Sorted(slices.Values(t.Journal.State().FileNames()))
	if t.Archive != nil && t.Archive.Evicts {
		listed = slices.DeleteFunc(listed, func(name string) bool {
			evicted := !slices.Contains(present, name) && t.Archive.Objects.Contents(archive.FileKey(name)) != nil
			if evicted {
				t.Trace.Count("path: file only in the archive")
			}
			return evicted
		})
	}
	if !slices.Equal(present, listed) {
		t.violate(liveness, "the disk has the files %v, and the store lists %v", present, listed)
	}
}
