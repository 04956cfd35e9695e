package trial

import (
	"context"
	"slices"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// This file has what a trial of any kind does if its store has an archive. archive_checks.go has the checks.

// archiving is what a trial knows of its archive.
type archiving struct {
	chain         archive.Chain // which answers at once
	window        time.Duration
	clockIsFaulty bool
	cache         int64

	head    archive.Link             // the latest that the bucket has had
	moments map[timeline.Moment]bool // of each link that has been the latest
	jumped  uint64                   // the writer of the last jump
	// shipped is the last of the store's own states that the bucket has had in its chain.
	shipped archive.Position
	// exactFrom is the first moment that is after all of any other writer's.
	exactFrom timeline.Moment
	late      map[string]bool // the objects that a write put there after it had failed
	// taken has the files that a former owner deleted as it lost the archive. The next collection puts them back.
	taken map[string]bool

	reader    *archiveReader
	rivals    []*rival // only the last may still run
	contested bool     // a rival has asked to take over
	detached  bool     // the store has been asked to turn its archive off
	// settingIn is the store that has yet to answer a request to change the setting, if any.
	settingIn *actors.Store
}

// background is the context of the checks, which never wait.
var background = context.Background()

var archiveOdds = []faultOdds{
	{machine.SlowRequest, 0.02},
	{machine.TimedOutRequest, 0.003},
	{machine.LostReply, 0.01},
	{machine.CutAnswer, 0.005},
	{machine.LateChange, 0.02},
	{machine.Throttling, 0.003},
	{machine.BucketOutage, 0.002},
	{machine.FailedBacklogWrite, 0.003},
	{machine.CrashInBacklog, 0.001},
	{machine.PowerCut, 0.3},
}

// chooseArchive adds the faults and the actions of a trial that has one.
func (t *trial) chooseArchive() {
	objects := new(machine.Objects)
	t.Archive = &machine.Archive{Objects: objects, OnChange: t.checkChange}
	t.archiving = &archiving{
		chain:         archive.Chain{Bucket: objects},
		window:        pick(t, time.Second, time.Second, 3*time.Second, time.Hour),
		clockIsFaulty: t.Odds[machine.ClockJump]+t.Odds[machine.ClockStepBack] > 0,
		late:          map[string]bool{}, taken: map[string]bool{}, moments: map[timeline.Moment]bool{},
	}
	t.chooseOdds(archiveOdds)
	actions := []action{{t.attach, 2}, {t.letShip, 4}, {t.wait, 3}, {t.readArchiveStatus, 2}, {t.restoreSome, 1}}
	if t.oneIn(2) {
		actions = append(actions, action{t.syncArchive, 1})
	}
	if t.oneIn(2) {
		actions = append(actions, action{t.runArchiveReader, 2})
	}
	if t.oneIn(6) {
		actions = append(actions, action{t.sometimes(t.detach), 1})
	}
	// A rival would bring erased rows back, and collect the files that the store has evicted.
	if t.people == nil && t.oneIn(2) {
		actions = append(actions, action{t.runRival, 3})
	} else if t.oneIn(2) {
		t.archiving.cache, t.Archive.Evicts, t.Files = pick[int64](t, 1, 10_000), true, 1
	}
	share := 1 + len(t.actions)/150
	for _, a := range actions {
		t.actions = append(t.actions, slices.Repeat([]func(){a.do}, a.weight*share)...)
	}
}

// bucketOdds returns those of the archive's faults, for another machine.
func (t *trial) bucketOdds() map[machine.Fault]float64 {
	odds := map[machine.Fault]float64{}
	for _, f := range archiveOdds {
		odds[f.fault] = t.Odds[f.fault]
	}
	return odds
}

// letShip gives the shipper time, which it would lack in a trial whose clients are quick.
func (t *trial) letShip() {
	t.Clock.Pass(pick(t, 0, time.Millisecond, 100*time.Millisecond))
	for n := pick(t, 10, 100); n > 0 && t.Step(); {
		n--
	}
}

func (t *trial) hasArchive() bool { return t.Journal.State().Archive().URL != "" }

func (t *trial) attach() {
	if !t.hasArchive() {
		t.setArchive(messages.SetArchive{TakeOver: t.archiving.contested})
	}
}

func (t *trial) detach() {
	if t.people == nil { // an erasure does not reach an archive that is off
		t.archiving.detached = true
		t.setArchive(messages.SetArchive{Off: true})
	}
}

// setArchive sends a request, unless one is on its way. Only one that turns the archive off lacks the place.
func (t *trial) setArchive(request messages.SetArchive) {
	a := t.archiving
	if a.settingIn == t.Store {
		return
	}
	a.settingIn = t.Store
	if !request.Off {
		request.URL, request.Window = machine.BucketURL, max(request.Window, a.window)
		request.Cache = a.cache
	}
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		request.ID = id
		e := t.archiveExchange("set the archive", ignoreReply)
		e.finished = func() { a.settingIn = nil }
		return &request, e
	})
}

func (t *trial) syncArchive() {
	if !t.hasArchive() {
		return
	}
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		entries := t.Journal.State().Entries()
		return &messages.SyncArchive{ID: id}, t.archiveExchange("sync the archive", func(messages.Reply) {
			t.Trace.Count("path: archive synced")
			if shipped := t.archiving.shipped.Entries; shipped < entries {
				t.violate(archived, "a sync after entry %d is answered, and the archive is at %d", entries, shipped)
			}
		})
	})
}

// archiveExchange is of a request that may also fail because of the bucket, a rival or a change of the setting.
func (t *trial) archiveExchange(what string, answered func(messages.Reply)) *exchange {
	faults := t.archiveFaults()
	return oneReply(what, answered, func(err *messages.Error) {
		switch {
		case t.archiveFaults() > faults && err.Code == messages.ErrUnavailable:
		case t.archiving.contested && (err.Code == messages.ErrConflict || err.Code == messages.ErrUnavailable):
		case t.archiving.detached && (err.Code == messages.ErrInvalid || err.Code == messages.ErrUnavailable):
		default:
			t.checkFailure(what, err, nil)
		}
	})
}

// archiveFaults counts those that may have made a round of shipping fail.
func (t *trial) archiveFaults() int {
	if t.Archive == nil {
		return 0
	}
	return t.Archive.Faults
}

func (t *trial) readArchiveStatus() {
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		entries := t.Journal.State().Entries()
		return &messages.ReadStatus{ID: id}, t.streamExchange("status", nil, func(reply messages.Reply) {
			if status := reply.(*messages.Status).Archive; status != nil {
				t.checkArchiveStatus(status, entries)
			}
		})
	})
}

// finishArchive runs in a process that no fault has struck. It has the store ship all, and waits out the window.
func (t *trial) finishArchive() {
	a := t.archiving
	if a == nil || t.Failure() != nil {
		return
	}
	t.setArchive(messages.SetArchive{Archive: messages.Archive{Window: a.window + 1}, TakeOver: a.contested})
	t.settle()
	if state := t.Journal.State(); a.head.Position != state.Position() {
		t.violate(liveness, "the store is at %+v, and its archive stays at %+v", state.Position(), a.head.Position)
	}
	t.restoreSome()
	t.checkNoGarbage()
	t.checkReaderCatchesUp()

	requests := t.Archive.Requests
	t.Clock.Pass(2*a.window + time.Hour)
	t.settle()
	if sent := t.Archive.Requests - requests; sent > 0 {
		t.violate(archived, "an idle store makes %d requests", sent)
	}
}
