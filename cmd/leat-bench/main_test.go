package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// A cluster's nodes are further runs of this program.
func TestMain(m *testing.M) {
	if os.Getenv(nodeVariable) != "" {
		main()
	}
	m.Run()
}

// Each case checks its own answers, so to run one is to test it. These take a few seconds when small.
func TestCasesPrintAComparisonForEachPeer(t *testing.T) {
	var stdout, stderr bytes.Buffer
	args := []string{
		"--json", "--rows", "100000", "--turns", "1", "--dir", t.TempDir(),
		"--case", "replay,lookup", "--case", "net-replay,cluster-append-64",
	}
	if status := run(t.Context(), args, &stdout, &stderr); status != 0 {
		t.Fatalf("status %d: %s", status, &stderr)
	}
	var got []string
	for line := range bytes.Lines(stdout.Bytes()) {
		var c comparison
		if err := json.Unmarshal(line, &c); err != nil || c.Ratio <= 0 {
			t.Fatalf("%s: %v", line, err)
		}
		got = append(got, c.Case+" "+c.Against)
	}
	const want = "net-replay jetstream, cluster-append-64 jetstream, " +
		"replay jetstream, replay sqlite, lookup duckdb, lookup sqlite"
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARatioAboveOneIsInLeatsFavour(t *testing.T) {
	for u, want := range map[unit]float64{rowsPerSecond: 4, milliseconds: 0.25} {
		var out bytes.Buffer
		b := &bench{ctx: t.Context(), options: options{json: true}, out: &out}
		b.compare(u, 3, side{"leat", func() float64 { return 8 }}, side{"peer", func() float64 { return 2 }})
		var c comparison
		if err := json.Unmarshal(out.Bytes(), &c); err != nil || c.Ratio != want {
			t.Errorf("%s: got %s, want the ratio %v", u.name, &out, want)
		}
	}
}

func TestAnUnknownCaseIsRefused(t *testing.T) {
	var out bytes.Buffer
	status := run(t.Context(), []string{"--case", "nothing"}, &out, &out)
	if status != 2 || !strings.Contains(out.String(), "append-64") {
		t.Errorf("status %d: %s", status, &out)
	}
}
