package conformance_test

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
	"github.com/leatdb/leat/sim/internal/rig"
)

// unanswered runs a call whose request arrives and whose answer is lost in a restart.
func unanswered[T any](r *rig.Rig, request func() (T, error)) (T, error) {
	r.Helper()
	r.Server.Lose(rig.Replies)
	var value T
	done := make(chan error)
	go func() {
		var err error
		value, err = request()
		done <- err
	}()
	synctest.Wait()
	r.Restart()
	err := <-done
	return value, err
}

func subscribersOf(r *rig.Rig) []actors.Subscriber {
	return actors.At(r.Local.ActorSystem(), r.Local.PID()).Subscribers()
}

func TestAChangeWhoseAnswerIsLostIsMadeOnce(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		receipt := rig.Need(unanswered(r, func() (leat.Receipt, error) {
			return r.Events.Append(r.Ctx, rig.EventsOf("a", 2, 2), leat.IfSeq(1))
		}))(r)
		stored := rig.Need(r.Events.Describe(r.Ctx))(r)
		rig.Same(r, "the receipt", receipt, leat.Receipt{First: 2, Last: 3, Time: receipt.Time, Cursor: stored.Cursor})

		other := leat.Definition{Name: "other", Columns: stored.Columns}
		created := rig.Need(unanswered(r, func() (leat.Relation, error) { return r.DB.Create(r.Ctx, other) }))(r)
		rig.Same(r, "what was created", created, rig.Need(r.Local.Describe(r.Ctx, "other"))(r))
		rig.Need(unanswered(r, func() (bool, error) { return true, r.DB.Drop(r.Ctx, "other") }))(r)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 1, 3))
	})
}

func TestAWriteGivesUpOnAServerThatStaysAway(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		r.Server.Lose(rig.Replies)
		r.Refused(r.TryWrite(rig.EventsOf("a", 2, 1)), leat.ErrOutcomeUnknown, "could not be reached for 30s")
		r.Refused(r.TryWrite(rig.EventsOf("a", 3, 1)), leat.ErrUnavailable, "could not be reached")
		r.Server.Lose(rig.Nothing)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("a", 1, 2))
	}, leat.WithPatience(30*time.Second))
}

func TestASubscriptionOutlastsAnyOutage(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		f := r.FollowLive(leat.Key("a"))
		r.Server.Lose(rig.Everything)
		direct := rig.Need(leat.Use[rig.Event](r.Ctx, r.Local, "events"))(r)
		rig.Need(direct.Append(r.Ctx, append(rig.EventsOf("a", 1, 2), rig.EventsOf("b", 1, 1)...)))(r)
		time.Sleep(10 * time.Minute)
		rig.Same(r, "subscribers left on a quiet stream", subscribersOf(r), nil)
		r.Restart()
		r.Write(rig.EventsOf("a", 3, 1))
		for _, want := range [][]rig.Event{rig.EventsOf("a", 1, 2), rig.EventsOf("a", 3, 1)} {
			rig.Same(r, "the next step", rig.RowsIn([]leat.Commit[rig.Event]{f.Next()}), want)
		}
	})
}

func TestAReconnectionRepeatsNoPartOfABulkCommit(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		note := strings.Repeat("x", 16<<10)
		events := rig.EventsOf("a", 1, 600)
		rig.Need(r.Events.Ingest(r.Ctx, func(yield func(rig.Event, error) bool) {
			for i := range events {
				events[i].Note = &note
				if !yield(events[i], nil) {
					return
				}
			}
		}))(r)
		f := r.Follow(leat.FromStart())
		var steps []leat.Commit[rig.Event]
		for restarts := 0; len(steps) == 0 || steps[len(steps)-1].More; restarts++ {
			steps = append(steps, f.Next())
			if restarts < 3 {
				r.Restart()
			}
		}
		if len(steps) < 3 {
			r.Fatalf("the commit came in %d parts", len(steps))
		}
		rig.Same(r, "the rows", rig.RowsIn(steps), events)
	}, leat.WithLimits(leat.Limits{Commit: 1 << 20}))
}

func TestANamedSubscriptionIsAcknowledgedAcrossARestart(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		for n := range 3 {
			r.Write(rig.EventsOf("a", n, 1))
		}
		f := r.Follow(leat.Named("mailer"), leat.FromStart())
		commits := f.Replay()
		r.OK(r.DB.Ack(r.Ctx, "mailer", commits[1].Cursor))
		r.Restart()
		place := func() uint64 { return rig.Need(r.DB.Describe(r.Ctx, "mailer"))(r).Derived.Position }
		rig.Same(r, "the place behind a commit that is not acknowledged", place(), 0)
		r.OK(r.DB.Ack(r.Ctx, "mailer", commits[0].Cursor))
		rig.Same(r, "the place", place(), 2)
		r.Write(rig.EventsOf("a", 3, 1))
		rig.Same(r, "what follows", rig.RowsIn(f.Through(4)), rig.EventsOf("a", 3, 1))
	})
}

func TestWhatCannotResumeSaysSo(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		r.Fill(100)
		snapshot := rig.Need(r.DB.Snapshot(r.Ctx))(r)
		next, stop := iter.Pull2(r.Events.Scan(r.Ctx))
		defer stop()
		_, err, _ := next()
		r.Restart()
		for more := true; more && err == nil; {
			_, err, more = next()
		}
		r.Refused(err, leat.ErrUnavailable, "in the middle of a read")
		r.Refused(rig.ErrorOf(snapshot.Describe(r.Ctx, "events")), leat.ErrClosed, "snapshot")
	})
}

func TestAWriteIsEncodedForTheColumnsAsTheyAreNow(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		define := func(kind messages.Kind) {
			columns := []messages.Column{{Name: "x", Type: messages.Type{Kind: kind}}}
			rig.Need(r.Local.Create(r.Ctx, leat.Definition{Name: "v", Columns: columns}))(r)
			rig.Need(r.DB.Append(r.Ctx, "v", messages.JSON([]byte(`{"x":0.1}`))))(r)
		}
		define(messages.KindFloat)
		r.OK(r.Local.Drop(r.Ctx, "v"))
		define(messages.KindDouble)
		rows := rig.Need(r.DB.Scan(r.Ctx, "v"))(r)
		rig.Same(r, "the rows", rig.Need(rig.Gather(leat.All[leat.Row](rows)))(r), []leat.Row{{"x": 0.1}})
	})
}

func TestAValueMeansTheSameFromAClient(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		type point struct {
			X int64 `leat:"x" json:"across"`
		}
		for sql, value := range map[string]any{
			"?":                   int8(-3),
			"? || ''":             "a\x00'",
			"?::BLOB":             []byte{0xff},
			"? + 0":               uint64(math.MaxUint64),
			"? * 1":               float32(0.1),
			"(?)":                 time.Date(2030, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600)),
			"((?))":               []string{},
			"[?]":                 map[string]int{"a": 1},
			"[(?)]":               map[int]bool{2: true, 1: false},
			"?::JSON":             point{1 << 60},
			"?::STRUCT(x BIGINT)": point{7},
			"{a: ?}":              leat.Row{"b": []any{1, nil}},
			"? - 0":               rig.Need(messages.ParseDecimal("1.50"))(r),
			"[[?]]":               json.RawMessage(`{"a":1}`),
			"?::DATE":             messages.Literal("2030-01-02"),
			"? IS NULL":           (*int)(nil),
			"1 NOT IN ?":          []int(nil),
			"2 NOT IN ?":          []*int{nil},
			"'a' IN ?":            []any{"b", nil},
		} {
			answer := func(db *leat.DB) string {
				rows, err := db.Query(r.Ctx, "SELECT "+sql+" AS v, typeof(v)", value)
				if err != nil && strings.Contains(err.Error(), "unsupported") {
					r.Skip("there is no SQL without cgo")
				}
				r.OK(err)
				return string(rig.Need(rig.Gather(rows.Batches()))(r)[0].AppendJSON(nil, 0))
			}
			rig.Same(r, sql, answer(r.DB), answer(r.Local))
		}
	})
}

func TestAGoFunctionCannotBeSent(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		a := newClient(r)
		function := func(messages.Commit) (messages.Rows, error) { return nil, nil }
		a.send(&messages.CreateTransform{ID: 1, Name: "t", Into: "u", Func: function})
		r.Refused(take[messages.Failed](a, 1).Err, leat.ErrUnsupported, "in the process that opens the store")
	})
}

func TestAnAddressThatIsNoServersIsRefused(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		for _, url := range []string{"", "127.0.0.1:7420", "ftp://127.0.0.1", "http://user:secret@127.0.0.1"} {
			r.Refused(rig.ErrorOf(leat.Dial(r.Ctx, url)), leat.ErrInvalid)
		}
		system := rig.QuietSystem()
		r.Refused(rig.ErrorOf(leat.Connect(r.Ctx, system, "127.0.0.1:1")), leat.ErrInvalid, "start remote")
		r.Refused(rig.ErrorOf(leat.Connect(r.Ctx, system, system.Address())), leat.ErrUnavailable, "no server")
		time.Sleep(time.Minute) // Proto.Actor has a goroutine for a while after a dead letter
	})
}
