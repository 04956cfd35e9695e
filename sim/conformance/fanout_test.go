package conformance_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// joiner is a subscriber that joins when a writer has made a certain commit.
type joiner struct {
	keys  []string
	start int // which kind of start it uses

	// Its first number is within these. They differ only for a start of now.
	earliest, latest uint64
	got              []leat.Commit[rig.Event]
}

// join subscribes at a receipt, and returns the work of reading up to a number.
func (j *joiner) join(r *rig.Rig, at leat.Receipt, end uint64) func() {
	var options []leat.ReadOption
	for _, key := range j.keys {
		options = append(options, leat.Key(key))
	}
	j.earliest = []uint64{1, at.First, at.First, at.Last + 1, at.Last + 1}[j.start]
	starts := []leat.ReadOption{leat.FromStart(), leat.FromSeq(at.First), leat.Since(at.Time), leat.After(at.Cursor)}
	now := j.start == len(starts)
	if !now {
		options = append(options, starts[j.start])
	}
	steps := r.Events.Subscribe(r.Ctx, options...)
	j.latest = j.earliest
	if now {
		j.latest = r.Last() + 1
	}
	return func() {
		var caughtUp int
		var position uint64
		for step, err := range steps {
			if err != nil || step.Last < position {
				r.Errorf("after %d came %+v, %v", position, step, err)
				return
			}
			position = step.Last
			switch step.Marker {
			case "":
				j.got = append(j.got, step)
			case leat.CaughtUp:
				caughtUp++
			}
			if position == end && caughtUp > 0 {
				break
			}
		}
		rig.Same(r, "times caught up", caughtUp, 1)
	}
}

// want returns the joiner's part of all commits, from a number on.
func (j *joiner) want(all []leat.Commit[rig.Event], from uint64) (commits []leat.Commit[rig.Event]) {
	for _, commit := range all {
		commit.Changes = slices.DeleteFunc(slices.Clone(commit.Changes), func(c leat.Change[rig.Event]) bool {
			return c.Seq < from || !slices.Contains(j.keys, c.Row.Account)
		})
		if len(commit.Changes) > 0 {
			commits = append(commits, commit)
		}
	}
	return commits
}

func Test200SubscribersJoiningAtRandomGetExactlyTheirKeysRows(t *testing.T) {
	const writers, commits, subscribers, keys = 4, 400, 200, 12
	rig.EachWay(t, func(r *rig.Rig) {
		random := rand.New(rand.NewPCG(1, 2))
		key := func() string { return fmt.Sprint("k", random.IntN(keys)) }
		var planned [commits][]rig.Event
		var end uint64
		for i := range planned {
			for range 1 + random.IntN(5) {
				end++
				planned[i] = append(planned[i], rig.Event{Account: key(), N: int64(end)})
			}
		}
		var joiners [commits][]*joiner
		for range subscribers {
			at := random.IntN(commits)
			wanted := []string{key(), key(), key()}[:1+random.IntN(3)]
			joiners[at] = append(joiners[at], &joiner{keys: wanted, start: random.IntN(5)})
		}

		// What must be delivered is worked out from the receipts alone.
		var all [commits]leat.Commit[rig.Event]
		var next atomic.Int64
		var readers sync.WaitGroup
		atOnce(writers, func(int) {
			for i := next.Add(1) - 1; i < commits; i = next.Add(1) - 1 {
				receipt, err := r.Events.Append(r.Ctx, planned[i])
				rig.Same(r, "error", err, nil)
				all[i] = leat.Commit[rig.Event]{Last: receipt.Last, Time: receipt.Time, Cursor: receipt.Cursor}
				for n, row := range planned[i] {
					change := leat.Change[rig.Event]{Seq: receipt.First + uint64(n), Row: row}
					all[i].Changes = append(all[i].Changes, change)
				}
				for _, j := range joiners[i] {
					readers.Go(j.join(r, receipt, end))
				}
			}
		})
		readers.Wait()

		slices.SortFunc(all[:], func(a, b leat.Commit[rig.Event]) int { return a.Time.Compare(b.Time) })
		for i, seq := range seqsIn(all[:]) {
			if seq != uint64(i+1) {
				r.Fatalf("in order of time, change %d has the number %d", i+1, seq)
			}
		}
		for _, j := range slices.Concat(joiners[:]...) {
			from := j.latest
			if len(j.got) > 0 {
				from = max(j.earliest, min(j.got[0].Changes[0].Seq, j.latest))
			}
			rig.Same(r, fmt.Sprint("commits of ", j.keys, " from ", from), j.got, j.want(all[:], from))
		}
	})
}

// bytesIn returns the size of the rows in some replies.
func bytesIn(replies []messages.Reply) (bytes int) {
	for _, reply := range replies {
		switch reply := reply.(type) {
		case *messages.Page:
			bytes += len(reply.Rows.Bytes())
		case *messages.Delivery:
			for _, step := range reply.Commits {
				bytes += len(step.Rows.Bytes())
			}
		}
	}
	return bytes
}

// isHeldBack checks that a client that handles nothing has been sent about a window of rows. Over a network both ends
// have a window, and the last page may go past each.
func (c *client) isHeldBack() {
	c.r.Helper()
	const window, page = 1 << 20, 256 << 10
	if sent := bytesIn(c.posted()); sent < window/2 || sent > 2*(window+page) {
		c.r.Errorf("an actor that handles nothing was sent %d bytes of rows", sent)
	}
}

func TestASubscriberThatNeverReadsIsSentLittleAndLaterGetsEverything(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		subscribe := &messages.Subscribe{ID: 1, Relation: r.Events.Target(), From: messages.Start{Beginning: true}}
		live, replaying := newClient(r), newClient(r)
		live.send(subscribe)
		live.catchUp(1)
		stuckLoop, keepingUp := r.FollowLive(), r.FollowLive()

		want := r.Fill(48)
		rig.Same(r, "another subscriber's rows", rig.RowsIn(keepingUp.Through(r.Last())), want)
		replaying.send(subscribe)
		sent := len(live.posted()) + len(replaying.posted())
		want = append(want, r.Fill(48)...)
		rig.Same(r, "replies sent, after as many rows again", len(live.posted())+len(replaying.posted()), sent)
		live.isHeldBack()
		replaying.isHeldBack()

		// They wake with a writer running, and must rejoin it without a seam.
		more := rig.EventsOf("b", 1, 50)
		want = append(want, more...)
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() {
			for row := range slices.Chunk(more, 1) {
				rig.Same(r, "error", r.TryWrite(row), nil)
			}
		})
		atEnd := func(step leat.Commit[rig.Event]) bool { return step.Last == uint64(len(want)) }
		rig.Same(r, "the live actor's rows", live.rowsUntil(1, atEnd), want)
		rig.Same(r, "the replaying actor's rows", replaying.rowsUntil(1, atEnd), want)
		rig.Same(r, "the loop's rows", rig.RowsIn(stuckLoop.Until(atEnd)), want)
	})
}
