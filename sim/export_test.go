package sim

import "time"

// SetPatience sets the real time for which a program may run without waiting.
func (w *World) SetPatience(d time.Duration) { w.machine.Patience = d }
