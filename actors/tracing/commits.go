package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// keptCommits is how many commits' traces are remembered, in about 6 MiB.
const keptCommits = 1 << 16

// Commits has the traceparents of the latest commits that were sampled. It goes by their moments, as no two commits
// of a store share one unless they are parts of a transaction. The zero value is empty, and any goroutine may read it.
type Commits struct {
	used    atomic.Bool
	storing atomic.Pointer[storing]

	mu  sync.RWMutex
	all []traced // oldest first
}

type traced struct {
	moment timeline.Moment
	parent string
}

// storing is an entry of the log that has traced commits.
type storing struct {
	after timeline.Moment
	added chan struct{}
}

// Expect says that traced commits are about to be stored after a moment. Readers see them a little before their
// moments can be given to Add, so one that has seen them waits until added is called.
func (c *Commits) Expect(after timeline.Moment) (added func()) {
	s := &storing{after: after, added: make(chan struct{})}
	c.storing.Store(s)
	c.used.Store(true)
	return func() { close(s.added) }
}

// Add remembers a commit that is later than all the others, unless its trace is not being recorded.
func (c *Commits) Add(moment timeline.Moment, traceParent string) {
	if !trace.SpanContextFromContext(Continue(context.Background(), traceParent)).IsSampled() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.all) > 0 && moment <= c.all[len(c.all)-1].moment {
		return
	}
	c.all = append(c.all[max(len(c.all)+1-keptCommits, 0):], traced{moment, traceParent})
	c.used.Store(true)
}

// parentOf returns the traceparent of the commit that a step has changes of.
func (c *Commits) parentOf(step *messages.Commit) string {
	if step.Marker != "" || step.Last == 0 {
		return ""
	}
	return c.At(timeline.MomentOf(step.Time))
}

// At returns the traceparent of the commit at a moment, if that has one.
func (c *Commits) At(moment timeline.Moment) string {
	if !c.used.Load() {
		return ""
	}
	if s := c.storing.Load(); s != nil && moment > s.after {
		<-s.added
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	i, found := slices.BinarySearchFunc(c.all, moment, func(t traced, m timeline.Moment) int {
		return cmp.Compare(t.moment, m)
	})
	if !found {
		return ""
	}
	return c.all[i].parent
}

// Mark returns a reply whose changes have their traceparents. Steps are shared, so it changes only copies.
func (c *Commits) Mark(reply messages.Reply) messages.Reply {
	if !c.used.Load() {
		return reply
	}
	switch r := reply.(type) {
	case *messages.Delivery:
		marked := r
		for i := range r.Commits {
			parent := c.parentOf(&r.Commits[i])
			if parent == "" {
				continue
			}
			if marked == r {
				marked = new(*r)
				marked.Commits = slices.Clone(r.Commits)
			}
			marked.Commits[i].TraceParent = parent
		}
		return marked
	case *messages.Leased:
		marked := *r
		marked.Jobs = slices.Clone(r.Jobs)
		for i := range marked.Jobs {
			change := &marked.Jobs[i].Change
			change.TraceParent = c.parentOf(change)
		}
		return &marked
	}
	return reply
}

// Save writes a file with a line for each commit, unless there are none.
func (c *Commits) Save(path string) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.all) == 0 {
		return nil
	}
	var text []byte
	for _, t := range c.all {
		text = fmt.Appendf(text, "%d %s\n", t.moment, t.parent)
	}
	return os.WriteFile(path, text, 0o600)
}

// Load adds the saved commits up to a moment. The file is not synced, so it may be missing or have broken lines.
func (c *Commits) Load(path string, through timeline.Moment) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(text)) {
		digits, parent, _ := strings.Cut(strings.TrimSpace(line), " ")
		moment, malformed := strconv.ParseInt(digits, 10, 64)
		if malformed == nil && timeline.Moment(moment) <= through {
			c.Add(timeline.Moment(moment), Checked(parent))
		}
	}
	return err
}
