//go:build unix

package program

import (
	"os/exec"
	"syscall"
)

// isolate gives a command a session of its own. The terminal's Ctrl-C then does not cut it short, and stopping it
// reaches all that it has started. The result kills what is left of that.
func isolate(command *exec.Cmd) (killRest func()) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	return func() { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) } // it fails if nothing is left
}
