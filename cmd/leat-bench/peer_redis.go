package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// redisLog is Redis streams, in a redis-server of the benchmark's own on loopback.
type redisLog struct {
	client *redis.Client
	keys   []string
}

// redis returns nil if there is no redis-server to start.
func (b *bench) redis(streams int) log {
	path, err := exec.LookPath("redis-server")
	if err != nil {
		b.note("Redis is skipped: there is no redis-server on the PATH")
		return nil
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().(*net.TCPAddr)
	check(free.Close())
	dir := b.tempDir()
	server := exec.Command(path, "--bind", "127.0.0.1", "--port", strconv.Itoa(address.Port), "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0")
	check(server.Start())
	b.cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	for deadline := time.Now().Add(peerTimeout); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", address.String())
		if err == nil {
			check(conn.Close())
			break
		}
		if time.Now().After(deadline) {
			check(fmt.Errorf("redis-server does not start: %w", err))
		}
	}
	// With a connection for each writer, Redis syncs once for all that it has read.
	options := &redis.Options{Addr: address.String(), PoolSize: manyWriters, ReadTimeout: peerTimeout}
	r := &redisLog{client: redis.NewClient(options)}
	b.cleanup(func() { _ = r.client.Close() })
	for i := range streams {
		r.keys = append(r.keys, fmt.Sprint("rows", i))
	}
	return r
}

func (*redisLog) name() string { return "redis" }

func (r *redisLog) append(stream int, rows []row) {
	ctx := context.Background()
	add := func(to redis.Cmdable, row *row) error {
		return to.XAdd(ctx, &redis.XAddArgs{Stream: r.keys[stream], Values: []any{"r", row.encode()}}).Err()
	}
	if len(rows) == 1 {
		check(add(r.client, &rows[0]))
		return
	}
	must(r.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		for i := range rows {
			check(add(tx, &rows[i]))
		}
		return nil
	}))
}
