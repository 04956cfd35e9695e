package disk

import "os"

const (
	runwayBytes = 512 << 10
	// smallGrowth is the most that a transaction may add to the file, if zeros are to repay their writing.
	smallGrowth = runwayBytes / 8
)

// runway keeps zeros written beyond bbolt's last page. bbolt grows its file with a hole, and a sync
// takes about half as long again when it must allocate blocks. This has one sync do that for many.
type runway struct {
	file      *os.File
	used, end int64
}

// extend takes the bytes that bbolt's pages take up, at the start of a transaction.
// It is only a hint: a failure that matters is met again by the transaction.
func (r *runway) extend(used int64) {
	grown := used - r.used
	r.used = used
	if grown <= 0 || grown > smallGrowth || used+2*grown <= r.end {
		return
	}
	info, err := r.file.Stat()
	if err != nil {
		return
	}
	from := max(r.end, used)
	r.end = min(used+runwayBytes, info.Size())
	if from < r.end {
		_, _ = r.file.WriteAt(make([]byte, r.end-from), from)
	}
}
