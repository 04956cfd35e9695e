package machine

import (
	"context"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/follow"
	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/archive"
)

// FollowArchive starts a process that only reads the archive, and keeps up with it. It calls opened with the outcome.
// The reader has no files, so it cannot serve sealed rows.
func (m *Machine) FollowArchive(opened func(*follow.Reader, error)) {
	files := m.Disk().Files()
	prepare := func() (follow.Workspace, error) { //nolint:unparam // a real one can fail
		config := actors.Config{Runtime: m.runtime(), Tuning: m.tuning()}
		return follow.Workspace{Files: files, Store: config, Interrupt: func() {}, Remove: func() {}}, nil
	}
	m.Go(func(ctx context.Context) {
		reader, err := follow.Open(ctx, follow.Config{
			Chain:   archive.Chain{Bucket: m.Bucket(), All: task.All},
			Prepare: prepare,
			Go:      func(f func(context.Context)) { m.Go(f) },
			Clock:   m.Clock,
		})
		if err == nil {
			reader.Follow()
		}
		opened(reader, err)
	})
}
