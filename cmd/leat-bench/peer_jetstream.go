package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// jetStream is a NATS server in this process, with file storage and one replica. A row is a message.
type jetStream struct {
	b        *bench
	label    string
	conn     *nats.Conn
	js       jetstream.JetStream
	first    jetstream.Stream
	subjects []string
	batches  atomic.Int64
}

type jetStreamOptions struct {
	streams  int
	unsynced bool // its default: it syncs every two minutes
	loopback bool // otherwise the client has a pipe in memory
}

const peerTimeout = time.Minute

func (b *bench) jetStream(o jetStreamOptions) *jetStream {
	s := must(server.NewServer(&server.Options{
		JetStream: true, StoreDir: b.tempDir(), SyncAlways: !o.unsynced,
		Host: "127.0.0.1", Port: server.RANDOM_PORT, DontListen: !o.loopback,
		NoLog: true, NoSigs: true, MaxPending: 1 << 30,
	}))
	s.Start()
	b.cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(peerTimeout) {
		check(errors.New("the NATS server does not start"))
	}
	j := &jetStream{b: b, label: map[bool]string{false: "jetstream", true: "jetstream-unsynced"}[o.unsynced]}
	if o.loopback {
		j.conn = must(nats.Connect(s.ClientURL()))
	} else {
		j.conn = must(nats.Connect("", nats.InProcessServer(s)))
	}
	b.cleanup(j.conn.Close)
	j.js = must(jetstream.New(j.conn, jetstream.WithDefaultTimeout(peerTimeout)))
	for i := range max(o.streams, 1) {
		j.subjects = append(j.subjects, fmt.Sprint("rows", i))
		stream := must(j.js.CreateStream(b.ctx, jetstream.StreamConfig{
			Name: strings.ToUpper(j.subjects[i]), Subjects: j.subjects[i : i+1],
			Storage: jetstream.FileStorage, AllowAtomicPublish: true,
		}))
		if i == 0 {
			j.first = stream
		}
	}
	return j
}

func (j *jetStream) name() string { return j.label }

// append sends several rows as an atomic batch.
func (j *jetStream) append(stream int, rows []row) {
	var id string
	if len(rows) > 1 {
		id = strconv.FormatInt(j.batches.Add(1), 36)
	}
	for i := range rows {
		m := &nats.Msg{Subject: j.subjects[stream], Data: rows[i].encode()}
		if id != "" {
			m.Header = nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
		}
		if i < len(rows)-1 {
			check(j.conn.PublishMsg(m))
			continue
		}
		if id != "" {
			m.Header["Nats-Batch-Commit"] = []string{"1"}
		}
		must(j.js.PublishMsg(j.b.ctx, m))
	}
}

// load stores rows as quickly as it can, to be read later.
func (j *jetStream) load(rows []row) {
	for i := range rows {
		must(j.js.PublishAsync(j.subjects[0], rows[i].encode(), jetstream.WithStallWait(peerTimeout)))
	}
	<-j.js.PublishAsyncComplete()
}

// follow uses an ordered consumer, which needs no acknowledgements and is its quickest.
func (j *jetStream) follow(fromStart bool, take func(*row)) func() {
	config := jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverAllPolicy}
	if !fromStart {
		config.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		config.OptStartSeq = must(j.first.Info(j.b.ctx)).State.LastSeq + 1
	}
	consumer := must(j.first.OrderedConsumer(j.b.ctx, config))
	var r row
	consuming := must(consumer.Consume(func(m jetstream.Msg) {
		r = decodeRow(m.Data())
		take(&r)
	}, jetstream.PullMaxMessages(10_000)))
	return func() {
		name := consumer.CachedInfo().Name
		consuming.Stop()
		_ = j.first.DeleteConsumer(j.b.ctx, name) // or it would expire
	}
}
