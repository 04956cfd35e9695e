package leat_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

type sample struct {
	ID    int64 `leat:"id"`
	Value int64 `leat:"value"`
}

// inOneGroup has two requests decided against the same state, and then stored in this order.
func (r *rig) inOneGroup(first, second func() error) (error, error) {
	r.declareCopy(copyEvent)
	need(need(leat.Declare[sample](r.ctx, r.db, "samples"))(r).Append(r.ctx, []sample{{1, 2}}))(r)
	need(leat.Declare[sample](r.ctx, r.db, "kept"))(r)
	synctest.Wait()
	resume := r.stallAt(&messages.Alter{Relation: messages.Target{Name: "copy"}, Change: messages.Resume{}})
	one, other := meanwhile(first), meanwhile(second)
	resume()
	return <-one, <-other
}

func (r *rig) dropValueOf(name string) func() error {
	return func() error { return errorOf(r.db.Alter(r.ctx, name, messages.DropColumn{Name: "value"})) }
}

func (r *rig) keepSamples() error {
	return leat.DeclareTransform(r.ctx, r.db, "keep", "samples", "kept", func(c leat.Change[sample]) ([]sample, error) {
		return []sample{c.Row}, nil
	})
}

func TestAColumnIsNotDroppedFromUnderANewIndex(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		index := func() error { return r.db.DeclareIndex(r.ctx, "by_value", "samples", "value") }
		indexed, dropped := r.inOneGroup(index, r.dropValueOf("samples"))
		r.ok(indexed)
		r.refused(dropped, leat.ErrInvalid, "by_value", "drop the index first")
	})
}

func TestNothingIsDefinedOnAColumnThatWasJustDropped(t *testing.T) {
	for name, c := range map[string]struct {
		altered string
		define  func(*rig) error
	}{
		"an index":             {"samples", func(r *rig) error { return r.db.DeclareIndex(r.ctx, "i", "samples", "value") }},
		"a transform's source": {"samples", (*rig).keepSamples},
		"a transform's target": {"kept", (*rig).keepSamples},
		"a view":               {"samples", running("CREATE MATERIALIZED VIEW v AS SELECT value FROM samples")},
		"a transform in SQL":   {"samples", running("CREATE TRANSFORM t INTO kept AS SELECT value FROM samples")},
	} {
		t.Run(name, func(t *testing.T) {
			withLocalRig(t, func(r *rig) {
				dropped, defined := r.inOneGroup(r.dropValueOf(c.altered), func() error { return c.define(r) })
				if errors.Is(defined, leat.ErrUnsupported) {
					r.Skip("this build has no SQL")
				}
				r.ok(dropped)
				r.refused(defined, leat.ErrInvalid, "value")
			})
		})
	}
}

func running(sql string) func(*rig) error {
	return func(r *rig) error { return errorOf(r.db.Exec(r.ctx, sql)) }
}

func TestAMigrationOrATrimWaitsForATransformThatWasJustMade(t *testing.T) {
	for name, change := range map[string]messages.Alteration{
		"a migration": messages.DropColumn{Name: "value"},
		"a trim":      messages.Trim{Before: 2},
	} {
		t.Run(name, func(t *testing.T) {
			withLocalRig(t, func(r *rig) {
				keep := running("CREATE TRANSFORM t INTO kept AS SELECT id, value FROM samples")
				alter := func() error { return errorOf(r.db.Alter(r.ctx, "samples", change)) }
				made, altered := r.inOneGroup(func() error { return keep(r) }, alter)
				if errors.Is(made, leat.ErrUnsupported) {
					r.Skip("this build has no SQL")
				}
				r.ok(errors.Join(made, altered))
				holds(r, "kept", []sample{{1, 2}})
			})
		})
	}
}
