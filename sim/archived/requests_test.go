package archived_test

import (
	"context"
	"flag"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
	"github.com/leatdb/leat/sim/internal/rig"
)

// The guide's figures are from -period 24h.
var period = flag.Duration("period", 10*time.Minute, "for how long a busy store's requests are counted")

func TestABusyStoresRequestsAreBoundedAndAnIdleOneMakesNone(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Ctx = context.WithoutCancel(r.Ctx)
		s := store{r, newService(r)}
		s.bucket.folder = new(machine.Objects) // which lists a long log far more quickly
		s.OK(s.DB.SetArchive(s.Ctx, leat.Archive{URL: s.bucket.url()}))
		var mu sync.Mutex
		counts := map[string]int{}
		s.bucket.fail(func(q request) error {
			mu.Lock()
			counts[q.method]++
			mu.Unlock()
			return q.do()
		})
		taken := func() map[string]int {
			mu.Lock()
			defer mu.Unlock()
			defer clear(counts)
			return maps.Clone(counts)
		}

		for began, n := time.Now(), 1; time.Since(began) < *period; n++ {
			s.Write(rig.EventsOf("a", n, 1))
			time.Sleep(450 * time.Millisecond)
		}
		busy := taken()
		time.Sleep(3 * messages.DefaultWindow)
		afterwards := taken()
		time.Sleep(24 * time.Hour)
		s.Logf("busy for %v: %v; afterwards: %v", *period, busy, afterwards)
		rig.Same(s, "the requests of an idle day", taken(), map[string]int{})
		if links := int(2 * period.Seconds()); busy["create"]+busy["put"] > links+links/10 {
			s.Errorf("for %d shipments a store makes %v", links, busy)
		}
	})
}
