package clustertrial

import (
	"maps"
	"slices"
	"time"

	"github.com/leatdb/leat/sim/internal/machine"
)

// odds are the chances of the faults that strike by themselves, each time that they could.
type odds []struct {
	fault  machine.Fault
	chance float64
}

var networkOdds = odds{
	{machine.LostEnvelope, 0.01},
	{machine.DelayedEnvelopes, 0.003},
	{machine.OvertakenEnvelope, 0.01},
	{machine.RepeatedEnvelope, 0.02},
	{machine.LostFrame, 0.003},
	{machine.DelayedFrames, 0.003},
	{machine.OvertakenFrame, 0.003},
	{machine.RepeatedFrame, 0.02},
}

var nodeOdds = odds{
	{machine.CrashInWrite, 0.001},
	{machine.CrashInSync, 0.002},
	{machine.CrashInRecovery, 0.02},
	{machine.CrashInFile, 0.002},
	{machine.FailedFileRead, 0.001},
	{machine.FailedWrite, 0.001},
	{machine.FailedSync, 0.001},
	{machine.FailedRead, 0.01},
	{machine.FullDisk, 0.001},
	{machine.ClockStepBack, 0.002},
}

func (t *trial) chooseOdds(usual odds) map[machine.Fault]float64 {
	chosen := map[machine.Fault]float64{}
	for _, f := range usual {
		chosen[f.fault] = f.chance * pick(t, 0, 0, 1.0, 3)
	}
	return chosen
}

func (t *trial) chooseFaults() {
	t.faults = append(t.mix([]choice{
		{t.isolate, 4}, {t.cutOneWay, 3}, {t.split, 2}, {t.cutClient, 1},
		{t.pause, 3}, {t.crashOne, 3}, {t.restart, 2}, {t.cutPower, 1}, {t.stepDown, 2},
		{t.shiftClock, 2}, {t.fillDisk, 1}, {t.slowActor, 2},
		{t.wipe, 2}, {t.rollBack, 3}, {t.forgetCommits, 2}, {t.damageRecords, 1}, {t.damageFile, 4},
		{t.changeMembers, 2},
	}), t.isolate)
	t.panics = t.oneIn(5)
	t.faultPause = pick(t, 2*election, 5*election, 8*election)
}

func (t *trial) beginFaults() {
	t.begun = true
	t.resumeFaults()
	t.untilHealed(t.faultPause, t.strike)
	if t.rollsBack {
		t.untilHealed(2*election, func() {
			if n := pick(t, t.wanted()...); t.maySave(n) {
				n.saved = n.SaveDisk()
			}
		})
	}
}

func (t *trial) resumeFaults() {
	if t.healed {
		return
	}
	t.Odds = t.chooseOdds(networkOdds)
	chosen := t.chooseOdds(nodeOdds)
	if t.objects != nil {
		maps.Copy(chosen, t.chooseOdds(archiveOdds))
	}
	if t.panics {
		chosen[machine.ActorPanic] = 0.0003
	}
	for _, n := range t.nodes {
		n.Odds = chosen
	}
}

// stopFaults also ends those that last. The operator then starts the nodes that are down.
func (t *trial) stopFaults() {
	t.Trace.Logf("faults stop")
	t.StopFaults()
	t.Mend()
	for _, n := range t.nodes {
		n.StopFaults()
		n.Resume()
	}
}

func (t *trial) hasPanicked() bool { return t.Trace.Counts["fault: "+string(machine.ActorPanic)] > 0 }

func (t *trial) quiet() bool { return t.healed || t.calm }

func (t *trial) strike() {
	if !t.quiet() {
		pick(t, t.faults...)()
	}
}

// mayStrikeSoon is called when the cluster is in the middle of a change.
func (t *trial) mayStrikeSoon() {
	if t.begun && t.oneIn(5) {
		t.after(t.upTo(3*t.Latency, tick), t.strike)
	}
}

func (t *trial) count(fault string) { t.Trace.Count("fault: " + fault) }

// victim returns a node, which is often the leader.
func (t *trial) victim() *node {
	if leader := t.leader(); leader != nil && t.oneIn(2) {
		return leader
	}
	return pick(t, t.wanted()...)
}

// aWhile returns a time that may be too short to be noticed, or long enough for several elections.
func (t *trial) aWhile() time.Duration { return t.upTo(election, 3*election, 8*election) }

// cutOff loses all that a node sends to its peers, or all that they send it, or both. Clients still reach it.
func (t *trial) cutOff(n *node, outbound, inbound bool, d time.Duration) {
	for _, other := range t.nodes {
		if outbound && other != n {
			t.Cut(n.Address, other.Address, d)
		}
		if inbound && other != n {
			t.Cut(other.Address, n.Address, d)
		}
	}
}

func (t *trial) isolate() {
	t.count("node cut off both ways")
	t.cutOff(t.victim(), true, true, t.aWhile())
}

func (t *trial) cutOneWay() {
	t.count("node cut off one way")
	outbound := t.oneIn(2)
	t.cutOff(t.victim(), outbound, !outbound, t.aWhile())
}

func (t *trial) split() {
	t.count("paths cut at random")
	d := t.aWhile()
	for _, from := range t.nodes {
		for _, to := range t.nodes {
			if from != to && t.oneIn(3) {
				t.Cut(from.Address, to.Address, d)
			}
		}
	}
}

func (t *trial) cutClient() {
	t.count("client cut off one way")
	ends := []string{pick(t, t.clients...).name, t.victim().Address}
	if t.oneIn(2) {
		slices.Reverse(ends)
	}
	t.Cut(ends[0], ends[1], t.aWhile())
}

func (t *trial) pause() {
	t.count("process paused")
	n := t.victim()
	t.Trace.Logf("%s is paused", n.Address)
	n.Pause()
	t.after(t.aWhile(), n.Resume)
}

func (t *trial) slowActor() { t.Delay(t.upTo(tick, election)) }

func (t *trial) crashOne() {
	t.count("crash of a node")
	t.crash(t.victim(), t.aWhile())
}

func (t *trial) restart() {
	if n := t.victim(); !n.Down() && !n.closing {
		t.count("node closed")
		t.Trace.Logf("%s closes", n.Address)
		n.closing = true
		n.Node.Shutdown()
	}
}

func (t *trial) cutPower() {
	t.count("power cut on all nodes")
	for _, n := range t.nodes {
		n.Crash()
		n.startAt = t.now() + t.upTo(tick, 4*election)
	}
}

func (t *trial) stepDown() {
	if n := t.leader(); n != nil {
		t.count("leader steps down")
		n.Node.StepDown(n.Node.Status().ID, func(error) {})
	}
}

func (t *trial) shiftClock() {
	by := t.upTo(tick, time.Second, time.Second, time.Hour, time.Hour, 72*time.Hour)
	t.leapt = t.leapt || by > time.Hour
	if t.oneIn(2) {
		t.count(string(machine.ClockJump))
		t.victim().Clock.Shift(by)
	} else {
		t.count(string(machine.ClockStepBack))
		t.victim().Clock.Shift(-by)
	}
}

func (t *trial) fillDisk() {
	t.count("disk full for a while")
	t.victim().FillDisk(t.upTo(election, 15*election))
}

// lose has a node's disk lose something, if the cluster must survive that, and reports whether it did.
func (t *trial) lose(n *node, fault string, harm func()) bool {
	if !t.mayHarm(n) || n.leaving || !n.wanted {
		return false
	}
	t.count(fault)
	t.losses++
	harm()
	n.behind, n.behindAt = true, t.highest
	t.crash(n, t.upTo(tick, tick, 3*election))
	return true
}

func (t *trial) wipe() {
	n := t.victim()
	t.lose(n, "disk wiped", n.WipeDisk)
}

func (t *trial) damageRecords() {
	n := t.victim()
	t.lose(n, "flipped bit in a record", n.DamageRecords)
}

func (t *trial) damageFile() {
	if n := t.victim(); t.damagesFiles && t.mayHarm(n) && n.DamageFile() {
		t.count(string(machine.DamagedFile))
		t.Trace.Logf("the file is at %s", n.Address)
		t.damaged = true
	}
}

// maySave reports whether its disk knows of other members. One that is put back to when it was alone leads by itself,
// unless it hears from them at once.
func (t *trial) maySave(n *node) bool { return !n.behind && t.hasJoiner }

func (t *trial) rollBack() {
	if n := t.victim(); n.saved != nil {
		t.putBack(n, n.saved)
	}
}

// putBack rolls a disk back. The node cannot know that, and waits only for a grace to hear from all the others. So
// faults stop well before that is over, until it has caught up.
func (t *trial) putBack(n *node, restore func()) bool {
	if !t.lose(n, "disk rolled back", restore) {
		return false
	}
	n.rolledBack = true
	t.after(5*election, func() {
		if n.rolledBack && !t.quiet() {
			t.calm = true
			t.stopFaults()
		}
	})
	return true
}

// forgetCommits is the worst time for a rollback. Some commits reach only a bare majority, one of which then forgets
// them, while the rest of it are cut off. The minority may have been paused all along, with the former leader.
func (t *trial) forgetCommits() {
	nodes := t.wanted()
	t.Rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	pauses := t.oneIn(2)
	if at := slices.Index(nodes, t.leader()); pauses && at >= 0 {
		nodes[1], nodes[at] = nodes[at], nodes[1]
	}
	forgetful, minority, rest := nodes[0], nodes[1:1+t.size/2], nodes[1+t.size/2:]
	if !t.rollsBack || !t.maySave(forgetful) {
		return
	}
	restore, d := forgetful.SaveDisk(), election+t.upTo(4*election)
	for _, n := range minority {
		t.cutOff(n, true, true, d)
		if pauses {
			n.Pause()
			t.after(d, n.Resume)
		}
	}
	t.after(d, func() {
		if !t.quiet() && t.putBack(forgetful, restore) {
			t.count("commits forgotten by one of a bare majority")
			for _, n := range rest {
				t.cutOff(n, true, true, 4*election)
			}
		}
	})
}

// changeMembers begins to replace one. The operator adds its successor before or after it removes it.
func (t *trial) changeMembers() {
	n := t.victim()
	busy := slices.ContainsFunc(t.nodes, func(n *node) bool { return n.leaving })
	spares := t.nodesThat(func(n *node) bool { return !n.wanted })
	switch {
	case busy || len(spares) != 1 || !t.mayHarm(nil) || n.behind:
	case t.oneIn(2):
		t.count("member added, and then another removed")
		t.enlist(spares[0])
	default:
		t.count("member removed, and then another added")
		n.leaving = true
	}
}
