package entity_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/entity"
)

var kills = flag.Int("kills", 10, "how many times to kill the process")

const victimDir, victimLife = "LEAT_ENTITY_VICTIM_DIR", "LEAT_ENTITY_VICTIM_LIFE"

// report is a line from the victim: a command that it is about to send, or the answer to one.
type report struct {
	Key     string
	Move    move
	State   *ledger
	Refused bool
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimDir); dir != "" {
		victim(dir, os.Getenv(victimLife))
	}
	os.Exit(m.Run())
}

func restless() entity.Behavior[ledger, move, moved] {
	b := timedLedgers()
	b.SnapshotEvery, b.IdleAfter = 7, time.Millisecond
	return b
}

// victim has two holders compete for a few entities, until it is killed or its test has gone.
func victim(dir, life string) {
	ctx := context.Background()
	db := must(leat.Open(ctx, dir))
	must(leat.Declare[audited](ctx, db, "audit"))
	var mu sync.Mutex
	tell := func(r report) {
		mu.Lock()
		defer mu.Unlock()
		must(0, json.NewEncoder(os.Stdout).Encode(r))
	}
	for holder := range 2 {
		entities := must(entity.Start(ctx, db, restless()))
		for client := range 4 {
			go func() {
				random := rand.New(rand.NewPCG(rand.Uint64(), 0))
				for i := 0; ; i++ {
					r := report{Key: fmt.Sprint(rand.IntN(6)), Move: move{
						Tag: fmt.Sprint(life, "/", holder, client, i), Cents: rand.Int64N(21) - 10,
						Parts: 1 + rand.IntN(3), timing: randomTiming(random, 5*time.Millisecond),
					}}
					tell(r)
					state, err := entities.Do(ctx, r.Key, r.Move, entity.Once(r.Move.Tag))
					r.Refused = errors.Is(err, ErrOverdrawn)
					if !r.Refused {
						r.State = new(must(state, err))
					}
					tell(r)
				}
			}()
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

// runAndKill returns the last report of each command.
func runAndKill(t *testing.T, dir string, life int) map[string]report {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), victimDir+"="+dir, fmt.Sprint(victimLife, "=", life)), os.Stderr
	defer must(cmd.StdinPipe()).Close()
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	reports, left := map[string]report{}, 10+rand.IntN(300)
	for ; lines.Scan(); left-- {
		if left == 0 {
			must(0, cmd.Process.Kill())
		}
		var r report
		must(0, json.Unmarshal(lines.Bytes(), &r))
		reports[r.Move.Tag] = r
	}
	if err := cmd.Wait(); left >= 0 {
		t.Fatalf("the process ended before it was killed: %v", err)
	}
	return reports
}

func TestAKillLosesNoAnsweredCommandAndRepeatsNone(t *testing.T) {
	t.Parallel()
	dir, ctx, doubts, doubtsStored := t.TempDir(), t.Context(), 0, 0
	counts := map[string]int{}
	for life := range *kills {
		reports := runAndKill(t, dir, life)
		db := open(t, dir)
		entities := start(t, db, restless())
		read := func() history {
			return must(historyOf(must(leat.Collect[entity.Record](must(db.Scan(ctx, "ledgers"))))))
		}
		h := read()
		for tag, r := range reports {
			switch {
			case r.Refused && h.parts[tag] > 0,
				r.State != nil && h.stored[tag] != *r.State,
				h.parts[tag] > 0 && h.parts[tag] != r.Move.Parts:
				t.Fatalf("life %d: %+v, with the state %+v, is stored as %d events and the state %+v",
					life, r, r.State, h.parts[tag], h.stored[tag])
			case r.State == nil && !r.Refused:
				doubts++
				doubtsStored += min(h.parts[tag], 1)
				_, err := entities.Do(ctx, r.Key, r.Move, entity.Once(tag))
				if err != nil && (h.parts[tag] > 0 || !errors.Is(err, ErrOverdrawn)) {
					t.Fatalf("life %d: repeating %s: %v", life, tag, err)
				}
			}
		}
		awaitTimers(t, db, "ledgers")
		h = read()
		must(0, timedStore{
			records: rowsOf[timedRecord](t, db, "ledgers", leat.Columns(recordColumns...)),
			audit:   rowsOf[timedAudit](t, db, "audit", leat.Columns(auditColumns...)),
			due:     rowsOf[dueRow](t, db, "ledgers_due"),
			states:  rowsOf[stateRow](t, db, "ledgers_state"),
		}.check(h, counts))
		for key := range h.states {
			must(0, h.endsWith(key, must(entities.Read(ctx, key))))
		}
		entities.Stop()
		must(0, db.Close())
	}
	if counts["timer handled"] == 0 {
		t.Error("no timer's command was handled")
	}
	t.Logf("%d commands were in doubt and sent again, of which %d had been stored", doubts, doubtsStored)
}
