//go:build !unix

package program

import "os/exec"

// isolate does nothing here, so stopping a command kills its own process alone.
func isolate(*exec.Cmd) (killRest func()) { return func() {} }
