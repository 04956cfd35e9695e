//go:build cgo && unix

package docs_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

var (
	// server matches the addresses in the manual. The test replaces them with that of its own server.
	server  = regexp.MustCompile(`http://127\.0\.0\.1:7420|https://leat\.example\.com:7420`)
	command = strings.NewReplacer("go run ./cmd/leat ", "leat ", "bin/leat ", "leat ")
	// nodeURL matches those of a cluster's nodes, which the script's function leat replaces.
	nodeURL   = regexp.MustCompile(`https://host[1-5]:7420`)
	toolchain = regexp.MustCompile(`(?m)^(\w+=\S+ )*(go|make|tar|bin/leat-\w+) `)
	target    = regexp.MustCompile(`(?m)^make ([\w-]+)`)
	folder    = regexp.MustCompile(`(?m)^go (?:run|test|install) .*?(\./[\w/-]+)`)
	leatLine  = regexp.MustCompile(`(?m)^leat .*\n`)
	timestamp = regexp.MustCompile(`"ts":"[^"]*"`)
)

// folders starts the location of each archive in the manual. The test puts those in its own directory.
const folders = "file:///mnt/"

// Each page is run as one shell session in an empty directory: see testdata/session.sh.
// A JSON block directly below a command is what that command must print.
func TestSQLAndShellBlocksRun(t *testing.T) {
	for _, tool := range []string{"bash", "curl", "gzip", "openssl"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	bin := buildCommand(t)
	givens, err := txtar.ParseFile("testdata/given.txtar")
	check(t, err)
	for _, p := range manual(t) {
		t.Run(p.path, func(t *testing.T) {
			t.Parallel()
			printed := strings.Split(runSession(t, bin, scriptOf(t, p, givens.Files)), "\n")
			for _, b := range p.blocks {
				if b.adjoins && b.language == "json" {
					checkOutput(t, p, b, printed)
				}
			}
		})
	}
}

// checkOutput fails unless the lines of a block were printed, in order. Their times may differ.
func checkOutput(t *testing.T, p page, b block, printed []string) {
	t.Helper()
	anyTime := timestamp.ReplaceAllString(b.text, `"ts":"…"`)
	shown := strings.Split(strings.TrimSpace(anyTime), "\n")
	if line, found := missing(shown, printed); found {
		t.Errorf("%s:%d: nothing printed %s:\n%s", p.path, b.line, line, strings.Join(printed, "\n"))
	}
}

func buildCommand(t *testing.T) (dir string) {
	t.Helper()
	// The go command caches a test's result until a file that the test has looked at changes.
	// Looking at every source file makes a change to the command run this test again.
	for _, path := range filesIn(t, root, ".go") {
		_, _ = os.Stat(path)
	}
	dir = t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", dir, root+"/cmd/leat")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

// scriptOf returns a page's SQL and shell blocks as one script. givens has scripts that set up what a
// section takes for granted, and each goes before the first block under its heading.
func scriptOf(t *testing.T, p page, givens []txtar.File) string {
	t.Helper()
	var script strings.Builder
	script.WriteString(read(t, "testdata/session.sh"))
	givens = slices.Clone(givens)
	for _, b := range p.blocks {
		if b.language != "sql" && b.language != "sh" {
			continue
		}
		i := slices.IndexFunc(givens, func(f txtar.File) bool { return f.Name == p.path+"#"+b.anchor })
		if i >= 0 {
			script.Write(givens[i].Data)
			givens = slices.Delete(givens, i, i+1)
		}
		fmt.Fprintf(&script, "echo '%s:%d:'\n", p.path, b.line)
		if b.language == "sql" {
			fmt.Fprintf(&script, "leat sql <<'END'\n%sEND\n", b.text)
			continue
		}
		text := server.ReplaceAllLiteralString(command.Replace(b.text), "${server}")
		if toolchain.MatchString(text) {
			checkNames(t, p, b)
			text = strings.Join(leatLine.FindAllString(text, -1), "")
		}
		if strings.Contains(nodeURL.ReplaceAllString(strings.ReplaceAll(text, folders, ""), ""), "://") {
			t.Fatalf("%s:%d: the block has an address that is not the test's own", p.path, b.line)
		}
		script.WriteString(strings.ReplaceAll(text, folders, "file://$PWD/"))
	}
	return script.String()
}

// checkNames checks that a block's make targets and folders exist. Lines that build, test or
// install Leat itself are too slow to run, so this is their only check.
func checkNames(t *testing.T, p page, b block) {
	t.Helper()
	for _, match := range target.FindAllStringSubmatch(b.text, -1) {
		if !strings.Contains(read(t, root+"/Makefile"), "\n"+match[1]+":") {
			t.Errorf("%s:%d: the Makefile has no target %s", p.path, b.line, match[1])
		}
	}
	for _, match := range folder.FindAllStringSubmatch(b.text, -1) {
		if _, err := os.Stat(filepath.Join(root, match[1])); err != nil {
			t.Errorf("%s:%d: %v", p.path, b.line, err)
		}
	}
}

func runSession(t *testing.T, bin, script string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir = t.TempDir()
	shell.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + shell.Dir, "TMPDIR=" + shell.Dir}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	out, err := shell.CombinedOutput()
	if err != nil || strings.Contains(string(out), `{"op":"error"`) {
		t.Fatalf("the session ended with %v:\n%s", err, out)
	}
	return string(out)
}
