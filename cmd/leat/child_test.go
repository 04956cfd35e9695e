//go:build cgo && unix

package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"time"
)

// hangLimit ends a wait that would otherwise hang the whole run.
const hangLimit = 2 * time.Minute

// child is a run of leat in the background. Its stdout and stderr are kept as one.
type child struct {
	trails  bool // its output may still be on its way when it has ended, as a terminal's is
	command *exec.Cmd
	ended   chan struct{}
	printed chan struct{} // has a value if the output has grown

	mu     sync.Mutex
	output []byte
	seen   int // how much of the output expect has passed
}

func startChild(dir string, env []string, args ...string) (*child, error) {
	c := &child{command: exec.Command("leat", args...), ended: make(chan struct{}), printed: make(chan struct{}, 1)}
	c.command.Dir, c.command.Env = dir, env
	c.command.Stdout, c.command.Stderr = c, c
	if err := c.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(c.ended)
		_ = c.command.Wait() // end reports the status
	}()
	return c, nil
}

func (c *child) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.output = append(c.output, p...)
	select {
	case c.printed <- struct{}{}:
	default:
	}
	return len(p), nil
}

func (c *child) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.output)
}

// expect waits for a pattern's next match in the output, and returns its last group.
func (c *child) expect(pattern string) (string, error) {
	limit := time.After(hangLimit)
	over, ended := false, c.ended
	if c.trails {
		ended = nil
	}
	for {
		text := c.text()[c.seen:]
		if at := regexp.MustCompile(pattern).FindStringSubmatchIndex(text); at != nil {
			c.seen += at[1]
			return text[at[len(at)-2]:at[len(at)-1]], nil
		}
		if over {
			return "", fmt.Errorf("%s printed nothing more that matches %s:\n%s", c.command, pattern, c.text())
		}
		select {
		case <-c.printed:
		case <-ended:
			over = true
		case <-limit:
			over = true
		}
	}
}

// end sends a signal, which may be 0 for none, and returns the exit status: -1 if it was killed.
func (c *child) end(signal syscall.Signal) int {
	_ = c.command.Process.Signal(signal) // it may have ended
	defer time.AfterFunc(hangLimit, func() { _ = c.command.Process.Kill() }).Stop()
	<-c.ended
	return c.command.ProcessState.ExitCode()
}
