package seal

import (
	"time"

	"github.com/leatdb/leat/actors/internal/run"
)

const (
	// quietAfter is how long after the last commit the sealer stops resting for the next.
	quietAfter = 100 * time.Millisecond
	// leadFactor is how many times as fast as the tails grow the sealer must go, if it is to rest.
	// That covers sealing a row and each merge that it later goes through.
	leadFactor = 8
)

// pacer has the sealer rest between short stretches of work, while commits trickle in and it is
// well ahead of them. A yield is not enough: the system would still keep a committer whose sync
// has returned waiting behind the sealer's thread, and its writes behind the sealer's.
type pacer struct {
	tuning *run.Tuning
	lead   int64 // bytes of work that are not owed to the tails' growth
	weight int64 // of the tails, at the last look
	looked time.Time
}

// worked notes a step of a job.
func (p *pacer) worked() { p.lead = min(p.lead+int64(p.tuning.StepBytes()), p.tuning.SealBytes) }

// mayRest takes the time, that of the last commit, and the weight of the tails.
func (p *pacer) mayRest(now, committed time.Time, weight int64) bool {
	if now.Sub(p.looked).Abs() > quietAfter { // it had nothing to do, so it owes nothing
		p.lead = int64(p.tuning.StepBytes())
	} else if grown := weight - p.weight; grown > 0 {
		p.lead = max(p.lead-leadFactor*grown, -p.tuning.SealBytes)
	}
	p.looked, p.weight = now, weight
	return p.lead > 0 && weight < p.tuning.TailBytes && now.Sub(committed).Abs() < quietAfter
}

// rest sleeps if it may, and reports whether it did.
func (a *sealer) rest() bool {
	tuning, state := a.env.Tuning, a.env.Journal.State()
	if tuning.SealerRest == 0 || !a.pacer.mayRest(a.env.Clock.Now(), state.Moment().Time(), state.TailWeight()) {
		return false
	}
	time.Sleep(tuning.SealerRest)
	return true
}
