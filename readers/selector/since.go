package selector

import (
	"time"

	"github.com/leatdb/leat/messages"
)

// Since returns the start at the first commit at or after a time. No commit is older than 1970, so an earlier
// time is raised to that: the zero time would otherwise mean that no start was given.
func Since(t time.Time) messages.Start {
	if epoch := time.Unix(0, 0); t.Before(epoch) {
		t = epoch
	}
	return messages.Start{Time: t}
}

// Due reads the time of a timer. It never gives the zero time, which would mean that the write has no timer.
func Due(text string) (time.Time, error) {
	at, err := Time(text)
	return Since(at).Time, err
}
