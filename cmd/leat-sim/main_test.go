package main

import (
	"io"
	"regexp"
	"strings"
	"testing"
)

func TestTheLastLineEndsInADigest(t *testing.T) {
	for args, want := range map[string]string{
		"--seed 7":           `\nseed 7: ok, \d{3} operations, digest [0-9a-f]{16}\n$`,
		"--seed 7 --trace":   `(?s)leat-committer.* <- .*\nseed 7: ok, \d{3} operations, digest [0-9a-f]{16}\n$`,
		"--cluster --seed 7": `(?s)path: leader elected\n.*seed 7: ok, \d+ operations, digest [0-9a-f]{16}\n$`,
		"--seed 3 --seeds 4": `(?s)\d+  fault: .*\d+  path: .*\n` +
			`seeds 3 to 6: ok, \d{4} operations, digest [0-9a-f]{16}\n$`,
	} {
		var first, again strings.Builder
		status := run(strings.Fields(args), &first, io.Discard)
		if status != 0 || !regexp.MustCompile(want).MatchString(first.String()) {
			t.Errorf("%s exits with %d, and prints:\n%s", args, status, &first)
		}
		run(strings.Fields(args), &again, io.Discard)
		if again.String() != first.String() {
			t.Errorf("%s prints something else the second time", args)
		}
	}
}

func TestMisuseExitsWith2(t *testing.T) {
	for _, args := range []string{"--seeds 0", "--seed x", "7", "--seeds 2 --trace"} {
		if status := run(strings.Fields(args), io.Discard, io.Discard); status != 2 {
			t.Errorf("%s exits with %d", args, status)
		}
	}
}
