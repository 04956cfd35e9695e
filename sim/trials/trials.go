// Package trials is how Leat tests itself: it runs a random workload on a simulated machine, under faults. It is
// the way in to sim/internal/trial and clustertrial for command leat-sim, and is not offered to users.
// Start at [Run].
package trials

import (
	"github.com/leatdb/leat/sim/internal/clustertrial"
	"github.com/leatdb/leat/sim/internal/machine"
	"github.com/leatdb/leat/sim/internal/trial"
)

// Outcome is the result of one trial.
type Outcome struct {
	Err        error          // the first check that failed, or nil
	Operations int            // requests sent
	Digest     uint64         // of every step, fault and reply
	Counts     map[string]int // of faults injected and rare paths reached; the names may change
	Trace      []string       // if it was asked for
}

// Run runs one trial, which is a random workload under faults, and checks each of
// the store's guarantees. A seed has the same outcome every time in one version of Leat.
// Trials may run in parallel. Command leat-sim runs them.
func Run(seed uint64, trace bool) Outcome { return outcomeOf(trial.Run, seed, trace) }

// RunCluster is [Run] for a cluster of three or five nodes.
func RunCluster(seed uint64, trace bool) Outcome { return outcomeOf(clustertrial.Run, seed, trace) }

func outcomeOf(run func(uint64, *machine.Trace) (int, error), seed uint64, trace bool) Outcome {
	t := &machine.Trace{Verbose: trace}
	operations, err := run(seed, t)
	return Outcome{Err: err, Operations: operations, Digest: t.Digest(), Counts: t.Counts, Trace: t.Lines}
}
