package conformance_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

type sample struct {
	ID    int64 `leat:"id"`
	Value int64 `leat:"value"`
}

// inOneGroup has two requests decided against the same state, and then stored in this order.
func inOneGroup(r *rig.Rig, first, second func() error) (error, error) {
	declareCopy(r, copyEvent)
	rig.Need(rig.Need(leat.Declare[sample](r.Ctx, r.DB, "samples"))(r).Append(r.Ctx, []sample{{1, 2}}))(r)
	rig.Need(leat.Declare[sample](r.Ctx, r.DB, "kept"))(r)
	synctest.Wait()
	resume := stallAt(r, &messages.Alter{Relation: messages.Target{Name: "copy"}, Change: messages.Resume{}})
	one, other := meanwhile(first), meanwhile(second)
	resume()
	return <-one, <-other
}

func dropValueOf(r *rig.Rig, name string) func() error {
	return func() error { return rig.ErrorOf(r.DB.Alter(r.Ctx, name, messages.DropColumn{Name: "value"})) }
}

func indexValue(r *rig.Rig) error { return r.DB.DeclareIndex(r.Ctx, "i", "samples", "value") }

func keepSamples(r *rig.Rig) error {
	return leat.DeclareTransform(r.Ctx, r.DB, "keep", "samples", "kept", func(c leat.Change[sample]) ([]sample, error) {
		return []sample{c.Row}, nil
	})
}

func TestAColumnIsNotDroppedFromUnderANewIndex(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		index := func() error { return r.DB.DeclareIndex(r.Ctx, "by_value", "samples", "value") }
		indexed, dropped := inOneGroup(r, index, dropValueOf(r, "samples"))
		r.OK(indexed)
		r.Refused(dropped, leat.ErrInvalid, "by_value", "drop the index first")
	})
}

func TestNothingIsDefinedOnAColumnThatWasJustDropped(t *testing.T) {
	for name, c := range map[string]struct {
		altered string
		define  func(*rig.Rig) error
	}{
		"an index":             {"samples", indexValue},
		"a transform's source": {"samples", keepSamples},
		"a transform's target": {"kept", keepSamples},
		"a view":               {"samples", executing("CREATE MATERIALIZED VIEW v AS SELECT value FROM samples")},
		"a transform in SQL":   {"samples", executing("CREATE TRANSFORM t INTO kept AS SELECT value FROM samples")},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				dropped, defined := inOneGroup(r, dropValueOf(r, c.altered), func() error { return c.define(r) })
				if errors.Is(defined, leat.ErrUnsupported) {
					r.Skip("this build has no SQL")
				}
				r.OK(dropped)
				r.Refused(defined, leat.ErrInvalid, "value")
			})
		})
	}
}

// executing returns a step that runs some SQL.
func executing(sql string) func(*rig.Rig) error {
	return func(r *rig.Rig) error { return rig.ErrorOf(r.DB.Exec(r.Ctx, sql)) }
}

func TestAMigrationOrATrimWaitsForATransformThatWasJustMade(t *testing.T) {
	for name, change := range map[string]messages.Alteration{
		"a migration": messages.DropColumn{Name: "value"},
		"a trim":      messages.Trim{Before: 2},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				keep := executing("CREATE TRANSFORM t INTO kept AS SELECT id, value FROM samples")
				alter := func() error { return rig.ErrorOf(r.DB.Alter(r.Ctx, "samples", change)) }
				made, altered := inOneGroup(r, func() error { return keep(r) }, alter)
				if errors.Is(made, leat.ErrUnsupported) {
					r.Skip("this build has no SQL")
				}
				r.OK(errors.Join(made, altered))
				holds(r, "kept", []sample{{1, 2}})
			})
		})
	}
}
