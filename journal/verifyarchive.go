package journal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/messages"
)

// VerifyArchive checks every link, base and file that a moment in an archive's window needs, and writes nothing. The
// report counts the rows of the last state. If there is damage the error is corrupt, and the report lists it.
func VerifyArchive(ctx context.Context, chain archive.Chain) (report messages.Report, _ error) {
	files := cache.Of(chain.Bucket)
	defer files.Close()
	note := func(file string, err error) error {
		if !isDamage(err) {
			return err
		}
		problem := messages.ErrCorrupt.Wrap(err).Message
		if !slices.ContainsFunc(report.Damage, func(d messages.Damage) bool { return d.Problem == problem }) {
			report.Damage = append(report.Damage, messages.Damage{File: file, Problem: problem})
		}
		return nil
	}
	head, err := chain.Latest(ctx)
	if err != nil && !errors.Is(err, messages.ErrCorrupt) {
		return report, err
	}
	if err == nil && head.Base != (archive.Base{}) {
		err = (&replay{chain: chain, files: files, at: Latest}).checkAll(ctx, head)
	}
	if err := note("log", err); err != nil {
		return report, err
	}

	last, link, err := Replay(ctx, chain, files, Latest)
	if errors.Is(err, messages.ErrNotFound) { // nothing has been shipped
		return report, err
	}
	if err := note("log", err); err != nil {
		return report, err
	}
	if last != nil {
		l := newLoader(last.files)
		l.state = last
		if report.Relations, err = l.checkRelations(ctx); err != nil {
			return messages.Report{}, err
		}
		for _, d := range l.damage {
			d.File = archive.FileKey(path.Base(d.File))
			report.Damage = append(report.Damage, d)
		}
		if err := checkEarlierFiles(ctx, chain, link, last, note); err != nil {
			return messages.Report{}, err
		}
	}
	if len(report.Damage) == 0 {
		return report, nil
	}
	if now, err := chain.Latest(ctx); err == nil && head.Boundary != (archive.Base{}) && now.Boundary != head.Boundary {
		return messages.Report{}, errWindowMoved(chain)
	}
	return report, messages.ErrCorrupt.Errorf("the archive is damaged: %s", firstOf(report.Damage))
}

// checkAll applies every link from the boundary on, and loads every base that those name.
func (r *replay) checkAll(ctx context.Context, head archive.Link) error {
	if err := r.load(ctx, head.Boundary); err != nil {
		return err
	}
	for checked := head.Boundary; r.link.Number < head.Number; {
		links, readErr := r.chain.Read(ctx, r.link.Number+1, head.Number)
		for _, link := range links {
			_, err := r.take(ctx, link)
			if err == nil && link.Base.Link > checked.Link && !link.IsJump() {
				_, err = loadBase(ctx, r.chain, link.Base, r.files)
			}
			if err != nil {
				return err
			}
			checked = link.Base
		}
		if readErr != nil {
			return readErr
		}
	}
	return nil
}

// checkEarlierFiles reads the files that the window needs, and that its last state does not list.
func checkEarlierFiles(
	ctx context.Context, chain archive.Chain, head archive.Link, last *State, note func(string, error) error,
) error {
	checked := map[string]bool{}
	for _, name := range last.FileNames() {
		checked[name] = true
	}
	needed, err := chain.Needed(ctx, head)
	err = note("log", err)
	for _, file := range needed {
		if err == nil && !checked[file.Name] {
			checked[file.Name] = true
			err = note(archive.FileKey(file.Name), chain.CopyFile(ctx, file, io.Discard))
		}
	}
	return cmp.Or(err, ctx.Err())
}
