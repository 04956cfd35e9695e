package rig_test

import (
	"errors"
	"testing"

	"github.com/leatdb/leat/sim/internal/rig"
)

// recorder notes a failure, and lets the test go on.
type recorder struct {
	testing.TB
	failed bool
}

func (r *recorder) Errorf(string, ...any) { r.failed = true }
func (r *recorder) Fatal(...any)          { r.failed = true }

func TestTheChecksFailOnlyWhenTheyShould(t *testing.T) {
	rows := rig.EventsOf("a", 1, 2)
	for name, c := range map[string]struct {
		check func(testing.TB)
		fails bool
	}{
		"equal rows":    {func(t testing.TB) { rig.Same(t, "", rows, rig.EventsOf("a", 1, 2)) }, false},
		"other rows":    {func(t testing.TB) { rig.Same(t, "", rows, rig.EventsOf("a", 2, 2)) }, true},
		"empty and nil": {func(t testing.TB) { rig.Same(t, "", []int{}, nil) }, false},
		"some and nil":  {func(t testing.TB) { rig.Same(t, "", []int{0}, nil) }, true},
		"no error":      {func(t testing.TB) { rig.Need(1, nil)(t) }, false},
		"an error":      {func(t testing.TB) { rig.Need(1, errors.New("no luck"))(t) }, true},
	} {
		r := &recorder{TB: t}
		c.check(r)
		if r.failed != c.fails {
			t.Errorf("%s: the check failed: %t, want %t", name, r.failed, c.fails)
		}
	}
}

// Otherwise the conformance suite could pass without ever using a client.
func TestOnlyAnOpenedRigUsesItsStoreDirectly(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		direct := r.Way == rig.Opened
		rig.Same(r, "the test has the store itself", r.DB == r.Local, direct)
		rig.Same(r, "there is no server", r.Server == nil, direct)
	})
}
