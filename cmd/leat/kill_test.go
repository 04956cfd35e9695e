//go:build cgo && unix

package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/remote"
)

// This file has the faults. The load, and what must come of it, is in kill_load_test.go.

var killCount = flag.Int("kills", 2,
	"how many times the kill test kills the server, and cuts the link, for each way of connecting")

// serverProcess is `leat serve` in a process of its own, behind a proxy.
type serverProcess struct {
	t       *testing.T
	dir     string
	front   *proxy
	pattern string // finds the address that front leads to
	process *child
}

func (v *serverProcess) start() {
	var err error
	v.process, err = startChild(v.dir, []string{"TMPDIR=" + os.TempDir()},
		"serve", "--insecure", "--listen", "127.0.0.1:0", "--actors", "127.0.0.1:0")
	if err != nil {
		v.t.Fatal(err)
	}
	address, err := v.process.expect(v.pattern)
	if err != nil {
		v.t.Fatal(err)
	}
	v.front.leadTo(address)
}

func (v *serverProcess) end(signal syscall.Signal, want int) {
	status := v.process.end(signal)
	v.front.leadTo("")
	if status != want {
		v.t.Fatalf("the server ended with status %d:\n%s", status, v.process.text())
	}
}

func newServerProcess(t *testing.T, pattern string) *serverProcess {
	v := &serverProcess{t: t, dir: t.TempDir(), front: newProxy(t), pattern: pattern}
	t.Cleanup(func() {
		if v.process != nil {
			v.process.end(syscall.SIGKILL)
		}
	})
	v.start()
	return v
}

func TestKillsAndCutsNeitherLoseNorRepeatARow(t *testing.T) {
	t.Run("Dial", func(t *testing.T) {
		v := newServerProcess(t, `serving at http://(\S+)\n`)
		db, err := leat.Dial(t.Context(), "http://"+v.front.address(), leat.WithPatience(hangLimit))
		if err != nil {
			t.Fatal(err)
		}
		runWithFaults(t, v, db, v.front, fromTarget)
	})
	t.Run("Connect", func(t *testing.T) {
		v, back, system := newServerProcess(t, `actors at (\S+)\n`), newProxy(t), quietSystem()
		address := freePort(t)
		back.leadTo(address)
		node, err := remote.Start(system, address, remote.Insecure(), remote.Advertise(back.address()))
		if err != nil {
			t.Fatal(err)
		}
		defer node.Close()
		db, err := leat.Connect(t.Context(), system, v.front.address(), leat.WithPatience(hangLimit))
		if err != nil {
			t.Fatal(err)
		}
		runWithFaults(t, v, db, back, toTarget)
	})
}

func freePort(t *testing.T) string {
	p := newProxy(t)
	defer p.socket.Close()
	return p.address()
}

// runWithFaults runs the load on db, while it cuts the link and kills the server by turns.
// The server's replies pass through the proxy replies, in the direction way.
func runWithFaults(t *testing.T, v *serverProcess, db *leat.DB, replies *proxy, way int) {
	defer db.Close()
	l := startLoad(t, db)
	// Each fault comes when every writer and subscriber is at work again. Two in three first lose
	// some requests or some replies, so that the client cannot know what was stored.
	strike := func(fault func()) {
		l.awaitProgress()
		var swallowed <-chan struct{}
		switch rand.IntN(3) {
		case 0:
			swallowed = replies.swallow(way)
		case 1:
			swallowed = v.front.swallow(toTarget)
		}
		if swallowed != nil {
			l.await(swallowed, "traffic")
		}
		time.Sleep(rand.N(10 * time.Millisecond)) // to vary the moment, and not to wait for anything
		fault()
	}
	for range *killCount {
		strike(func() {
			v.front.cut()
			replies.cut()
		})
		strike(func() {
			v.end(syscall.SIGKILL, -1)
			replies.cut()
			v.start()
		})
	}
	l.awaitProgress()
	t.Logf("%d kills and %d cuts: %s", *killCount, *killCount, l.finish())
	v.end(syscall.SIGTERM, 0)
	if _, err := leat.Verify(t.Context(), v.dir+"/leat-data"); err != nil {
		t.Error(err)
	}
}

// Above the commit limit a client keeps no copy of an ingest, so it cannot send it again.
func TestAKillInALargeIngestStoresNoneOfIt(t *testing.T) {
	v := newServerProcess(t, `serving at http://(\S+)\n`)
	db, err := leat.Dial(t.Context(), "http://"+v.front.address(), leat.WithPatience(hangLimit))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	events, err := leat.Declare[event](t.Context(), db, "events")
	if err != nil {
		t.Fatal(err)
	}
	const rows, killAt = 6000, 5500
	filler := strings.Repeat("x", 16<<10)
	reached, restarted := make(chan struct{}), make(chan struct{})
	ended := make(chan error, 1)
	go func() {
		_, err := events.Ingest(t.Context(), func(yield func(event, error) bool) {
			for n := int64(1); n <= rows && yield(event{"ingest", n, filler}, nil); n++ {
				if n == killAt {
					close(reached)
					<-restarted
				}
			}
		})
		ended <- err
	}()
	select {
	case <-reached:
	case err := <-ended:
		t.Fatalf("the ingest ended before the kill: %v", err)
	}
	v.end(syscall.SIGKILL, -1)
	v.start()
	close(restarted)
	if err := <-ended; !errors.Is(err, leat.ErrUnavailable) {
		t.Errorf("the ingest gave %v", err)
	}
	if receipt, err := events.Append(t.Context(), []event{{Writer: "after"}}); err != nil || receipt.First != 1 {
		t.Errorf("the next row is number %d: %v", receipt.First, err)
	}
}

func TestATailThatDoesNotFollowGivesUpOnADeadServer(t *testing.T) {
	v := newServerProcess(t, `serving at http://(\S+)\n`)
	url := "http://" + v.front.address()
	// It is far more than the connection and the pipe hold, so the tail is still reading at the kill.
	fill := "CREATE STREAM logs (body TEXT); INSERT INTO logs SELECT repeat('x', 20000) FROM range(500)" +
		strings.Repeat("; INSERT INTO logs FROM logs LIMIT 500", 4)
	if output, err := exec.Command("leat", "sql", fill, "--url", url, "--patience", "1m").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	var stderr strings.Builder
	tail := exec.CommandContext(ctx, "leat",
		"tail", "logs", "--from", "1", "--no-follow", "--url", url, "--patience", "3s")
	tail.Stderr = &stderr
	stdout, err := tail.StdoutPipe()
	if err := errors.Join(err, tail.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := io.CopyN(io.Discard, stdout, 1000); err != nil {
		t.Fatal(err, tail.Wait(), &stderr)
	}
	v.end(syscall.SIGKILL, -1)
	_, _ = io.Copy(io.Discard, stdout)
	err = tail.Wait()
	unavailable := regexp.MustCompile(`\Aleat: unavailable: .*\n\z`)
	if tail.ProcessState.ExitCode() != 1 || !unavailable.MatchString(stderr.String()) {
		t.Errorf("it ended with %v, and said: %s", err, &stderr)
	}
}
