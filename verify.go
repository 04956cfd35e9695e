package leat

import (
	"cmp"
	"context"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

type (
	// Report is what [Verify] found: a [Checked] for each of its Relations, and its Damage.
	Report = messages.Report
	// Checked counts the Rows, Commits and producers' Marks of one Relation that passed their checksums.
	Checked = messages.Checked
	// Damage is one Problem in a File, with the Relation and its First and Last sequence numbers where they are known.
	Damage = messages.Damage
)

// Verify checks every page, record and file of the store in a directory, even one that does not
// open, and changes nothing. If there is damage the error is [ErrCorrupt], and the report
// lists it. A store that is open is [ErrLocked]. Files that only its archive has are read from there.
//
// Given an archive's URL for dir, it checks all that any moment of the window needs, and reports on the last.
func Verify(ctx context.Context, dir string) (Report, error) {
	if err := checkSource(ctx, dir); err != nil {
		return Report{}, err
	}
	if !bucket.IsLocation(dir) {
		report, err := journal.Verify(ctx, dir)
		return report, withNodeAdvice(dir, err)
	}
	b, err := bucket.Open(dir)
	if err != nil {
		return Report{}, err
	}
	return journal.VerifyArchive(ctx, archive.Chain{Bucket: b, All: task.All})
}

// checkDirectory refuses a directory with no name, a URL, and a context that has ended.
func checkDirectory(ctx context.Context, dir string) error {
	if dir == "" {
		return ErrInvalid.Errorf(`the store's directory is empty: use "." for the current one`)
	}
	return cmp.Or(bucket.CheckPath(dir), ctx.Err())
}

// checkSource is checkDirectory for what may be an archive's location.
func checkSource(ctx context.Context, source string) error {
	if bucket.IsLocation(source) {
		return ctx.Err()
	}
	return checkDirectory(ctx, source)
}
