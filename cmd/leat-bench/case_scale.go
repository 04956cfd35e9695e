package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat"
)

// jobVariable names, in a child's environment, the one job that it is there for.
const jobVariable = "LEAT_BENCH_JOB"

// jobs each run in a process of their own, so that its peak memory is theirs.
var jobs = map[string]func(*bench, *leatLog, sessionLog){
	"appends": func(b *bench, store *leatLog, l sessionLog) {
		l.each(func(rows []row) { store.append(0, rows) })
		check(store.db.Seal(b.ctx))
	},
	"reads": func(b *bench, store *leatLog, l sessionLog) {
		for range 20_000 {
			store.getAny(l)
		}
		expect("rows", countRows(store.db.Scan(b.ctx, "rows")), l.rows)
	},
}

func (l *leatLog) getAny(of sessionLog) {
	want := of.row(rand.IntN(of.rows))
	if got := must(l.streams[0].Get(l.b.ctx, want.Session, want.Line)); len(got) != 1 || got[0] != want {
		check(fmt.Errorf("got %v, want %v", got, want))
	}
}

// processCount returns a figure that Linux keeps of this process, or 0 on another system.
func processCount(field string) float64 {
	text, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0
	}
	words := strings.Fields(string(text))
	return must(strconv.ParseFloat(words[slices.Index(words, field+":")+1], 64))
}

// runJob runs a job, and prints the process's peak memory. The parent cannot use the figure that the
// system gives it, which may be the parent's own from before the exec.
func runJob(ctx context.Context, job string, o options, stdout io.Writer) error {
	b := &bench{ctx: ctx, options: o}
	defer b.release()
	return attempt(func() {
		jobs[job](b, b.leat(b.openAt(o.dir), 1), sessionLog{rows: o.rows})
		fmt.Fprint(stdout, processCount("VmHWM")*1024/1e6)
	})
}

func (b *bench) peakOf(job, dir string, l sessionLog) float64 {
	child := exec.CommandContext(b.ctx, must(os.Executable()), "--dir", dir, "--rows", strconv.Itoa(l.rows))
	child.Env = append(os.Environ(), jobVariable+"="+job)
	child.Stderr = b.notes
	return must(strconv.ParseFloat(string(must(child.Output())), 64))
}

// scale compares a store that has ten times the history with one that has the history.
func scale(b *bench) {
	if processCount("VmHWM") == 0 {
		b.note("skipped: peak memory is read from Linux's /proc")
		return
	}
	large, small := sessionLog{rows: 10 * b.rows}, sessionLog{rows: b.rows}
	largeDir, smallDir := b.tempDir(), b.tempDir()
	for _, job := range []string{"appends", "reads"} {
		b.part("memory-"+job, func(b *bench) {
			b.against(unit{"MB", true}, "a-tenth", b.peakOf(job, largeDir, large), b.peakOf(job, smallDir, small))
		})
	}
	b.part("open", func(b *bench) {
		b.compare(milliseconds, 5, b.opening("leat", largeDir), b.opening("a-tenth", smallDir))
	})
	b.part("get", func(b *bench) {
		getting := func(name, dir string, l sessionLog) side {
			// The files are read once first, so that neither side waits for the disk.
			for _, path := range must(filepath.Glob(filepath.Join(dir, "segments", "*"))) {
				file := must(os.Open(path))
				must(io.Copy(io.Discard, file))
				check(file.Close())
			}
			store := b.leat(b.openAt(dir), 1)
			return timing(name, func() { store.getAny(l) })
		}
		b.compare(milliseconds, 7, getting("leat", largeDir, large), getting("a-tenth", smallDir, small))
	})
}

func (b *bench) opening(name, dir string) side {
	return timing(name, func() { check(must(leat.Open(b.ctx, dir)).Close()) })
}

func manyStreams(b *bench) {
	const rows, makers = 50, 256
	store := func(streams int) string {
		dir := b.tempDir()
		db := b.openAt(dir)
		together(makers, func(first int) {
			for i := first; i < streams; i += makers {
				must(must(leat.Declare[row](b.ctx, db, fmt.Sprint("s", i))).Append(b.ctx, sessionLog{}.slice(0, rows)))
			}
		})
		check(db.Close())
		return dir
	}
	many, one := store(b.rows/1000), store(1)
	b.part("open", func(b *bench) { b.compare(milliseconds, 5, b.opening("leat", many), b.opening("one-stream", one)) })
	b.part("query", func(b *bench) {
		querying := func(name, dir string) side {
			db := b.openAt(dir)
			return timing(name, func() {
				expect("rows", countRows(db.Query(b.ctx, "SELECT * FROM s0 WHERE value >= 0")), rows)
			})
		}
		b.compare(milliseconds, 5, querying("leat", many), querying("one-stream", one))
	})
}
