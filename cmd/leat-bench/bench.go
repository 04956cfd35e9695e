package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
)

type benchCase struct {
	name, about string
	run         func(*bench)
	long        bool
}

// bench is what a case runs with. The run as a whole has one too, which holds what cases share.
type bench struct {
	ctx context.Context
	options
	out, notes io.Writer

	name     string
	shared   *bench
	history  *history
	cleanups []func()
}

// failure is the panic that ends a case at its first error, since a figure is worth nothing after one.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// expect ends a case whose work gave a wrong answer.
func expect(what string, got, want int) {
	if got != want {
		check(fmt.Errorf("%s: got %d, want %d", what, got, want))
	}
}

// attempt runs work, and returns the error that check ended it with, if any.
func attempt(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			f, ours := cause.(failure)
			if !ours {
				panic(cause)
			}
			err = f.error
		}
	}()
	work()
	return nil
}

// together runs n goroutines, and waits for them.
func together(n int, work func(i int)) {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return attempt(func() { work(i) }) })
	}
	check(group.Wait())
}

func (b *bench) run(c benchCase) error {
	own := &bench{ctx: b.ctx, options: b.options, out: b.out, notes: b.notes, name: c.name, shared: b}
	defer own.release()
	if !b.json {
		fmt.Fprintf(b.out, "\n%s: %s\n", c.name, c.about)
	}
	return attempt(func() { c.run(own) })
}

// part runs a part of a case, which has a name and resources of its own.
func (b *bench) part(name string, run func(*bench)) {
	name = b.name + "/" + name
	own := &bench{ctx: b.ctx, options: b.options, out: b.out, notes: b.notes, name: name, shared: b.shared}
	defer own.release()
	if !b.json {
		fmt.Fprintf(b.out, " %s\n", own.name)
	}
	run(own)
}

func (b *bench) cleanup(do func()) { b.cleanups = append(b.cleanups, do) }

func (b *bench) release() {
	for _, do := range slices.Backward(b.cleanups) {
		do()
	}
	b.cleanups = nil
}

func (b *bench) tempDir() string {
	dir := must(os.MkdirTemp(b.dir, "leat-bench"))
	b.cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (b *bench) note(format string, args ...any) { fmt.Fprintf(b.notes, "  ("+format+")\n", args...) }
