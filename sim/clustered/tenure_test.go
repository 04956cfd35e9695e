//go:build cgo

package clustered_test

import (
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/sim/internal/rig"
)

// lines is a log that any goroutine may write.
type lines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func TestALeaderGivesWayWhateverItIsDoing(t *testing.T) {
	log := new(lines)
	rig.InCluster(t, func(r *rig.Rig) {
		old := r.Cluster.Leader()
		release := make(chan struct{})
		defer close(release)
		var stuck atomic.Bool
		declareEverywhere(r, func(change leat.Change[rig.Event]) ([]seen, error) {
			if !stuck.Swap(true) {
				<-release
			}
			return copyNumber(change)
		})
		events := rig.Need(leat.Use[rig.Event](r.Ctx, old.DB, "events"))(r)
		rig.NewFollower(r, events.Subscribe(r.Ctx)).Replay() // which then takes nothing
		defer rig.Need(old.Snapshot(r.Ctx))(r).Close()
		defer rig.Need(old.Begin(r.Ctx))(r).Rollback()
		written := r.Fill(20)
		rig.Need(events.Append(r.Ctx, rig.EventsOf("a", len(written)+1, 1), leat.At(time.Now().Add(time.Second/10))))(r)

		r.Cluster.Lose(func(from, to *rig.Node, _ *peerpb.Envelope) bool { return from == old || to == old })
		sealed := make(chan error, 1)
		go func() { sealed <- old.Seal(r.Ctx) }()
		time.Sleep(4 * time.Second)
		r.Cluster.Lose(nil)
		r.OK(<-sealed)
		expectNumbers(r, "copies", len(written)+1)
		rig.Same(r, "the errors that were logged", log.String(), "")
	}, leat.WithLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError}))))
}
