//go:build cgo && unix

package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var damageCases = flag.Int("damage-cases", 24, "how many damaged copies of a store every command is run on")

type outcome struct {
	status         int
	stdout, stderr string
}

func runIn(dir, input string, args ...string) outcome {
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(input), stdout: &stdout, stderr: &stderr}
	status := a.run(append([]string{"--dir", dir}, args...))
	return outcome{status, stdout.String(), stderr.String()}
}

func jsonLines(count, width int) (lines string) {
	for i := range count {
		lines += fmt.Sprintf("{\"id\":%d,\"body\":\"%0*d\"}\n", i, width, i)
	}
	return lines
}

// variedStore returns the file of a store with small and large commits, marks, and a dropped stream.
func variedStore(t *testing.T) []byte {
	dir := t.TempDir()
	const create = "CREATE STREAM logs (id BIGINT NOT NULL, body TEXT) IDENTITY (id); " +
		"CREATE STREAM gone (id BIGINT, body TEXT)"
	for _, o := range []outcome{
		runIn(dir, "", "sql", create),
		runIn(dir, jsonLines(40, 200), "append", "logs", "--batch=2", "--producer=p"),
		runIn(dir, jsonLines(40, 20), "append", "gone", "--batch=10"),
		runIn(dir, jsonLines(100, 200), "ingest", "bulk", "-", "--create"),
		runIn(dir, "", "sql", "DROP STREAM gone"),
	} {
		if o.status != 0 {
			t.Fatal(o.stderr)
		}
	}
	file, err := os.ReadFile(filepath.Join(dir, "leat.db"))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

var (
	corruptLine = regexp.MustCompile(`\Aleat: corrupt: leat\.db.*\n\z`)
	receiptTime = regexp.MustCompile(`"ts":.*`)
)

// runAll runs every command on a store with this file, and returns how they ended and the file afterwards.
func runAll(t *testing.T, file []byte) (outcomes []outcome, after []byte) {
	dir := t.TempDir()
	path := filepath.Join(dir, "leat.db")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"verify"}, {"ls"}, {"describe", "logs"}, {"get", "logs", "id=7"}, {"tail", "logs", "--from=1", "--no-follow"},
		{"sql", "SELECT * FROM logs UNION ALL SELECT * FROM bulk ORDER BY ALL"},
		{"append", "logs"}, {"ingest", "bulk", "-", "--create"},
	} {
		o := runIn(dir, jsonLines(1, 1), args...)
		if args[0] == "append" || args[0] == "ingest" {
			o.stdout = receiptTime.ReplaceAllString(o.stdout, "")
		}
		outcomes = append(outcomes, o)
	}
	after, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return outcomes, after
}

func TestEveryCommandOnADamagedStoreIsRightOrCorrupt(t *testing.T) {
	whole, random := variedStore(t), rand.New(rand.NewPCG(3, 4))
	want, _ := runAll(t, whole)
	if i := slices.IndexFunc(want, func(o outcome) bool { return o.status != 0 || o.stdout == "" }); i >= 0 {
		t.Fatalf("command %d on a sound store: %+v", i, want[i])
	}
	used, refused := len(bytes.TrimRight(whole, "\x00")), 0
	for n := range *damageCases {
		file := slices.Clone(whole)
		at := random.IntN(used) * min(n/3, 1) // the first case of each kind of damage is at byte 0
		switch n % 3 {
		case 0:
			file = file[:at]
		case 1:
			clear(file[at&^511:][:512])
		case 2:
			file[at] ^= 1 << random.IntN(8)
		}
		got, after := runAll(t, file)
		if slices.Equal(got, want) {
			continue
		}
		refused++
		for i, o := range got {
			if o.status != exitFailure || !corruptLine.MatchString(o.stderr) || i > 0 && o.stdout != "" {
				t.Errorf("case %d at byte %d, command %d: %+.300v", n, at, i, o)
			}
		}
		if !bytes.Equal(after, file) {
			t.Errorf("case %d at byte %d: the refused file was changed", n, at)
		}
	}
	t.Logf("%d cases, %d refused", *damageCases, refused)
}
