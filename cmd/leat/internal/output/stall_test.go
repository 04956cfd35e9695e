package output

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat/messages"
)

func TestAScreenDoesNotCallAStalledResultLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		screen := NewScreen(&out, func() (int, int) { return 80, 7 })
		defer screen.Close()
		show := func(want string, steps ...messages.Commit) {
			t.Helper()
			for _, step := range steps {
				if err := screen.Encode(&step); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(time.Second) // on the bubble's clock
			synctest.Wait()
			if !strings.Contains(out.String(), want+clearLine) {
				t.Errorf("got %q, want the line %q", out.String(), want)
			}
			out.Reset()
		}
		show(`-- 0 rows; stalled: bad\x1b[2J`,
			messages.Commit{Marker: messages.SchemaMarker, Schema: batchOf(t, `{"text":"a"}`).Schema()},
			messages.Commit{Marker: messages.CaughtUp}, messages.Commit{Marker: messages.Stalled, Reason: "bad\x1b[2J"})
		show("-- 0 rows; live until Ctrl-C", messages.Commit{Marker: messages.Resumed})
	})
}
