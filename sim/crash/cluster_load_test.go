//go:build linux

package crash_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

const (
	roamingClients = 6
	subscribers    = 3
	busyKeys       = 2    // at a time
	callsPerKey    = 1000 // roughly
)

// clusterLoad is a cluster's clients. Roaming ones know every node, and make every kind of call. Each node also has a
// reader that knows no other, so that reads go on at a node that is cut off or behind.
type clusterLoad struct {
	*processes
	began time.Time
	// damagedUntil is the time since then at which a node last had a flipped bit.
	damagedUntil atomic.Int64

	stopping           chan struct{}
	callers, followers sync.WaitGroup
	stopFollowing      context.CancelFunc
	serial             atomic.Uint64
	written            [roamingClients]atomic.Int64
	delivered          [subscribers]atomic.Int64
	deliveries         [subscribers][]posting // each is its subscriber's, until that has stopped

	mu      sync.Mutex
	calls   []keyCall
	guesses map[string]keyState // what each key was last seen to have, so that conditions are often right
}

// clusterClient is one connection to the cluster.
type clusterClient struct {
	name     string
	db       *leat.DB
	postings *leat.Stream[posting]
	balances *leat.Table[balance]
}

func dialNodes(ctx context.Context, nodes []*nodeProcess, options ...leat.Option) (*leat.DB, error) {
	var urls []string
	for _, n := range nodes {
		urls = append(urls, "http://"+n.forClients.address())
	}
	options = append(options,
		leat.WithToken(clusterToken), leat.WithPatience(hangLimit), leat.WithLogger(slog.New(slog.DiscardHandler)))
	return leat.Dial(ctx, strings.Join(urls, ","), options...)
}

func newClusterClient(ctx context.Context, name string, nodes []*nodeProcess, options ...leat.Option) (
	c *clusterClient, err error,
) {
	c = &clusterClient{name: name}
	if c.db, err = dialNodes(ctx, nodes, options...); err != nil {
		return nil, err
	}
	c.postings, err = leat.Use[posting](ctx, c.db, "postings")
	if err == nil {
		c.balances, err = leat.UseTable[balance](ctx, c.db, "balances")
	}
	if err != nil {
		return nil, errors.Join(err, c.db.Close())
	}
	return c, nil
}

func startClusterLoad(p *processes) *clusterLoad {
	l := &clusterLoad{processes: p, began: time.Now(), stopping: make(chan struct{}), guesses: map[string]keyState{}}
	rig.Need(leat.Declare[posting](p.ctx, p.admin, "postings"))(p.t)
	rig.Need(leat.DeclareTable[balance](p.ctx, p.admin, "balances"))(p.t)
	following, stop := context.WithCancel(p.ctx)
	l.stopFollowing = stop
	p.t.Cleanup(func() {
		p.abort(nil)
		l.callers.Wait()
		l.followers.Wait()
	})
	roaming := func(name string, i int) *clusterClient {
		first := i % smallCluster
		nodes := slices.Concat(p.nodes[first:], p.nodes[:first])
		c := rig.Need(newClusterClient(p.ctx, fmt.Sprint(name, i), nodes))(p.t)
		context.AfterFunc(p.ctx, func() { _ = c.db.Close() })
		return c
	}
	for i := range roamingClients {
		c := roaming("client", i)
		l.callers.Go(func() { l.roam(c, &l.written[i]) })
	}
	for i := range subscribers {
		c := roaming("subscriber", i)
		l.followers.Go(func() { l.subscribe(following, c, i) })
	}
	for _, n := range p.nodes {
		l.callers.Go(func() { l.readAt(n) })
	}
	l.callers.Go(l.seal)
	return l
}

// rest paces a client, so that the history stays small. It reports whether to go on.
func (l *clusterLoad) rest(about time.Duration) bool {
	select {
	case <-time.After(rand.N(2 * about)):
		return true
	case <-l.stopping:
	case <-l.ctx.Done():
	}
	return false
}

func (l *clusterLoad) roam(c *clusterClient, written *atomic.Int64) {
	kinds := slices.Concat(writeCalls, writeCalls, readCalls)
	for l.rest(10 * time.Millisecond) {
		if call := l.call(l.ctx, c, kinds); call.refusal == "" && slices.Contains(writeCalls, call.kind) {
			written.Add(1)
		}
	}
}

// readAt connects again whenever its node has failed it, since a client that has lost its server backs off.
func (l *clusterLoad) readAt(n *nodeProcess) {
	var options []leat.Option
	if *staleReader {
		options = append(options, leat.WithStaleReads())
	}
	for l.rest(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(l.ctx, 5*time.Second)
		if c, err := newClusterClient(ctx, "reader at "+n.name, []*nodeProcess{n}, options...); err == nil {
			for l.rest(15*time.Millisecond) && l.call(ctx, c, readCalls).refusal == "" {
				n.reads.Add(1)
			}
			_ = c.db.Close() // it has written nothing
		}
		cancel()
	}
}

// seal gives the nodes files to copy, merge and damage.
func (l *clusterLoad) seal() {
	for l.rest(time.Second) {
		began := time.Since(l.began)
		err := l.admin.Seal(l.ctx)
		if err != nil && !errors.Is(err, leat.ErrUnavailable) && !l.metDamage(began, err) {
			l.abort(fmt.Errorf("sealing: %w", err))
		}
	}
}

// metDamage reports whether a call has failed on a file that the test had damaged, and its node had yet to mend.
func (l *clusterLoad) metDamage(began time.Duration, err error) bool {
	return errors.Is(err, leat.ErrCorrupt) && int64(began) < l.damagedUntil.Load()
}

// subscribe leaves it to the client to resume after any fault but damage.
func (l *clusterLoad) subscribe(ctx context.Context, c *clusterClient, i int) {
	for ctx.Err() == nil {
		began := time.Since(l.began)
		for commit, err := range c.postings.Subscribe(ctx, leat.FromSeq(uint64(l.delivered[i].Load()+1))) {
			if err != nil && ctx.Err() == nil && !l.metDamage(began, err) {
				l.abort(fmt.Errorf("%s: %w", c.name, err))
			}
			for _, change := range commit.Changes {
				l.deliveries[i] = append(l.deliveries[i], change.Row)
				if want := l.delivered[i].Add(1); change.Seq != uint64(want) {
					l.abort(fmt.Errorf("%s got row %d in place of %d", c.name, change.Seq, want))
				}
			}
		}
		l.rest(50 * time.Millisecond)
	}
}

// call makes a call of one of some kinds, and records it.
func (l *clusterLoad) call(ctx context.Context, c *clusterClient, kinds []callKind) keyCall {
	call := l.choose(kinds)
	call.client, call.began = c.name, time.Since(l.began)
	err := c.perform(ctx, &call)
	call.end = time.Since(l.began)

	reads := slices.Contains(readCalls, call.kind)
	refusal, coded := errors.AsType[*leat.Error](err)
	switch {
	case err == nil:
	case ctx.Err() != nil, reads && (errors.Is(err, leat.ErrUnavailable) || errors.Is(err, leat.ErrUnsupported)):
		return keyCall{refusal: leat.ErrUnavailable}
	case l.metDamage(call.began, err):
		return keyCall{refusal: leat.ErrCorrupt} // so the history explains no row that it has stored
	case coded && !reads && slices.Contains(writeRefusals, error(refusal.Code)):
		call.refusal = refusal.Code
		if call.kind != callTransact {
			call.number = refusal.Actual
		}
	default:
		l.abort(fmt.Errorf("%+v: %w", call, err))
	}
	l.record(call)
	return call
}

var writeRefusals = []error{leat.ErrConflict, leat.ErrOutOfOrder, leat.ErrUnavailable, leat.ErrOutcomeUnknown}

func (l *clusterLoad) choose(kinds []callKind) keyCall {
	serial := l.serial.Add(1)
	key := fmt.Sprint("k", serial/(busyKeys*callsPerKey)*busyKeys+rand.Uint64N(busyKeys))
	call := keyCall{kind: kinds[rand.IntN(len(kinds))], row: posting{Key: key}}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch call.kind {
	case callProduce: // it repeats, goes on or skips
		call.given = max(l.guesses[key].mark+rand.Uint64N(3), 1)
		call.row.ID = fmt.Sprint("produced ", call.given)
	case callAppend, callAppendIf, callTransact:
		call.given, call.row.ID = l.guesses[key].last, fmt.Sprint("call ", serial)
	}
	return call
}

func (l *clusterLoad) record(call keyCall) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, call)
	guess := l.guesses[call.row.Key]
	guess.last = max(guess.last, call.seq)
	switch {
	case call.kind == callProduce && call.refusal == "":
		guess.mark = max(guess.mark, call.given)
	case call.kind == callMark:
		guess.mark = max(guess.mark, call.number)
	case call.kind == callLastSeq:
		guess.last = max(guess.last, call.number)
	}
	l.guesses[call.row.Key] = guess
}

// perform makes a call, and fills in its answer.
func (c *clusterClient) perform(ctx context.Context, call *keyCall) (err error) {
	key := call.row.Key
	var options []leat.WriteOption
	switch call.kind {
	case callLastSeq:
		call.number, err = c.postings.LastSeq(ctx, key)
		return err
	case callMark:
		call.number, _, err = c.postings.Mark(ctx, key)
		return err
	case callBalance:
		found, _, err := c.balances.Get(ctx, key)
		call.number = uint64(found.Total)
		return err
	case callScan:
		rows, err := rig.Gather(c.postings.Scan(ctx, leat.Key(key)))
		call.number = uint64(len(rows))
		return err
	case callSQL:
		rows, err := leat.Select[posting](ctx, c.db, "SELECT account, id FROM postings WHERE account = ?", key)
		call.number = uint64(len(rows))
		return err
	case callTransact:
		return c.db.Transact(ctx, func(tx *leat.Tx) error { return c.post(ctx, tx, call) })
	case callAppendIf:
		options = append(options, leat.IfKeySeq(key, call.given))
	case callProduce:
		options = append(options, leat.Producer(key, call.given))
	}
	receipt, err := c.postings.Append(ctx, []posting{call.row}, options...)
	call.seq, call.duplicate = receipt.Last, receipt.Duplicate
	return err
}

// post reads both relations, and writes both.
func (c *clusterClient) post(ctx context.Context, tx *leat.Tx, call *keyCall) (err error) {
	key := call.row.Key
	if call.number, err = c.postings.In(tx).LastSeq(ctx, key); err != nil {
		return err
	}
	found, _, err := c.balances.In(tx).Get(ctx, key)
	if err != nil {
		return err
	}
	call.total = uint64(found.Total)
	return tx.Write(ctx,
		c.postings.Appending([]posting{call.row}), c.balances.Upserting([]balance{{key, found.Total + 1}}))
}

// awaitProgress waits until some of the roaming clients have had a write acknowledged that they began after now.
func (l *clusterLoad) awaitProgress(clients int) {
	var before [roamingClients]int64
	for i := range before {
		before[i] = l.written[i].Load()
	}
	l.await(func(context.Context) error {
		going := 0
		for i := range before {
			if l.written[i].Load() > before[i]+1 {
				going++
			}
		}
		if going < clients {
			return fmt.Errorf("only %d clients are writing", going)
		}
		return nil
	})
}

// finish stops the clients, and returns the stream, which every subscriber must have been given.
func (l *clusterLoad) finish() []posting {
	l.awaitProgress(roamingClients)
	close(l.stopping)
	l.callers.Wait()
	l.checkAborted()
	postings := rig.Need(leat.Use[posting](l.ctx, l.admin, "postings"))(l.t)
	final := rig.Need(rig.Gather(postings.Scan(l.ctx)))(l.t)
	for i := range subscribers {
		l.await(func(context.Context) error {
			if got := l.delivered[i].Load(); got < int64(len(final)) {
				return fmt.Errorf("subscriber %d has %d of %d rows", i, got, len(final))
			}
			return nil
		})
	}
	l.stopFollowing()
	l.followers.Wait()
	for i, got := range l.deliveries {
		if !slices.Equal(got, final) {
			l.t.Errorf("subscriber %d was given other rows than are stored", i)
		}
	}
	return final
}
