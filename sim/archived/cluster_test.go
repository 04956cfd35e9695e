package archived_test

import (
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/clustertest"
	"github.com/leatdb/leat/sim/internal/rig"
)

// Package cluster's own tests have the rest. This one has SQL, Iceberg tables and a reader.
func TestAClustersArchiveServesEveryKindOfReaderAcrossAChangeOfLeader(t *testing.T) {
	lone := outsideBubble(t)
	events := lone.addEvicted()
	lone.OK(lone.Close())
	c := clustertest.Open(t, 0)
	first := c.Add()
	first.Dir = lone.Dir
	first.Start()
	c.Add().Start()
	c.Add().Start()
	c.AwaitVoters(3)
	at := func(n *clustertest.Node) store {
		r := *lone.Rig
		r.DB, r.Dir = n.DB, n.Dir
		r.Events = rig.Need(leat.Use[rig.Event](r.Ctx, n.DB, "events"))(lone)
		return store{&r, lone.bucket}
	}
	reader := at(first).reader().Follow(leat.FromStart())
	read := reader.Replay()
	bases := lone.bucket.objects("bases")

	first.Stop()
	s := at(c.Leader())
	later := s.addSegments(1)
	s.exec("CREATE MATERIALIZED VIEW totals AS SELECT sum(n)::BIGINT AS total FROM events")
	s.sync()
	all := len(events) + len(later)
	for _, n := range c.Running() {
		s := at(n)
		c.Await("the cache's size", func() bool { return s.diskBytes() <= smallCache })
		rig.Same(s, "the sum", rig.Need(s.trySum(""))(s), sumTo(all))
		rig.Same(s, "the view", rig.Need(leat.Select[int64](s.Ctx, s.DB, "SELECT total FROM totals"))(s), sumTo(all))
	}
	rig.Same(s, "the reader's rows", rig.RowsIn(append(read, reader.Through(uint64(all))...)), s.Scan())
	rig.Same(s, "the bases", lone.bucket.objects("bases"), bases)
	s.checkTable()
	rig.Same(s, "the restored rows", s.restore().Scan(), s.Scan())
}

func TestANodesDirectoryOpenedAloneReadsItsArchiveAndWritesNothing(t *testing.T) {
	rig.InCluster(t, func(r *rig.Rig) {
		s := attach(r)
		events := s.addSegments(2)
		s.setCache(1)
		time.Sleep(10 * time.Second) // on the bubble's clock
		rig.Same(s, "the bytes on a follower's disk", s.diskBytes(), 0)
		for _, n := range r.Cluster.Nodes {
			s.OK(n.Close())
		}
		s.bucket.fail(func(q request) error {
			if q.writes("") || q.method == "delete" {
				t.Errorf("the archive was sent a %s", q.method)
			}
			return q.do()
		})
		alone := *r
		alone.DB = rig.Need(leat.Open(s.Ctx, s.Dir))(s)
		defer func() { s.OK(alone.DB.Close()) }()
		alone.Events = rig.Need(leat.Use[rig.Event](s.Ctx, alone.DB, "events"))(s)
		s.Rig = &alone
		rig.Same(s, "the rows", s.Scan(), events)
		rig.Same(s, "the state", s.status().State, messages.ArchiveFenced)
		s.Refused(s.DB.TakeOverArchive(s.Ctx, leat.Archive{}), leat.ErrUnavailable, "alone")
	})
}
