package tracing

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

func sampled(n timeline.Moment) string { return fmt.Sprintf("00-%032x-%016x-01", int64(n), int64(n)) }

func deliveryAt(moment timeline.Moment) *messages.Delivery {
	return &messages.Delivery{Commits: []messages.Commit{{Last: 1, Time: moment.Time()}}}
}

func (c *Commits) expect(t *testing.T, moment timeline.Moment, want string) {
	t.Helper()
	shared := deliveryAt(moment)
	if got := c.Mark(shared).(*messages.Delivery).Commits[0].TraceParent; got != want {
		t.Errorf("the commit at %d has %q, want %q", moment, got, want)
	}
	if shared.Commits[0].TraceParent != "" {
		t.Error("a shared step was changed")
	}
}

func TestOnlyTheLatestSampledCommitsAreKept(t *testing.T) {
	var c Commits
	for moment := timeline.Moment(1); moment <= keptCommits+1; moment++ {
		c.Add(moment, sampled(moment))
	}
	c.Add(keptCommits+2, strings.TrimSuffix(sampled(1), "1")+"0")
	c.expect(t, 1, "")
	c.expect(t, 2, sampled(2))
	c.expect(t, keptCommits+2, "")
}

func TestAReaderThatIsAheadOfTheCommitterGetsTheTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Commits
		added := c.Expect(4)
		c.expect(t, 4, "") // An earlier commit does not wait.
		go c.expect(t, 5, sampled(5))
		synctest.Wait()
		c.Add(5, sampled(5))
		added()
		synctest.Wait()
	})
}

func TestLoadingSkipsBrokenLinesAndCommitsThatTheStoreLacks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "traces")
	text := fmt.Sprintf("1 %s\n\x00\x00\n2 00-12\n9 %s\n3 %s", sampled(1), sampled(9), sampled(3))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var c Commits
	if err := c.Load(path, 8); err != nil {
		t.Fatal(err)
	}
	for moment, want := range map[timeline.Moment]string{1: sampled(1), 2: "", 3: sampled(3), 9: ""} {
		c.expect(t, moment, want)
	}
}
