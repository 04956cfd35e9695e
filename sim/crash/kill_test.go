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
// kill_audit_test.go. Each of the other kill_ files has some of both.

var (
	killCount = flag.Int("kills", 20, "how many times the kill test kills its child")
	killSeed  = flag.Uint64("kill-seed", 1, "chooses the moments of the kills; 0 for any")
)

const (
	setupVariable = "LEAT_KILL_SETUP"
	killsPerStore = 10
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
	// By maintainer or named subscription: the audits of it, and those of them that found it part way.
	compared, behind map[string]int
	redelivered      int // commits that the named subscription gave again
	// Over all the audits.
	timersFired, timersPending, chores int
}

func TestAKillLosesNothingAcknowledged(t *testing.T) {
	if encoded := os.Getenv(setupVariable); encoded != "" {
		runChild(t, encoded)
		return
	}
	seed := *killSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-kill-seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Float64() * float64(d)) }
	figures := killFigures{
		reports: map[reportKind]int{}, inside: map[operation]int{}, ended: map[operation]int{},
		compared: map[string]int{}, behind: map[string]int{},
	}
	openTime := 2 * time.Millisecond

	var w *auditor
	for kill := range *killCount {
		if kill%killsPerStore == 0 {
			w = newAuditor(t, filepath.Join(t.TempDir(), "store"), &figures)
		}
		moment := killMoment{report: 2 + random.IntN(600), delay: upTo(time.Millisecond)}
		if kill%killsPerStore == 0 || random.IntN(6) == 0 {
			moment = killMoment{report: 1, delay: upTo(openTime)}
		}
		existed, opened := w.exists, false
		killChild(t, w.setup, moment, func(r report) {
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

// killChild runs this test again as a child, hands on its reports, and kills it.
func killChild(t *testing.T, setup childSetup, moment killMoment, hear func(report)) {
	reports, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reports.Close()
	var output bytes.Buffer
	self := rig.Need(os.Executable())(t)
	child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	child.Env = append(os.Environ(), fmt.Sprintf("%s=%s", setupVariable, rig.Need(json.Marshal(setup))(t)))
	child.Stdout, child.Stderr, child.ExtraFiles = &output, &output, []*os.File{theirs}
	if err := errors.Join(child.Start(), theirs.Close()); err != nil {
		t.Fatal(err)
	}

	// Reports go on being read after the signal, until the child's end of the pipe closes.
	lines := json.NewDecoder(reports)
	for n := 1; ; n++ {
		var r report
		err := lines.Decode(&r)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			t.Fatal(err)
		}
		if n == moment.report {
			time.AfterFunc(moment.delay, func() { _ = child.Process.Signal(syscall.SIGKILL) })
		}
		hear(r)
	}
	err = child.Wait()
	status, _ := child.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signal() != syscall.SIGKILL || output.Len() > 0 {
		t.Fatalf("the child failed before it was killed: %v\n%s", err, &output)
	}
}
