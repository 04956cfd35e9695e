//go:build cgo

package sim_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

// heard is all that a request has been told.
type heard struct {
	request messages.Request
	rows    string
	end     messages.Reply
}

func (h *heard) Deliver(reply messages.Reply, last bool) {
	switch r := reply.(type) {
	case *messages.Delivery:
		for _, step := range r.Commits {
			h.rows += string(step.Rows.Bytes())
		}
	case *messages.Leased:
		for _, job := range r.Jobs {
			h.rows += string(job.Change.Rows.Bytes())
		}
	}
	if last {
		h.end = reply
	}
}

// openEverything has a token begin each kind of request that lasts.
func openEverything(store *actors.Store, token string) (open []*heard, _ error) {
	scope, err := store.Authenticate(token)
	if scope == nil {
		return nil, errors.Join(errors.New("the token is not accepted"), err)
	}
	events := messages.Target{Name: "events"}
	for _, request := range []messages.Request{
		&messages.Subscribe{Relation: events},
		&messages.Subscribe{Relation: events, Also: []messages.Target{{Name: "counts"}}},
		&messages.Subscribe{Relation: events, Name: "mailer"},
		&messages.Live{SQL: "STREAM SELECT * FROM events"},
		&messages.Live{SQL: "STREAM SELECT * FROM events JOIN counts USING (name)"},
		&messages.Work{Subscription: "jobs", Concurrency: 8},
		&messages.OpenSnapshot{},
		&messages.Begin{},
	} {
		h := &heard{request: request}
		store.Serve(call.Origin{Scope: scope}, request, h)
		open = append(open, h)
	}
	return open, nil
}

func createToken(w *sim.World, name string, lifetime time.Duration) (string, error) {
	scope := messages.Scope{Read: []string{"events", "counts"}, Write: []string{"mailer", "jobs"}}
	create := &messages.CreateToken{Name: name, Scope: scope, Lifetime: lifetime}
	token := create.Generate()
	_, _, err := w.Ask(create)
	return token, err
}

var tokenStore = exec(`
	CREATE STREAM events (name TEXT NOT NULL) KEY (name);
	CREATE MATERIALIZED VIEW counts AS SELECT name, count(*) AS n FROM events GROUP BY name;
	CREATE SUBSCRIPTION mailer ON events;
	CREATE SUBSCRIPTION jobs ON events WITH (shared = true)`)

func appendName(w *sim.World, name string) error {
	row := messages.JSON(fmt.Appendf(nil, `{"name":%q}`, name))
	_, _, err := w.Ask(&messages.Append{Relation: messages.Target{Name: "events"}, Rows: row})
	return err
}

func TestNothingReachesATokenThatIsRevokedOrHasExpired(t *testing.T) {
	const lifetime = 5 * time.Second
	ways := map[string]func(*sim.World) error{
		"revoked": func(w *sim.World) error {
			_, _, err := w.Ask(&messages.RevokeToken{Name: "app"})
			return err
		},
		"expired": func(w *sim.World) error {
			w.Advance(lifetime)
			return nil
		},
		"expired by a jump of the clock": func(w *sim.World) error {
			w.ShiftClock(lifetime)
			return nil
		},
	}
	for way, end := range ways {
		err := sim.Explore(4, func(w *sim.World) error {
			if err := w.Do(tokenStore); err != nil {
				return err
			}
			token, err := createToken(w, "app", lifetime)
			if err != nil {
				return err
			}
			w.Crash() // which the token outlasts
			open, err := openEverything(w.Engine(), token)
			if err := errors.Join(err, appendName(w, "before")); err != nil {
				return err
			}
			if w.Rand().IntN(2) == 0 {
				w.Settle()
			}
			for _, h := range open {
				if h.end != nil {
					return fmt.Errorf("%+v ended early, with %+v", h.request, h.end)
				}
			}
			if err := errors.Join(end(w), appendName(w, "after")); err != nil {
				return err
			}
			w.Advance(time.Second)
			for _, h := range open {
				failed, _ := h.end.(*messages.Failed)
				if failed == nil || failed.Err.Code != messages.ErrUnauthorized || strings.Contains(h.rows, "after") {
					return fmt.Errorf("%+v got %q, and ended with %+v", h.request, h.rows, h.end)
				}
			}
			if left := w.Engine().Snapshots() + w.Engine().Transactions() + len(w.Engine().Subscribers()); left > 0 {
				return fmt.Errorf("%d snapshots, transactions and subscribers are left", left)
			}
			w.Crash()
			if scope, err := w.Engine().Authenticate(token); scope != nil || err != nil {
				return fmt.Errorf("after a crash the token has the scope %v, or the error %w", scope, err)
			}
			return nil
		})
		if err != nil {
			t.Errorf("%s: %v", way, err)
		}
	}
}

func TestExpiredTokensDoNotPileUp(t *testing.T) {
	err := sim.Explore(2, func(w *sim.World) error {
		err := w.Do(tokenStore)
		for i := 0; err == nil && i < 40; i++ {
			_, err = createToken(w, fmt.Sprint("visitor-", i), time.Second)
			w.Advance(time.Second)
		}
		if err != nil {
			return err
		}
		// Only one whose row has gone cannot be revoked.
		if _, _, err := w.Ask(&messages.RevokeToken{Name: "visitor-20"}); !errors.Is(err, messages.ErrNotFound) {
			return fmt.Errorf("revoking an old token gives %w", err)
		}
		_, err = createToken(w, "visitor-39", 0)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
