package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// soaking is a mixed load whose data stays the same size, so that anything else that grows is a leak.
type soaking struct {
	*bench
	local, remote *leat.DB
	rounds        atomic.Int64
}

// soak compares the least that the process held in the last quarter of its time with that in the second.
func soak(b *bench) {
	s := &soaking{bench: b, local: b.open()}
	url := b.serve(s.local)
	s.remote = b.dialAt(url)
	b.leat(s.local, 1)
	b.accounts(s.local, 10_000, 0, 10_000)
	must(s.local.Exec(b.ctx, `ALTER STREAM rows SET RETENTION INTERVAL 30 SECONDS;
		ALTER TABLE accounts SET RETENTION INTERVAL 30 SECONDS;
		CREATE MATERIALIZED VIEW owners AS SELECT owner, sum(balance) AS total FROM accounts GROUP BY owner;
		ALTER MATERIALIZED VIEW owners SET RETENTION INTERVAL 30 SECONDS`))
	workers := []func(*leat.DB){
		s.append, s.append, s.appendBatch, s.upsert, s.subscribe, s.subscribe, s.watch, s.query, s.createAndDrop,
		func(*leat.DB) {
			client := must(leat.Dial(b.ctx, url, leat.WithToken(token)))
			s.append(client)
			check(client.Close())
		},
	}
	var samples [][4]float64
	began := time.Now()
	together(len(workers)+1, func(i int) {
		for time.Since(began) < b.duration && b.ctx.Err() == nil {
			if i == len(workers) {
				time.Sleep(b.duration / 80)
				files, _ := os.ReadDir("/proc/self/fd")
				samples = append(samples, [4]float64{
					memoryInUse() / 1e6,
					processCount("VmRSS") * 1024 / 1e6,
					float64(runtime.NumGoroutine()),
					float64(len(files)),
				})
				if b.profile != "" && len(samples)%10 == 0 {
					file := must(os.Create(fmt.Sprint(b.profile, ".", len(samples))))
					check(errors.Join(pprof.WriteHeapProfile(file), file.Close()))
				}
				elapsed := time.Since(began).Round(time.Second)
				b.note("%v: %d rounds, %.0f", elapsed, s.rounds.Load(), samples[len(samples)-1])
				continue
			}
			workers[i]([]*leat.DB{s.local, s.remote}[rand.IntN(2)])
			s.rounds.Add(1)
			time.Sleep(20 * time.Millisecond)
		}
	})
	check(b.ctx.Err())
	measures := [][2]string{{"heap", "MB"}, {"resident", "MB"}, {"goroutines", "goroutines"}, {"files", "open files"}}
	for i, what := range measures {
		least := func(quarter int) float64 {
			lowest := samples[quarter*len(samples)/4][i]
			for _, sample := range samples[quarter*len(samples)/4 : (quarter+1)*len(samples)/4] {
				lowest = min(lowest, sample[i])
			}
			return lowest
		}
		b.part(what[0], func(b *bench) { b.against(unit{what[1], true}, "earlier", least(3), least(1)) })
	}
}

func (s *soaking) write(db *leat.DB, rows int) {
	must(must(leat.Use[row](s.ctx, db, "rows")).Append(s.ctx, sessionLog{}.slice(rand.IntN(100_000), rows)))
}

func (s *soaking) append(db *leat.DB)      { s.write(db, 1) }
func (s *soaking) appendBatch(db *leat.DB) { s.write(db, batchRows) }

func (s *soaking) upsert(db *leat.DB) {
	id := rand.IntN(10_000)
	must(must(leat.UseTable[account](s.ctx, db, "accounts")).Upsert(s.ctx, []account{accountOf(id, id)}))
	must(db.Exec(s.ctx, "UPDATE accounts SET balance = balance + 1 WHERE id = ?", rand.IntN(10_000)))
}

type steps = iter.Seq2[messages.Commit, error]

// briefly follows something for a moment. It may fall behind the retention, or see its relation dropped.
func (s *soaking) briefly(follow func(context.Context) steps) {
	ctx, cancel := context.WithTimeout(s.ctx, time.Duration(rand.IntN(200))*time.Millisecond)
	defer cancel()
	for _, err := range follow(ctx) {
		expected := errors.Is(err, leat.ErrTrimmed) || errors.Is(err, leat.ErrDropped) ||
			errors.Is(err, leat.ErrNotFound)
		if ctx.Err() == nil && !expected {
			check(err)
		}
	}
}

func (s *soaking) subscribe(db *leat.DB) {
	session := sessionLog{}.row(rand.IntN(100_000)).Session
	options := [][]leat.ReadOption{nil, {leat.FromStart(), leat.Key(session)}}[rand.IntN(2)]
	s.briefly(func(ctx context.Context) steps { return db.Subscribe(ctx, "rows", options...) })
	s.briefly(func(ctx context.Context) steps { return db.Subscribe(ctx, "owners") })
}

func (s *soaking) watch(db *leat.DB) {
	sql := []string{
		"SELECT * FROM accounts WHERE id < 100",
		"SELECT owner, count(*) FROM accounts GROUP BY 1",
		"SELECT * FROM owners ORDER BY total DESC, owner LIMIT 5",
	}[rand.IntN(3)]
	s.briefly(func(ctx context.Context) steps { return db.Live(ctx, "STREAM "+sql) })
}

func (s *soaking) query(db *leat.DB) {
	snapshot := must(db.Snapshot(s.ctx))
	defer snapshot.Close()
	countRows(snapshot.Query(s.ctx, "SELECT line, count(*) FROM rows GROUP BY 1"))
	expect("owners", countRows(snapshot.Scan(s.ctx, "owners")), 5000)
	time.Sleep(200 * time.Millisecond)
}

func (s *soaking) createAndDrop(db *leat.DB) {
	name := fmt.Sprint("scratch", s.rounds.Load())
	must(db.Exec(s.ctx, fmt.Sprintf(`CREATE STREAM %[1]s (n BIGINT) KEY (n);
		CREATE MATERIALIZED VIEW %[1]s_total AS SELECT sum(n) AS n FROM %[1]s;
		INSERT INTO %[1]s FROM range(1000); FROM %[1]s_total`, name)))
	check(db.Seal(s.ctx, name))
	// The catalog's rows would otherwise look like a leak, until there were enough of them to be sealed.
	if rand.IntN(100) == 0 {
		check(db.Seal(s.ctx, "leat_catalog"))
	}
	s.briefly(func(ctx context.Context) steps { return db.Subscribe(ctx, name, leat.Named(name+"_reader")) })
	must(db.Exec(s.ctx, fmt.Sprintf("FROM %[1]s; DROP STREAM %[1]s CASCADE", name)))
}
