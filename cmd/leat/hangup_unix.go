//go:build unix

package main

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// onHangUp calls f if w is a pipe whose reader leaves. The watch lasts as long as the process.
func onHangUp(w io.Writer, f func()) {
	file, ok := unwrapped(w).(*os.File)
	if !ok {
		return
	}
	watched := []unix.PollFd{{Fd: int32(file.Fd())}}
	go func() {
		_, err := unix.Poll(watched, -1)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(watched, -1)
		}
		if err == nil && watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			f()
		}
	}()
}
