package machine

import (
	"github.com/leatdb/leat/journal/disk"
)

// staysFull reports whether a full disk still is. Now and then an operator makes room.
func (s *storage) staysFull() bool {
	s.full = s.machine.Clock.Elapsed() < s.fullUntil || s.full && s.machine.Rand.IntN(4) > 0
	return s.full
}

func (h handle) Full() bool {
	if h.staysFull() {
		h.machine.countFull()
	}
	return h.full
}

func (h handle) Space() disk.Space {
	const reserve, roomy = 1 << 20, 1 << 40
	if h.Full() {
		return disk.Space{Free: h.machine.Rand.Int64N(reserve), Reserve: reserve}
	}
	return disk.Space{Free: roomy, Reserve: reserve}
}

func (h handle) Size() int64 { return h.deleted }

// Scrub takes a few steps, any of which may crash or fail.
func (h handle) Scrub() (bool, error) {
	if h.scrubbing == nil {
		h.scrubbing = new(h.deleted)
	}
	if err := h.folder.step(); err != nil {
		h.scrubbing = nil
		return false, err
	}
	if h.machine.Rand.IntN(2) == 0 {
		return false, nil
	}
	h.deleted -= *h.scrubbing
	h.scrubbing = nil
	return true, nil
}

func (m *Machine) countFull() {
	m.countFault()
	m.FullFaults++
}
