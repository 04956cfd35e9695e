// Command leat-sim tests Leat in its deterministic simulator. See docs/internals/trials.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leatdb/leat/sim/trials"
)

const (
	// traceTail is how much of a failed trial's trace is shown without --trace.
	traceTail = 60
	// round is how many trials run between looks at their outcomes.
	round = 200
)

// kind is a kind of trial, and the command that runs it.
type kind struct {
	run     func(seed uint64, trace bool) trials.Outcome
	command string
}

func main() {
	debug.SetGCPercent(800) // a trial keeps little, and makes much garbage
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("leat-sim", flag.ContinueOnError)
	flags.SetOutput(stderr)
	first := flags.Uint64("seed", 1, "run this seed, or start at it")
	seeds := flags.Int("seeds", 1, "run this many seeds, and stop at the first that fails")
	trace := flags.Bool("trace", false, "print every step of a single seed")
	cluster := flags.Bool("cluster", false, "run whole clusters, in place of lone stores")
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() > 0 || *seeds < 1 || *trace && *seeds > 1:
		fmt.Fprintln(stderr, "usage: leat-sim [--cluster] [--seed N] [--seeds N | --trace]")
		return 2
	}

	k := kind{trials.Run, "leat-sim"}
	if *cluster {
		k = kind{trials.RunCluster, "leat-sim --cluster"}
	}
	began := time.Now()
	total := trials.Outcome{Counts: map[string]int{}}
	for done := 0; done < *seeds; done += round {
		for i, outcome := range k.runTrials(*first+uint64(done), min(round, *seeds-done), *trace) {
			if outcome.Err != nil {
				k.explain(stdout, *first+uint64(done+i), *trace)
				return 1
			}
			add(&total, outcome)
		}
	}
	for _, line := range total.Trace {
		fmt.Fprintln(stdout, line)
	}
	for _, name := range slices.Sorted(maps.Keys(total.Counts)) {
		fmt.Fprintf(stdout, "%10d  %s\n", total.Counts[name], name)
	}
	what := fmt.Sprintf("seed %d", *first)
	if *seeds > 1 {
		fmt.Fprintf(stderr, "took %s\n", time.Since(began).Round(100*time.Millisecond))
		what = fmt.Sprintf("seeds %d to %d", *first, *first+uint64(*seeds-1))
	}
	fmt.Fprintf(stdout, "%s: ok, %d operations, digest %016x\n", what, total.Operations, total.Digest)
	return 0
}

// runTrials runs adjacent seeds on every core, and returns their outcomes in order.
func (k kind) runTrials(first uint64, n int, trace bool) []trials.Outcome {
	outcomes := make([]trials.Outcome, n)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range outcomes {
		group.Go(func() error {
			outcomes[i] = k.run(first+uint64(i), trace)
			return nil
		})
	}
	_ = group.Wait()
	return outcomes
}

func add(total *trials.Outcome, one trials.Outcome) {
	total.Operations += one.Operations
	total.Digest = total.Digest*0x100000001b3 + one.Digest
	total.Trace = one.Trace
	for name, n := range one.Counts {
		total.Counts[name] += n
	}
}

// explain runs a failed seed again with its trace, which ends where the check failed.
func (k kind) explain(w io.Writer, seed uint64, whole bool) {
	outcome := k.run(seed, true)
	lines := outcome.Trace
	end := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "FAILED: ") })
	if end >= 0 && !whole {
		lines = lines[max(end-traceTail, 0):end]
	}
	fmt.Fprintf(w, "%s\n\n%v\n\n", strings.Join(lines, "\n"), outcome.Err)
	fmt.Fprintf(w, "To repeat it with the whole trace: go run ./cmd/%s --seed %d --trace\n", k.command, seed)
	fmt.Fprintf(w, "seed %d: FAILED, %d operations, digest %016x\n", seed, outcome.Operations, outcome.Digest)
}
