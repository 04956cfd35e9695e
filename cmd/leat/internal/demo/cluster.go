package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// Cluster is a tour of three nodes, each a process of its own, whose leader is killed under load.
type Cluster struct {
	Out                 io.Writer
	Program, Dir, Token string // the leat command, an empty directory, and what the nodes ask of their clients
	// Serving, if it is set, is told the nodes' URLs after the tour. They then run until the context ends.
	Serving func(urls []string) error
	Tell    func(notice string) // is told what happens meanwhile

	tour  tour
	nodes []*node
	fail  context.CancelCauseFunc
}

const (
	startLimit = 2 * time.Minute
	killEvery  = 20 * time.Second // while it serves
	downFor    = 5 * time.Second
)

// Run takes the tour, and fails if any row is lost or repeated. No node outlives it.
func (c *Cluster) Run(parent context.Context) (err error) {
	ctx, fail := context.WithCancelCause(parent)
	c.fail, c.tour.out = fail, c.Out
	defer func() {
		if err != nil && parent.Err() == nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		fail(nil)
		_ = c.tour.close() // every write has been answered, or has failed
		for _, n := range c.nodes {
			n.kill()
		}
	}()
	for _, step := range []func(context.Context) error{c.planNodes, c.startAll, c.failOver, c.serve} {
		if err := cmp.Or(step(ctx), c.tour.failed); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) dial(ctx context.Context, nodes ...*node) (*leat.DB, error) {
	return leat.Dial(ctx, strings.Join(urlsOf(nodes), ","),
		leat.WithToken(c.Token), leat.WithLogger(slog.New(slog.DiscardHandler)))
}

func urlsOf(nodes []*node) (urls []string) {
	for _, n := range nodes {
		urls = append(urls, n.url())
	}
	return urls
}

// retry repeats what fails until a node has started.
func retry(ctx context.Context, step func() error) error {
	for began := time.Now(); ; {
		err := step()
		if err == nil || time.Since(began) > startLimit {
			return err
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cluster) startAll(ctx context.Context) error {
	t := &c.tour
	t.say("1. Start three nodes, each a `leat serve` with a temporary directory of its own.")
	for _, n := range c.nodes {
		if err := c.start(ctx, n); err != nil {
			return err
		}
	}
	err := retry(ctx, func() (err error) {
		t.db, err = c.dial(ctx, c.nodes...)
		return err
	})
	if err != nil {
		return err
	}
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	for _, n := range c.nodes {
		t.say("   %s  %s  %s", n.name, n.url(), map[bool]string{false: "follower", true: "leader"}[n == leader])
	}
	t.logs, err = leat.Declare[line](ctx, t.db, "logs")
	return err
}

// leader waits until every node has a vote, and one leads.
func (c *Cluster) leader(ctx context.Context) (leader *node, err error) {
	err = retry(ctx, func() error {
		status, err := c.tour.db.Status(ctx)
		if err != nil {
			return err
		}
		leader = nil
		for _, n := range c.nodes {
			switch member := status.Cluster.Find(n.peer); {
			case member == nil || member.Role == messages.RoleLearner:
				return leat.ErrUnavailable.Errorf("node %s has not joined the cluster", n.name)
			case member.Role == messages.RoleLeader:
				leader = n
			}
		}
		if leader == nil {
			return leat.ErrUnavailable.Errorf("the cluster has no leader")
		}
		return nil
	})
	return leader, err
}

func (c *Cluster) failOver(ctx context.Context) error {
	t := &c.tour
	t.say("\n2. Run %d writers and a subscriber, on a client that knows all three addresses.", sessions)
	l := startLoad(ctx, t.logs, c.fail)
	defer l.stop()
	if err := l.await(ctx, commitsAround); err != nil {
		return err
	}
	killed, err := c.leader(ctx)
	if err != nil {
		return err
	}
	t.say("\n3. Kill the leader, %s, with writes in flight.", killed.name)
	killed.kill()
	if err := l.await(ctx, commitsAround); err != nil {
		return err
	}
	next, err := c.leader(ctx)
	if err != nil {
		return err
	}
	written, err := l.finish(ctx)
	if err != nil {
		return err
	}
	t.say("   %s now leads. The longest pause in writes was %s, and no call failed.",
		next.name, l.longestPause.Round(time.Millisecond))
	t.say("   The subscriber got all %d acknowledged lines, once each and in order.", len(written))

	t.say("\n4. Start %s again, and read each node's own copy.", killed.name)
	if err := c.start(ctx, killed); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := c.compare(ctx, n, written); err != nil {
			return err
		}
		t.say("   %s has the same %d lines.", n.name, len(written))
	}
	t.say("\nNothing was lost or repeated.")
	return nil
}

func (c *Cluster) compare(ctx context.Context, n *node, want []line) error {
	var got []line
	err := retry(ctx, func() error {
		db, err := c.dial(ctx, n)
		if err != nil {
			return err
		}
		defer db.Close()
		rows, err := db.Scan(ctx, "logs")
		if err == nil {
			got, err = leat.Collect[line](rows)
		}
		return err
	})
	if err == nil && !slices.Equal(got, want) {
		return wrong("the %d lines of node %s are not the %d that were acknowledged", len(got), n.name, len(want))
	}
	return err
}

// serve keeps the cluster busy, and its leader changing, for the console to show.
func (c *Cluster) serve(ctx context.Context) error {
	if c.Serving == nil {
		return nil
	}
	shop, err := OpenShop(ctx, c.tour.db)
	if err != nil {
		return err
	}
	var traffic sync.WaitGroup
	defer traffic.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	traffic.Go(func() { shop.Run(ctx, func(err error) { c.Tell("-- " + err.Error()) }) })
	err = c.Serving(urlsOf(c.nodes))
	for err == nil {
		err = c.replaceLeader(ctx)
	}
	if errors.Is(context.Cause(ctx), context.Canceled) { // which is how it is meant to end
		return nil
	}
	return err
}

func (c *Cluster) replaceLeader(ctx context.Context) error {
	if err := sleep(ctx, killEvery-downFor); err != nil {
		return err
	}
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	leader.kill()
	c.Tell(fmt.Sprintf("Killed the leader, %s. It starts again in %s.", leader.name, downFor))
	if err := sleep(ctx, downFor); err != nil {
		return err
	}
	return c.start(ctx, leader)
}
