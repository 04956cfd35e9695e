package seal

import (
	"testing"
	"time"

	"github.com/leatdb/leat/actors/internal/run"
)

func TestTheSealerRestsOnlyWhileItIsWellAheadOfRecentCommits(t *testing.T) {
	tuning := run.DefaultTuning()
	step := int64(tuning.StepBytes())
	for name, c := range map[string]struct {
		weight, growth int64 // of the tails: at first, and in each step
		quiet          time.Duration
		least, most    int // rests in 100 steps
	}{
		"a trickle":                 {growth: step / 100, least: 100, most: 100},
		"no commits":                {quiet: time.Second},
		"a clock that went back":    {quiet: -time.Hour},
		"a flood":                   {growth: step / 2, most: 1},
		"a trickle into full tails": {weight: tuning.TailBytes, growth: 1},
	} {
		p, now, rests := pacer{tuning: &tuning}, time.Unix(1e9, 0), 0
		for range 100 {
			p.worked()
			now, c.weight = now.Add(time.Millisecond), c.weight+c.growth
			if p.mayRest(now, now.Add(-c.quiet), c.weight) {
				rests++
			}
		}
		if rests < c.least || rests > c.most {
			t.Errorf("%s: it rested in %d steps of 100, want %d to %d", name, rests, c.least, c.most)
		}
	}
}

func TestALongLeadDoesNotLetTheSealerRestThroughAFlood(t *testing.T) {
	tuning := run.DefaultTuning()
	p, now := pacer{tuning: &tuning}, time.Unix(1e9, 0)
	p.mayRest(now, now, 0)
	for range 10_000 {
		p.worked()
	}
	if !p.mayRest(now, now, tuning.SealBytes/16) || p.mayRest(now, now, tuning.SealBytes/4) {
		t.Error("it should rest through a sixteenth of a tail, and not through a quarter")
	}
	if later := now.Add(time.Minute); !p.mayRest(later, later, tuning.SealBytes) {
		t.Error("it owes for what was written while it had nothing to do")
	}
}
