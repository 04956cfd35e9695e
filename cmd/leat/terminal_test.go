//go:build cgo && unix

package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// terminal is a run of leat that has a pseudo-terminal to itself.
type terminal struct {
	*child
	t        *testing.T
	keyboard *os.File
	device   *os.File
}

// onTerminal starts leat in a directory, which is its home too. Standard output is the terminal unless stdout is set.
func onTerminal(t *testing.T, dir string, stdout io.Writer, args ...string) terminal {
	t.Helper()
	keyboard, device, err := pty.Open()
	if err != nil {
		t.Skipf("there are no pseudo-terminals: %v", err)
	}
	c := &child{command: exec.Command("leat", args...), ended: make(chan struct{}), printed: make(chan struct{}, 1)}
	c.trails = true
	c.command.Dir, c.command.Env = dir, []string{"TERM=xterm", "HOME=" + dir, "TMPDIR=" + dir}
	c.command.Stdin, c.command.Stdout, c.command.Stderr = device, device, device
	if stdout != nil {
		c.command.Stdout = stdout
	}
	c.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 200}); err != nil {
		t.Fatal(err)
	}
	if err := c.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(c, keyboard) }() // until the terminal is closed
	go func() {
		defer close(c.ended)
		_ = c.command.Wait() // end reports the status
	}()
	t.Cleanup(func() {
		c.end(syscall.SIGKILL)
		device.Close()
		keyboard.Close()
	})
	return terminal{c, t, keyboard, device}
}

// press types keys, and waits for a pattern on the screen.
func (s terminal) press(keys, pattern string) {
	s.t.Helper()
	if _, err := s.keyboard.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	if _, err := s.expect(pattern); err != nil {
		s.t.Fatal(err)
	}
}

func (s terminal) endsWith(signal syscall.Signal, want int) {
	s.t.Helper()
	if status := s.end(signal); status != want {
		s.t.Fatalf("the exit status is %d, want %d:\n%s", status, want, s.text())
	}
}

const (
	ctrlC, ctrlD, upArrow = "\x03", "\x04", "\x1b[A"
	nextPrompt            = `\n[^\n]*leat> `
)

func TestShellCompletesRecallsAndEscapes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := onTerminal(t, dir, nil, "sql")
	s.press("", nextPrompt)
	s.press("CREATE STREAM logs (session_id\tTEXT);\r", nextPrompt)
	s.press("INSERT INTO lo\t VALUES (chr(27) || '[31m' || chr(10));\r", nextPrompt)
	s.press("DROP STREAM logs\r", `\n[^\n]*\.\.\. `)
	// The editor prints its prompt before it takes Ctrl-C as a key. Its echo of another key shows that it does.
	s.press("x", "x")
	s.press(ctrlC, nextPrompt)
	s.press("sel\t ses\t -- a note\r", `\n[^\n]*\.\.\. `)
	s.press("FROM logs;\r", `\n\\x1b\[31m\\n\r`+nextPrompt)
	s.press("erase FROM logs\r", `\n[^\n]*\.\.\. `)
	s.press("WHERE session_id = 'planted';\r", nextPrompt)
	s.press(ctrlD, "")
	s.endsWith(0, 0)
	history, err := os.ReadFile(filepath.Join(dir, ".local/state/leat/history"))
	if err != nil || strings.Contains(string(history), "planted") {
		t.Errorf("the history should have no erasure, and is %q, %v", history, err)
	}

	s = onTerminal(t, dir, nil, "sql")
	s.press("", nextPrompt)
	s.press(upArrow, `select session_id FROM logs;`)
	s.press("\r", `\n\\x1b\[31m`)
	info, err := os.Stat(filepath.Join(dir, ".local/state/leat/history"))
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history is not a private file: %v", err)
	}
}

const withinPrompt = `\n[^\n]*leat \(transaction\)> `

func TestShellShowsAnOpenTransactionAndRollsItBackAtItsEnd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := onTerminal(t, dir, nil, "sql")
	s.press("", nextPrompt)
	s.press("CREATE STREAM s (n BIGINT); BEGIN; INSERT INTO s VALUES (1);\r", withinPrompt)
	s.press("COMMIT;\r", nextPrompt)
	s.press("BEGIN; INSERT INTO s VALUES (2);\r", withinPrompt)
	s.press("exit\r", "the open transaction is rolled back")
	s.endsWith(0, 0)
	onTerminal(t, dir, nil, "sql", "SELECT sum(n) AS n FROM s", "--format", "jsonl").press("", `\{"n":1\}`)
}

func TestShellCommitsNoTransactionInWhichAStatementFailed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := onTerminal(t, dir, nil, "sql")
	s.press("", nextPrompt)
	s.press("CREATE STREAM s (n BIGINT NOT NULL); BEGIN; INSERT INTO s VALUES (1);\r", withinPrompt)
	s.press("INSERT INTO s VALUES (NULL);\r", `end it with ROLLBACK\r`+withinPrompt)
	s.press("COMMIT;\r", `start again with BEGIN\r`+nextPrompt)
	s.press("BEGIN; INSERT INTO s VALUES (2); COMMIT;\r", nextPrompt)
	s.press("exit\r", "")
	s.endsWith(0, 0)
	onTerminal(t, dir, nil, "sql", "SELECT sum(n) AS n FROM s", "--format", "jsonl").press("", `\{"n":2\}`)
}

func TestLongStatementShowsProgressAndStopsAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := onTerminal(t, dir, nil, "sql")
	s.press("", nextPrompt)
	s.press("SELECT sum(hash(i)) FROM range(1e15::BIGINT) r(i);\r", `running, \d+s`)
	s.press(ctrlC, `\x1b\[Kinterrupted\r`+nextPrompt)
	editing, err := term.GetState(int(s.device.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	s.endsWith(syscall.SIGTERM, exitInterrupted)
	if after, err := term.GetState(int(s.device.Fd())); err == nil && *after == *editing {
		t.Error("the terminal is left as the editor had it")
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "leat-*")); len(left) > 0 {
		t.Errorf("the shell left %q", left)
	}
}

func TestShellWithRedirectedOutputOutlivesCtrlC(t *testing.T) {
	t.Parallel()
	var results strings.Builder
	s := onTerminal(t, t.TempDir(), &results, "sql")
	s.press("", "leat> ")
	s.press("SELECT 1\r", `\.\.\. `)
	s.press(ctrlC, "leat> ")
	s.press("SELECT 2 AS n;\r", "leat> ")
	s.press(ctrlD, "")
	s.endsWith(0, 0)
	if results.String() != `{"n":2}`+"\n" {
		t.Errorf("the results are %q", results.String())
	}
}

func TestCtrlCEndsAWriteToAPipeThatIsNotRead(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	s := onTerminal(t, t.TempDir(), writer, "sql", "SELECT repeat('x', 4000000)")
	if _, err := reader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	s.endsWith(syscall.SIGINT, exitInterrupted)
}
