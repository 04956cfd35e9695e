// Package grow has a list that immutable states can extend without copying it.
package grow

import (
	"slices"
	"sync/atomic"
)

// List is an immutable list. Successive lists share one array: the first Append to a list writes
// just beyond its end, where no earlier list looks. Any later Append to the same list copies.
type List[T any] struct {
	items   []T
	dropped int64         // items that were taken off the front
	longest *atomic.Int64 // the length of the longest list made from the first one, with those
}

// Of returns a list of some items, which must not change.
func Of[T any](items []T) List[T] {
	l := List[T]{items: slices.Clip(items), longest: new(atomic.Int64)}
	l.longest.Store(int64(len(items)))
	return l
}

// Items returns the list. The slice is shared.
func (l List[T]) Items() []T { return slices.Clip(l.items) }

// Append returns the list with one more item. It also reports whether another list may have
// been made from this one, so that the two have different items in the same place.
func (l List[T]) Append(item T) (longer List[T], forked bool) {
	length := l.dropped + int64(len(l.items))
	if l.longest == nil || !l.longest.CompareAndSwap(length, length+1) {
		return Of(append(slices.Clip(l.items), item)), true
	}
	l.items = append(l.items, item)
	return l, false
}

// Last returns a list of at most the last n items.
func (l List[T]) Last(n int) List[T] {
	excess := max(len(l.items)-n, 0)
	l.items, l.dropped = l.items[excess:], l.dropped+int64(excess)
	return l
}
