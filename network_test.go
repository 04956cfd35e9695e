package leat_test

import (
	"encoding/json"
	"iter"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
)

// withClient is withRig for what only a client can meet.
func withClient(t *testing.T, test func(*rig), options ...leat.Option) {
	t.Helper()
	t.Parallel()
	for _, way := range []way{dialed, connected} {
		t.Run(string(way), func(t *testing.T) {
			inBubble(t, func(t *testing.T) { test(newRigBy(t, way, t.TempDir(), options...)) })
		})
	}
}

// restart replaces the server and reopens the store, under a client that stays.
func (r *rig) restart() {
	r.Helper()
	r.site.set(true, true)
	r.site.cut()
	r.site.stop(r)
	r.ok(r.local.Close())
	local := need(leat.Open(r.ctx, r.dir, r.options...))(r)
	r.Cleanup(func() { r.ok(local.Close()) })
	r.local = local
	r.site.serve(r, local)
	r.site.set(false, false)
}

// unanswered runs a call whose request arrives and whose answer is lost in a restart.
func unanswered[T any](r *rig, call func() (T, error)) (T, error) {
	r.Helper()
	r.site.set(false, true)
	var value T
	done := make(chan error)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	synctest.Wait()
	r.restart()
	err := <-done
	return value, err
}

func (r *rig) subscribers() []actors.Subscriber {
	return actors.At(r.local.ActorSystem(), r.local.PID()).Subscribers()
}

func TestAChangeWhoseAnswerIsLostIsMadeOnce(t *testing.T) {
	withClient(t, func(r *rig) {
		r.write(eventsOf("a", 1, 1))
		receipt := need(unanswered(r, func() (leat.Receipt, error) { return r.events.Append(r.ctx, eventsOf("a", 2, 2), leat.IfSeq(1)) }))(r)
		stored := need(r.events.Describe(r.ctx))(r)
		same(r, "the receipt", receipt, leat.Receipt{First: 2, Last: 3, Time: receipt.Time, Cursor: stored.Cursor})

		other := leat.Definition{Name: "other", Columns: stored.Columns}
		created := need(unanswered(r, func() (leat.Relation, error) { return r.db.Create(r.ctx, other) }))(r)
		same(r, "what was created", created, need(r.local.Describe(r.ctx, "other"))(r))
		need(unanswered(r, func() (bool, error) { return true, r.db.Drop(r.ctx, "other") }))(r)
		same(r, "the rows", r.scan(), eventsOf("a", 1, 3))
	})
}

func TestAWriteGivesUpOnAServerThatStaysAway(t *testing.T) {
	withClient(t, func(r *rig) {
		r.write(eventsOf("a", 1, 1))
		r.site.set(false, true)
		r.refused(r.tryWrite(eventsOf("a", 2, 1)), leat.ErrOutcomeUnknown, "could not be reached for 30s")
		r.refused(r.tryWrite(eventsOf("a", 3, 1)), leat.ErrUnavailable, "could not be reached")
		r.site.set(false, false)
		same(r, "the rows", r.scan(), eventsOf("a", 1, 2))
	}, leat.WithPatience(30*time.Second))
}

func TestASubscriptionOutlastsAnyOutage(t *testing.T) {
	withClient(t, func(r *rig) {
		f := r.followLive(leat.Key("a"))
		r.site.set(true, true)
		direct := need(leat.Use[event](r.ctx, r.local, "events"))(r)
		need(direct.Append(r.ctx, append(eventsOf("a", 1, 2), eventsOf("b", 1, 1)...)))(r)
		time.Sleep(10 * time.Minute)
		same(r, "subscribers left on a quiet stream", r.subscribers(), nil)
		r.restart()
		r.write(eventsOf("a", 3, 1))
		for _, want := range [][]event{eventsOf("a", 1, 2), eventsOf("a", 3, 1)} {
			same(r, "the next step", rowsIn([]leat.Commit[event]{f.next()}), want)
		}
	})
}

func TestAReconnectionRepeatsNoPartOfABulkCommit(t *testing.T) {
	withClient(t, func(r *rig) {
		note := strings.Repeat("x", 16<<10)
		events := eventsOf("a", 1, 600)
		need(r.events.Ingest(r.ctx, func(yield func(event, error) bool) {
			for i := range events {
				events[i].Note = &note
				if !yield(events[i], nil) {
					return
				}
			}
		}))(r)
		f := r.follow(leat.FromStart())
		var steps []leat.Commit[event]
		for restarts := 0; len(steps) == 0 || steps[len(steps)-1].More; restarts++ {
			steps = append(steps, f.next())
			if restarts < 3 {
				r.restart()
			}
		}
		if len(steps) < 3 {
			r.Fatalf("the commit came in %d parts", len(steps))
		}
		same(r, "the rows", rowsIn(steps), events)
	}, leat.WithLimits(leat.Limits{Commit: 1 << 20}))
}

func TestANamedSubscriptionIsAcknowledgedAcrossARestart(t *testing.T) {
	withClient(t, func(r *rig) {
		for n := range 3 {
			r.write(eventsOf("a", n, 1))
		}
		f := r.follow(leat.Named("mailer"), leat.FromStart())
		commits := f.replay()
		r.ok(r.db.Ack(r.ctx, "mailer", commits[1].Cursor))
		r.restart()
		place := func() uint64 { return need(r.db.Describe(r.ctx, "mailer"))(r).Derived.Position }
		same(r, "the place behind a commit that is not acknowledged", place(), 0)
		r.ok(r.db.Ack(r.ctx, "mailer", commits[0].Cursor))
		same(r, "the place", place(), 2)
		r.write(eventsOf("a", 3, 1))
		same(r, "what follows", rowsIn(f.through(4)), eventsOf("a", 3, 1))
	})
}

func TestWhatCannotResumeSaysSo(t *testing.T) {
	withClient(t, func(r *rig) {
		r.fill(100)
		snapshot := need(r.db.Snapshot(r.ctx))(r)
		next, stop := iter.Pull2(r.events.Scan(r.ctx))
		defer stop()
		_, err, _ := next()
		r.restart()
		for more := true; more && err == nil; {
			_, err, more = next()
		}
		r.refused(err, leat.ErrUnavailable, "in the middle of a read")
		r.refused(errorOf(snapshot.Describe(r.ctx, "events")), leat.ErrClosed, "snapshot")
	})
}

func TestAWriteIsEncodedForTheColumnsAsTheyAreNow(t *testing.T) {
	withClient(t, func(r *rig) {
		define := func(kind messages.Kind) {
			need(r.local.Create(r.ctx, leat.Definition{Name: "v", Columns: []messages.Column{{Name: "x", Type: messages.Type{Kind: kind}}}}))(r)
			need(r.db.Append(r.ctx, "v", messages.JSON([]byte(`{"x":0.1}`))))(r)
		}
		define(messages.KindFloat)
		r.ok(r.local.Drop(r.ctx, "v"))
		define(messages.KindDouble)
		same(r, "the rows", need(gather(leat.All[leat.Row](need(r.db.Scan(r.ctx, "v"))(r))))(r), []leat.Row{{"x": 0.1}})
	})
}

func TestAValueMeansTheSameFromAClient(t *testing.T) {
	withClient(t, func(r *rig) {
		type point struct {
			X int64 `leat:"x" json:"across"`
		}
		for sql, value := range map[string]any{
			"?": int8(-3), "? || ''": "a\x00'", "?::BLOB": []byte{0xff}, "? + 0": uint64(math.MaxUint64), "? * 1": float32(0.1),
			"(?)": time.Date(2030, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600)), "((?))": []string{}, "[?]": map[string]int{"a": 1},
			"[(?)]": map[int]bool{2: true, 1: false}, "?::JSON": point{1 << 60}, "?::STRUCT(x BIGINT)": point{7}, "{a: ?}": leat.Row{"b": []any{1, nil}},
			"? - 0": need(messages.ParseDecimal("1.50"))(r), "[[?]]": json.RawMessage(`{"a":1}`), "?::DATE": messages.Literal("2030-01-02"), "? IS NULL": (*int)(nil),
			"1 NOT IN ?": []int(nil), "2 NOT IN ?": []*int{nil}, "'a' IN ?": []any{"b", nil},
		} {
			answer := func(db *leat.DB) string {
				rows, err := db.Query(r.ctx, "SELECT "+sql+" AS v, typeof(v)", value)
				if err != nil && strings.Contains(err.Error(), "unsupported") {
					r.Skip("there is no SQL without cgo")
				}
				r.ok(err)
				return string(need(gather(rows.Batches()))(r)[0].AppendJSON(nil, 0))
			}
			same(r, sql, answer(r.db), answer(r.local))
		}
	})
}

func TestAGoFunctionCannotBeSent(t *testing.T) {
	withClient(t, func(r *rig) {
		a := r.newClient()
		a.send(&messages.CreateTransform{ID: 1, Name: "t", Into: "u", Func: func(messages.Commit) (messages.Rows, error) { return nil, nil }})
		r.refused(take[messages.Failed](a, 1).Err, leat.ErrUnsupported, "in the process that opens the store")
	})
}

func TestAnAddressThatIsNoServersIsRefused(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		for _, url := range []string{"", "127.0.0.1:7420", "ftp://127.0.0.1", "http://user:secret@127.0.0.1"} {
			r.refused(errorOf(leat.Dial(r.ctx, url)), leat.ErrInvalid)
		}
		system := quietSystem()
		r.refused(errorOf(leat.Connect(r.ctx, system, "127.0.0.1:1")), leat.ErrInvalid, "start remote")
		r.refused(errorOf(leat.Connect(r.ctx, system, system.Address())), leat.ErrUnavailable, "no server")
		time.Sleep(time.Minute) // Proto.Actor has a goroutine for a while after a dead letter
	})
}
