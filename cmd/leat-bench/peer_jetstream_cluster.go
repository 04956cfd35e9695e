package main

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// These are far shorter than the client's defaults, so that a pause is the servers' and not the client's.
const (
	retryWait   = 10 * time.Millisecond
	publishWait = 250 * time.Millisecond
)

// jetStreamCluster is three NATS servers with SyncAlways, and a stream with a replica on each.
type jetStreamCluster struct {
	*jetStream
	nodes
}

func serveNATSNode(_ *bench, setup nodeSetup) {
	portOf := func(address string) int { return must(net.ResolveTCPAddr("tcp", address)).Port }
	s := must(server.NewServer(&server.Options{
		JetStream: true, StoreDir: setup.Dir, SyncAlways: true,
		ServerName: strconv.Itoa(setup.Index), Host: "127.0.0.1", Port: portOf(setup.Clients[setup.Index]),
		Cluster: server.ClusterOpts{Name: "bench", Host: "127.0.0.1", Port: portOf(setup.Peers[setup.Index])},
		Routes:  server.RoutesFromStr("nats://" + strings.Join(setup.Peers, ",nats://")),
		NoLog:   true, NoSigs: true, MaxPending: 1 << 30,
	}))
	s.Start()
	if !s.ReadyForConnections(peerTimeout) {
		check(errors.New("the NATS server does not start"))
	}
}

func (b *bench) jetStreamCluster() *jetStreamCluster {
	c := &jetStreamCluster{
		jetStream: &jetStream{b: b, label: "jetstream", subjects: []string{"rows"}},
		nodes:     b.startNodes(nodeSetup{System: "jetstream"}),
	}
	c.connect(0)
	b.eventually(func(ctx context.Context) {
		c.first = must(c.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "ROWS", Subjects: c.subjects, Replicas: clusterSize,
			Storage: jetstream.FileStorage, AllowAtomicPublish: true,
		}))
	})
	b.eventually(func(ctx context.Context) {
		followers := must(c.first.Info(ctx)).Cluster.Replicas
		current := slices.DeleteFunc(followers, func(p *jetstream.PeerInfo) bool { return !p.Current })
		expect("current followers", len(current), clusterSize-1)
	})
	leader := c.leader()
	c.conn.Close()
	c.connect(leader)
	c.first = must(c.js.Stream(b.ctx, "ROWS"))
	expect("the client's server", must(strconv.Atoi(c.conn.ConnectedServerName())), leader)
	return c
}

func (c *jetStreamCluster) connect(first int) {
	c.conn = must(nats.Connect(strings.Join(c.urls("nats", first), ","), nats.DontRandomize(),
		nats.MaxReconnects(-1), nats.ReconnectWait(retryWait), nats.ReconnectJitter(0, 0)))
	c.b.cleanup(c.conn.Close)
	c.js = must(jetstream.New(c.conn, jetstream.WithDefaultTimeout(peerTimeout)))
}

func (c *jetStreamCluster) leader() (index int) {
	c.b.eventually(func(ctx context.Context) { index = must(strconv.Atoi(must(c.first.Info(ctx)).Cluster.Leader)) })
	return index
}

// appendOnce gives the message an id, by which the stream knows a repeat.
func (c *jetStreamCluster) appendOnce(number int, rows []row) {
	for began := time.Now(); ; time.Sleep(retryWait) {
		ctx, cancel := context.WithTimeout(c.b.ctx, publishWait)
		_, err := c.js.Publish(ctx, c.subjects[0], rows[0].encode(),
			jetstream.WithMsgID(strconv.Itoa(number)), jetstream.WithRetryAttempts(0))
		cancel()
		if err == nil || c.b.ctx.Err() != nil || time.Since(began) > peerTimeout {
			check(err)
			return
		}
	}
}

func (c *jetStreamCluster) stored(take func(*row)) {
	var count uint64
	var consumer jetstream.Consumer
	c.b.eventually(func(ctx context.Context) {
		count = must(c.first.Info(ctx)).State.Msgs
		consumer = must(c.first.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{}))
	})
	messages := must(consumer.Messages(jetstream.PullMaxMessages(10_000)))
	defer messages.Stop()
	for range count {
		r := decodeRow(must(messages.Next(jetstream.NextMaxWait(peerTimeout))).Data())
		take(&r)
	}
}
