package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/files"
)

// rejects is the file of --rejects, which gets a line of JSON for each row that is left out.
// Without the flag, its methods do nothing.
type rejects struct {
	path string

	file          *os.File
	count, synced int64
}

func (r *rejects) declare(command *cobra.Command) {
	const usage = "load the good rows, and write the others to this new `file` as JSON Lines, with their reasons"
	command.Flags().Func("rejects", usage, func(path string) error {
		if path == "" || path == "-" {
			return usagef("give a file's name")
		}
		r.path = path
		return nil
	})
}

// open makes the file and has the options send rows to it. It takes no file that holds anything, as that
// could be an input, a part of the store, or the only copy of an earlier run's rejects.
func (r *rejects) open(options *files.Options) (err error) {
	if r.path == "" {
		return nil
	}
	if old, err := os.Stat(r.path); err == nil && (old.Size() > 0 || !old.Mode().IsRegular()) {
		return messages.ErrExists.Errorf("--rejects never overwrites, and %q exists: name a new file", r.path)
	}
	if r.file, err = os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return r.failure(err)
	}
	encoder := json.NewEncoder(r.file)
	encoder.SetEscapeHTML(false)
	options.Reject = func(row files.Rejected) error {
		if err := encoder.Encode(row); err != nil {
			return r.failure(err)
		}
		r.count++
		return nil
	}
	return nil
}

func (r *rejects) failure(cause error) error {
	// The cause is not wrapped, so that a missing folder is not taken for a missing input.
	return messages.ErrUnavailable.Errorf("cannot write the rejected rows: %s", cause.Error())
}

// sync puts the rows so far on disk. It comes before each commit, so that no crash keeps a commit and loses
// the rows that were left out of it.
func (r *rejects) sync() error {
	if r.synced == r.count {
		return nil
	}
	err := r.file.Sync()
	if err == nil && r.synced == 0 {
		err = disk.SyncDir(filepath.Dir(r.path))
	}
	if err != nil {
		return r.failure(err)
	}
	r.synced = r.count
	return nil
}

// syncAfter syncs the file when the rows have ended, which is before an ingest commits them.
func (r *rejects) syncAfter(rows iter.Seq2[messages.Rows, error]) iter.Seq2[messages.Rows, error] {
	return func(yield func(messages.Rows, error) bool) {
		for chunk, err := range rows {
			if !yield(chunk, err) || err != nil {
				return
			}
		}
		if err := r.sync(); err != nil {
			yield(nil, err)
		}
	}
}

// close says how many rows the file has. After a failure it does so only if there are any.
func (r *rejects) close(failure error, tell func(string)) {
	if r.file == nil {
		return
	}
	r.file.Close()
	if failure == nil || r.count > 0 {
		tell(fmt.Sprintf("-- rows rejected, and written to %s: %d", r.path, r.count))
	}
}
