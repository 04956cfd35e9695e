//go:build cgo && unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/leatdb/leat"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"leat": main}) }

func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Values[childrenKey{}] = map[string]*child{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"fails": fails, "misused": misused, "capture": capture, "expand": expand, "latin1": latin1,
			"spoil": spoil, "hold": hold, "until": until,
			"spawn": spawn, "expect": expect, "send": sendSignal, "signal": signalChild, "certify": certify,
			"http": httpGet, "squat": squat, "actor": actorAppend,
		},
	})
}

// fails CODE PATTERN ARGS… runs leat, which must exit with status 1 and one line on stderr.
func fails(ts *testscript.TestScript, _ bool, args []string) {
	checkFailure(ts, 1, args[0], args[1], args[2:])
}

// misused PATTERN ARGS… is fails for a mistake in the command line, whose status is 2.
func misused(ts *testscript.TestScript, _ bool, args []string) {
	checkFailure(ts, 2, "invalid", args[0], args[1:])
}

func checkFailure(ts *testscript.TestScript, status int, code, pattern string, args []string) {
	err := ts.Exec("leat", args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != status {
		ts.Fatalf("leat ended with %v, want exit status %d", err, status)
	}
	want := `\Aleat: ` + code + `: .*` + pattern + `.*\n\z`
	if !regexp.MustCompile(want).MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("stderr does not match %s", want)
	}
}

// capture NAME PATTERN sets a variable to the pattern's group, at its first match in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// expand FILE N replaces each … in a file with N letters.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	replaceIn(ts, args[0], "…", strings.Repeat("x", n))
}

// latin1 FILE… saves each é as the one byte that it is in Latin-1.
func latin1(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		replaceIn(ts, file, "é", "\xe9")
	}
}

// spoil FILE WORD puts a word in upper case wherever a file has it.
func spoil(ts *testscript.TestScript, _ bool, args []string) {
	replaceIn(ts, args[0], args[1], strings.ToUpper(args[1]))
}

func replaceIn(ts *testscript.TestScript, file, from, to string) {
	ts.Check(os.WriteFile(ts.MkAbs(file), []byte(strings.ReplaceAll(ts.ReadFile(file), from, to)), 0o600))
}

// hold DIR keeps a store open until the transcript ends.
func hold(ts *testscript.TestScript, _ bool, args []string) {
	db, err := leat.Open(context.Background(), ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Defer(func() { ts.Check(db.Close()) })
}

// until PATTERN close|interrupt STATUS INPUT ARGS… runs leat with INPUT on a pipe that
// stays open. After the first line that matches, it closes leat's stdout or interrupts it.
func until(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "leat", args[4:]...)
	command.Dir = ts.MkAbs(".")
	command.Env = []string{"TMPDIR=" + ts.Getenv("TMPDIR")}
	command.Stderr = ts.Stderr()
	stdin, err := command.StdinPipe()
	ts.Check(err)
	stdout, err := command.StdoutPipe()
	ts.Check(err)
	ts.Check(command.Start())
	if args[3] != "" {
		_, err = io.WriteString(stdin, args[3]+"\n")
		ts.Check(err)
	}
	pattern, seen := regexp.MustCompile(args[0]), false
	lines := bufio.NewScanner(stdout)
	for !seen && lines.Scan() {
		fmt.Fprintln(ts.Stdout(), lines.Text())
		seen = pattern.MatchString(lines.Text())
	}
	if args[1] == "close" {
		ts.Check(stdout.Close())
	} else {
		ts.Check(command.Process.Signal(os.Interrupt))
	}
	err = command.Wait()
	if status := strconv.Itoa(command.ProcessState.ExitCode()); !seen || status != args[2] {
		ts.Fatalf("saw the line: %t; leat ended with %v, want exit status %s", seen, err, args[2])
	}
}
