package segment

import (
	"runtime"
	"time"
)

// pacer has a long computation let other goroutines run. Go would take its processor only after
// 10 ms, which on a small machine each commit might then wait at each of its steps.
type pacer struct {
	rest func() bool // [Sizes.Rest]
	next time.Time
}

const shortestStretch = 150 * time.Microsecond

// pause rests or else yields, unless yielding has lately cost more time than has since been
// worked. So busy neighbours cannot starve the work.
func (p *pacer) pause() {
	began := time.Now()
	if began.Before(p.next) {
		return
	}
	if p.rest != nil && p.rest() {
		p.next = time.Now().Add(shortestStretch)
		return
	}
	runtime.Gosched()
	now := time.Now()
	p.next = now.Add(max(now.Sub(began), shortestStretch))
}
