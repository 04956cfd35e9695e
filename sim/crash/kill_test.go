//go:build unix

package crash_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/leatdb/leat/sim/internal/rig"
)

// The kill test has three parts. This file is the parent, which kills. The child's
// workload is in kill_workload_test.go and kill_lifecycle_test.go, and what must survive is in
// kill_audit_test.go. kill_table_test.go and kill_derived_test.go each have some of both.

var (
	killCount = flag.Int("kills", 20, "how many times the kill test kills its child")
	killSeed  = flag.Uint64("kill-seed", 1, "chooses the moments of the kills; 0 for any")
)

const (
	killPlanVariable = "LEAT_KILL_PLAN"
	killsPerStore    = 10
)

// killMoment is a delay after the child's report of some number. The first is sent just before Open.
type killMoment struct {
	report int
	delay  time.Duration
}

// killFigures say what the kills hit.
type killFigures struct {
	kills, inCreation, inOpen int
	reports                   map[reportKind]int
	unheard                   int               // commits that were stored, but killed before anyone reported them
	inside, ended             map[operation]int // those that a kill cut short, and those that it did not
	inFile                    int               // kills that left a file half written
	compared, behind          map[string]int    // by maintainer or named subscription: audits of it, and those that found it part way
	redelivered               int               // commits that the named subscription gave again
}

func TestAKillLosesNothingAcknowledged(t *testing.T) {
	if plan := os.Getenv(killPlanVariable); plan != "" {
		runVictim(t, plan)
		return
	}
	seed := *killSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-kill-seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	figures := killFigures{
		reports: map[reportKind]int{}, inside: map[operation]int{}, ended: map[operation]int{},
		compared: map[string]int{}, behind: map[string]int{},
	}
	openTime := 2 * time.Millisecond

	var w *witness
	for kill := range *killCount {
		if kill%killsPerStore == 0 {
			w = newWitness(t, filepath.Join(t.TempDir(), "store"), &figures)
		}
		moment := killMoment{report: 2 + random.IntN(600), delay: time.Duration(random.Float64() * float64(time.Millisecond))}
		if kill%killsPerStore == 0 || random.IntN(6) == 0 {
			moment = killMoment{report: 1, delay: time.Duration(random.Float64() * float64(openTime))}
		}
		existed, opened := w.exists, false
		killVictim(t, w.plan, moment, func(r report) {
			if r.Kind == reportOpened {
				opened, openTime = true, r.Took
			}
			w.hear(r)
		})
		figures.kills++
		switch {
		case !opened && existed:
			figures.inOpen++
		case !opened:
			figures.inCreation++
		}
		w.audit()
		if t.Failed() {
			t.Fatalf("that was after kill %d, at %+v", kill+1, moment)
		}
	}
	t.Logf("%+v", figures)
}

// killVictim runs this test again as a child, hands on its reports, and kills it.
func killVictim(t *testing.T, plan killPlan, moment killMoment, hear func(report)) {
	reports, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reports.Close()
	var output bytes.Buffer
	child := exec.CommandContext(t.Context(), rig.Need(os.Executable())(t), "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	child.Env = append(os.Environ(), fmt.Sprintf("%s=%s", killPlanVariable, rig.Need(json.Marshal(plan))(t)))
	child.Stdout, child.Stderr, child.ExtraFiles = &output, &output, []*os.File{theirs}
	if err := errors.Join(child.Start(), theirs.Close()); err != nil {
		t.Fatal(err)
	}

	// Reports go on being read after the signal, until the child's end of the pipe closes.
	for lines, n := json.NewDecoder(reports), 1; ; n++ {
		var r report
		if err := lines.Decode(&r); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if n == moment.report {
			time.AfterFunc(moment.delay, func() { _ = child.Process.Signal(syscall.SIGKILL) })
		}
		hear(r)
	}
	err = child.Wait()
	if status, _ := child.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL || output.Len() > 0 {
		t.Fatalf("the child failed before it was killed: %v\n%s", err, &output)
	}
}
