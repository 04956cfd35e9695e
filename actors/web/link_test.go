package web_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/web"
	"github.com/leatdb/leat/messages"
)

func TestAGoClientHasTheAccessOfItsToken(t *testing.T) {
	r := newRig(t, tokens[0], tokens[1], web.WithToken("owner", web.Owner))
	if _, err := leat.Dial(r.ctx, r.server.URL+prefix, leat.WithToken("wrong")); !errors.Is(err, leat.ErrUnauthorized) {
		t.Errorf("a wrong token gets %v", err)
	}
	for token, want := range map[string][2]error{
		"reader": {leat.ErrUnauthorized, leat.ErrUnauthorized},
		"writer": {nil, leat.ErrUnauthorized},
		"owner":  {},
	} {
		db := need(leat.Dial(r.ctx, r.server.URL+prefix, leat.WithToken(token)))(r)
		need(db.Describe(r.ctx, "events"))(r)
		_, writing := db.Append(r.ctx, "events", messages.JSON([]byte(rowA)))
		_, backingUp := db.Backup(r.ctx, filepath.Join(t.TempDir(), "copy"))
		if !errors.Is(writing, want[0]) || !errors.Is(backingUp, want[1]) {
			t.Errorf("the %s gets %v and %v", token, writing, backingUp)
		}
		r.check(db.Close())
	}
	same(r, "the head", r.head(), 2)
}

func TestANilStoreIsRefused(t *testing.T) {
	for _, store := range []web.Store{nil, (*leat.DB)(nil)} {
		if _, err := web.NewHandler(store); !errors.Is(err, leat.ErrInvalid) {
			t.Errorf("%T: got %v", store, err)
		}
	}
}

func TestAConnectionCannotBeServedAndDoesNotHoldUpAShutdown(t *testing.T) {
	r := newRig(t)
	db := need(leat.Dial(r.ctx, r.server.URL+prefix))(r)
	defer db.Close()
	if _, err := web.NewHandler(db); !errors.Is(err, leat.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
	r.check(r.handler.Shutdown(r.ctx))
}
