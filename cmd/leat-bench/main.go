// Command leat-bench measures Leat beside its peers. It is a module of its own, so that they stay
// out of users' builds. docs/reference/performance.md has the method and the figures.
//
// Start with cases.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

type options struct {
	cases   []string
	json    bool
	rows    int
	turns   int
	dir     string
	profile string

	duration time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends it at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if setup := os.Getenv(nodeVariable); setup != "" {
		if err := runNode(ctx, setup, os.Stdin, stdout); err != nil {
			fmt.Fprintln(stderr, "leat-bench: a node:", err)
			return 1
		}
		return 0
	}
	o, err := parse(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		return 2
	}
	if job := os.Getenv(jobVariable); jobs[job] != nil {
		if err := runJob(ctx, job, o, stdout); err != nil {
			fmt.Fprintf(stderr, "leat-bench: %s: %v\n", job, err)
			return 1
		}
		return 0
	}
	shared := &bench{ctx: ctx, options: o, out: stdout, notes: stderr}
	defer shared.release()
	for _, c := range cases {
		if slices.Contains(o.cases, c.name) || len(o.cases) == 0 && !c.long {
			if err := shared.run(c); err != nil {
				fmt.Fprintf(stderr, "leat-bench: %s: %v\n", c.name, err)
				return 1
			}
		}
	}
	return 0
}

func parse(args []string, stderr io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("leat-bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Func("case", "run only this case; repeat it, or join names with commas", func(names string) error {
		for name := range strings.SplitSeq(names, ",") {
			if !slices.ContainsFunc(cases, func(c benchCase) bool { return c.name == name }) {
				return fmt.Errorf("there is no case %q", name)
			}
			o.cases = append(o.cases, name)
		}
		return nil
	})
	flags.BoolVar(&o.json, "json", false, "print a line of JSON for each comparison")
	flags.IntVar(&o.rows, "rows", 10_000_000, "how many rows a history has: a multiple of 10,000")
	flags.IntVar(&o.turns, "turns", 0, "how many turns each side takes (default: as suits the case)")
	flags.StringVar(&o.dir, "dir", os.TempDir(), "where the stores go; it should be a real disk")
	flags.StringVar(&o.profile, "profile", "",
		"write a CPU profile of the last comparison to this file, with Leat alone taking turns; "+
			"for a cluster, also one of each node, in FILE.node1 to FILE.node3; for soak, numbered heap profiles")
	flags.DurationVar(&o.duration, "duration", 20*time.Minute, "how long the case soak lasts")
	flags.Usage = func() {
		fmt.Fprintln(stderr, "Usage: leat-bench [flags]")
		flags.PrintDefaults()
		fmt.Fprintln(stderr, "\nCases (those marked * take long, and run only by name):")
		for _, c := range cases {
			fmt.Fprintf(stderr, "  %-20s %s\n", c.name+map[bool]string{true: " *"}[c.long], c.about)
		}
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 || o.rows < 10_000 || o.rows%10_000 != 0 || o.turns < 0 {
		err = errors.New("there are no arguments, --rows is a multiple of 10,000, and --turns is not negative")
		fmt.Fprintln(stderr, "leat-bench:", err)
	}
	return o, err
}
