//go:build cgo && linux

package main

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
)

var csvMegabytes = flag.Int("csv-mb", 100, "the size of BenchmarkIngestCSV's file")

// BenchmarkIngestCSV sets the command against DuckDB copying the same file to Parquet.
func BenchmarkIngestCSV(b *testing.B) {
	dir := b.TempDir()
	path, store := filepath.Join(dir, "orders.csv"), filepath.Join(dir, "store")
	writeOrders(b, path, *csvMegabytes*1e6)
	for b.Loop() {
		// The commands go first: a child's peak memory counts this process's at its start.
		create := timeIngest(b, "create", "ingest", "orders", path, "--dir", store, "--create")
		declared := timeIngest(b, "declared", "ingest", "orders", path, "--dir", store)
		duck := timeDuckDB(b, path)
		b.ReportMetric(float64(create)/float64(duck), "create/duckdb")
		b.ReportMetric(float64(declared)/float64(duck), "declared/duckdb")
	}
}

func writeOrders(b *testing.B, path string, size int) {
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	w, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	cities := []string{"Seattle", "Zürich", "São Paulo", "Osaka", "Lagos", `"Washington, D.C."`}
	written, _ := w.WriteString("id,placed,customer,city,quantity,price,paid,note\n") // Flush reports any failure
	for id := int64(0); written < size && err == nil; id++ {
		var n int
		n, err = fmt.Fprintf(w, "%d,%s,c%06d,%s,%d,%d.%02d,%t,order %x by the web shop\n",
			id, time.Unix(1.7e9+id, 0).UTC().Format(time.DateTime), random.IntN(1e6), cities[random.IntN(len(cities))],
			random.IntN(100), random.IntN(1000), random.IntN(100), random.IntN(2) == 0, random.Uint32())
		written += n
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	if err := file.Sync(); err != nil {
		b.Fatal(err)
	}
}

func processorTime(usage *syscall.Rusage) time.Duration {
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func timeIngest(b *testing.B, label string, args ...string) time.Duration {
	command, start := exec.CommandContext(b.Context(), "leat", args...), time.Now()
	if printed, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, printed)
	}
	took, usage := time.Since(start), command.ProcessState.SysUsage().(*syscall.Rusage)
	b.ReportMetric(took.Seconds(), label+"-s")
	b.ReportMetric(processorTime(usage).Seconds(), label+"-cpu-s")
	b.ReportMetric(float64(usage.Maxrss>>10), label+"-MiB")
	return took
}

func timeDuckDB(b *testing.B, path string) time.Duration {
	var db capi.Database
	var conn capi.Connection
	var result capi.Result
	if capi.Open(":memory:", &db) == capi.StateError || capi.Connect(db, &conn) == capi.StateError {
		b.Fatal("DuckDB does not open")
	}
	defer capi.Close(&db)
	defer capi.Disconnect(&conn)
	defer capi.DestroyResult(&result)
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &before) // it fails only for bad arguments
	quoted, start := strings.ReplaceAll(path, "'", "''"), time.Now()
	if capi.Query(conn, fmt.Sprintf("COPY (FROM '%s') TO '%[1]s.parquet'", quoted), &result) == capi.StateError {
		b.Fatal(capi.ResultError(&result))
	}
	took := time.Since(start)
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	b.ReportMetric(took.Seconds(), "duckdb-s")
	b.ReportMetric((processorTime(&after) - processorTime(&before)).Seconds(), "duckdb-cpu-s")
	return took
}
