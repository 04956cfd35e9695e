package link

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/leatdb/leat/actors"
)

const (
	// MaxFrameBytes bounds an encoded frame.
	MaxFrameBytes = 512 << 10
	// framesInFlight is a connection's credit, in full frames. It keeps a batch of Proto.Actor's messages
	// well under 4 MiB, above which Proto.Actor loses the batch.
	framesInFlight = 4
	// maxRequests bounds the requests that one client has in progress.
	maxRequests = 1 << 17
)

// Tuning is the sizes and periods of connections. A zero field takes its default. The simulator
// shrinks them, alike at both ends.
type Tuning struct {
	FrameBytes  int           // of data in a frame, and of rows in a part of an ingest
	UploadBytes int           // of an ingest's parts that the server has not yet handled
	Beat        time.Duration // how often each end shows that it is there
	SilentBeats int           // a peer that sends nothing, or takes nothing, for so many is gone

	Clock  actors.Clock
	Random func() uint64
	// Go runs work that may block.
	Go func(work func())
}

func (t Tuning) orDefaults() Tuning {
	t.FrameBytes = cmp.Or(t.FrameBytes, 256<<10)
	t.UploadBytes = cmp.Or(t.UploadBytes, 4<<20)
	t.Beat = cmp.Or(t.Beat, 2*time.Second)
	t.SilentBeats = cmp.Or(t.SilentBeats, 6)
	if t.Clock == nil {
		t.Clock = actors.WallClock{}
	}
	if t.Random == nil {
		t.Random = rand.Uint64
	}
	if t.Go == nil {
		t.Go = func(work func()) { go work() }
	}
	return t
}

// randomID returns a random number that is not 0.
func (t *Tuning) randomID() uint64 { return t.Random() | 1 }
