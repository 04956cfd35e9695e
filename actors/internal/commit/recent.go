package commit

import "maps"

// recent remembers the last sequence number of the keys in a stream's latest commits,
// which storage may not show yet. It is kept only while writes ask about keys.
//
// While it is open it has every key written after the floor of any parked write, and
// after the durable head. So a key that it lacks is as storage last showed it.
type recent[K comparable] struct {
	last  map[K]uint64 // nil while closed
	limit int          // the size at which to forget
	asked bool         // since it last forgot
}

// open reports whether the set was closed, and so must be told of the pending commits.
func (r *recent[K]) open() bool {
	r.asked = true
	if r.last != nil {
		return false
	}
	r.last = map[K]uint64{}
	return true
}

// forget drops the keys last written at or before floor, once there are more than keep.
// If idle is set and nobody has asked since the last time, it closes.
func (r *recent[K]) forget(floor uint64, keep int, idle bool) {
	if len(r.last) <= max(r.limit, keep) {
		return
	}
	if idle && !r.asked {
		*r = recent[K]{}
		return
	}
	maps.DeleteFunc(r.last, func(_ K, seq uint64) bool { return seq <= floor })
	r.limit, r.asked = 2*len(r.last), false
}
