package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httptest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
)

// log is a store of rows in one or more streams, with every commit synced unless its name says otherwise.
type log interface {
	name() string
	// append returns once the rows are stored, as one commit. Any number of goroutines may call it.
	append(stream int, rows []row)
}

// feed is a log that delivers its first stream.
type feed interface {
	log
	// follow calls take with each row, from the first or from now, on one goroutine, until stop.
	// It is following by the time that it returns.
	follow(fromStart bool, take func(*row)) (stop func())
}

// leatLog is Leat through its public API, with the default options.
type leatLog struct {
	b       *bench
	db      *leat.DB
	streams []*leat.Stream[row]
}

func (b *bench) open() *leat.DB { return b.openAt(b.tempDir()) }

func (b *bench) openAt(dir string) *leat.DB {
	db := must(leat.Open(b.ctx, dir))
	b.cleanup(func() { _ = db.Close() })
	return db
}

// token admits this run's clients to the stores that it serves.
var token = rand.Text()

// serve returns a store's URL on loopback.
func (b *bench) serve(db *leat.DB) string {
	handler := must(web.NewHandler(db, web.WithToken(token, web.ReadWrite)))
	server := httptest.NewServer(handler)
	b.cleanup(func() {
		_ = handler.Shutdown(b.ctx)
		server.Close()
	})
	return server.URL
}

func (b *bench) dial(db *leat.DB) *leat.DB { return b.dialAt(b.serve(db)) }

func (b *bench) dialAt(url string) *leat.DB {
	client := must(leat.Dial(b.ctx, url, leat.WithToken(token)))
	b.cleanup(func() { _ = client.Close() })
	return client
}

func (b *bench) leat(db *leat.DB, streams int) *leatLog {
	l := &leatLog{b: b, db: db, streams: []*leat.Stream[row]{must(leat.Declare[row](b.ctx, db, "rows"))}}
	for i := 1; i < streams; i++ {
		l.streams = append(l.streams, must(leat.Declare[row](b.ctx, db, fmt.Sprint("rows", i))))
	}
	return l
}

// renew replaces the first stream with an empty one.
func (l *leatLog) renew() {
	check(l.db.Drop(l.b.ctx, "rows"))
	l.streams[0] = must(leat.Declare[row](l.b.ctx, l.db, "rows"))
}

func (*leatLog) name() string { return "leat" }

func (l *leatLog) append(stream int, rows []row) { must(l.streams[stream].Append(l.b.ctx, rows)) }

func (l *leatLog) follow(fromStart bool, take func(*row)) func() {
	var options []leat.ReadOption
	if fromStart {
		options = append(options, leat.FromStart())
	}
	ctx, cancel := context.WithCancel(l.b.ctx)
	commits := l.streams[0].Subscribe(ctx, options...)
	ended := make(chan error, 1)
	go func() {
		for commit, err := range commits {
			if err != nil {
				ended <- err
			}
			for i := range commit.Changes {
				take(&commit.Changes[i].Row)
			}
		}
	}()
	return func() {
		cancel()
		if err := <-ended; err != ctx.Err() { //nolint:errorlint // any other is a failure
			check(err)
		}
	}
}
