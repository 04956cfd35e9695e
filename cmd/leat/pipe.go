package main

import (
	"context"
	"io"
	"io/fs"
	"os"
	"time"
)

// pipeGrace is how long a pipe's reader has, after Ctrl-C, to take each further write.
const pipeGrace = time.Second

// pipe is standard output to another program. If that has stopped reading, as a pager does,
// a plain write would outlast Ctrl-C and keep the store locked.
type pipe struct {
	file      *os.File
	signalled context.Context
	buffer    []byte // a copy of the data, since an abandoned write goes on reading it
	abandoned bool
}

// stoppable returns w, as a [pipe] if it is one.
func stoppable(signalled context.Context, w io.Writer) io.Writer {
	switch w := w.(type) {
	case *pipe:
		w.signalled = signalled
	case *os.File:
		if info, err := w.Stat(); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
			return &pipe{file: w, signalled: signalled}
		}
	}
	return w
}

// unwrapped undoes [stoppable].
func unwrapped(w io.Writer) io.Writer {
	if p, piped := w.(*pipe); piped {
		return p.file
	}
	return w
}

func (p *pipe) Write(data []byte) (int, error) {
	if p.abandoned {
		return 0, errInterrupted
	}
	p.buffer = append(p.buffer[:0], data...)
	var n int
	ended := make(chan error, 1)
	go func() {
		var err error
		n, err = p.file.Write(p.buffer)
		ended <- err
	}()
	select {
	case err := <-ended:
		return n, err
	case <-p.signalled.Done():
	}
	select {
	case err := <-ended:
		return n, err
	case <-time.After(pipeGrace):
		p.abandoned = true
		return 0, errInterrupted
	}
}
