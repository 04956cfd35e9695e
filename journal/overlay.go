package journal

import (
	"errors"
	"maps"
	"slices"

	"github.com/leatdb/leat/messages"
)

// Overlay is relations that take the place of a state's own, for one read. It lets the read see views and
// transforms as they were once they had caught up with that state.
type Overlay struct {
	Relations  map[uint64]*Relation
	From       []*State         // the pinned states that those are from
	Unreadable map[uint64]error // why finding some others is an error
}

// With returns a pinned state with an overlay. The new state has pins of its own.
func (s *State) With(o Overlay) *State {
	with := *s
	with.overlay = &Overlay{maps.Clone(o.Relations), slices.Clone(o.From), maps.Clone(o.Unreadable)}
	with.PinAgain()
	return &with
}

// WithoutStalls returns the state, under the same pins, with each relation that a stall has left
// behind readable as it is.
func (s *State) WithoutStalls() *State { return s.Without(messages.ErrStalled) }

// Without is WithoutStalls for the relations that are unreadable for some cause.
func (s *State) Without(cause error) *State {
	if s.overlay == nil {
		return s
	}
	lenient, overlay := *s, *s.overlay
	overlay.Unreadable = maps.Clone(overlay.Unreadable)
	maps.DeleteFunc(overlay.Unreadable, func(_ uint64, err error) bool { return errors.Is(err, cause) })
	lenient.overlay = &overlay
	return &lenient
}

func (s *State) unreadable(generation uint64) error {
	if s.overlay == nil {
		return nil
	}
	return s.overlay.Unreadable[generation]
}

// PinAgain adds a pin to a state that has one.
func (s *State) PinAgain() {
	s.listing.Pin()
	if s.overlay != nil {
		for _, from := range s.overlay.From {
			from.PinAgain()
		}
	}
}

// PinOnly is PinAgain for the files of one generation. It returns what takes that pin away.
func (s *State) PinOnly(generation uint64) (unpin func()) {
	unpins := []func(){s.listing.PinOnly(generation)}
	if s.overlay != nil {
		for _, from := range s.overlay.From {
			unpins = append(unpins, from.PinOnly(generation))
		}
	}
	return func() {
		for _, unpin := range unpins {
			defer unpin() // even if waking the collector panics
		}
	}
}

// Unpin takes one pin away.
func (s *State) Unpin() {
	if s.overlay != nil {
		for _, from := range s.overlay.From {
			defer from.Unpin() // even if waking the collector panics
		}
	}
	s.listing.Unpin()
}

// Taking returns a pinned state in which some relations are as a later one has them.
func (s *State) Taking(later *State, generations []uint64) *State {
	o := Overlay{Relations: map[uint64]*Relation{}, From: []*State{later}, Unreadable: map[uint64]error{}}
	if s.overlay != nil {
		maps.Copy(o.Relations, s.overlay.Relations)
		maps.Copy(o.Unreadable, s.overlay.Unreadable)
		o.From = append(o.From, s.overlay.From...)
	}
	for _, generation := range generations {
		o.Relations[generation], o.Unreadable[generation] = later.Relation(generation), later.unreadable(generation)
	}
	return s.With(o)
}
