package disk

import "os"

const (
	// preallocatedBytes is how far beyond the last page zeros are written.
	preallocatedBytes = 512 << 10
	// smallGrowth is the most that a transaction may add to the file for zeros to be worth writing.
	smallGrowth = preallocatedBytes / 8
)

// preallocator keeps zeros written beyond bbolt's last page. bbolt grows its file with a hole, and a sync
// takes about half as long again when it must allocate blocks. With the zeros, one sync allocates for many.
type preallocator struct {
	file *os.File
	used int64 // by bbolt's pages, when the last transaction began
	end  int64 // of the zeros
}

// extend is called at the start of a transaction, with the bytes that bbolt's pages take up.
// It is only a hint: a failure that matters is met again by the transaction.
func (p *preallocator) extend(used int64) {
	grown := used - p.used
	p.used = used
	if grown <= 0 || grown > smallGrowth || used+2*grown <= p.end {
		return
	}
	info, err := p.file.Stat()
	if err != nil {
		return
	}
	from := max(p.end, used)
	p.end = min(used+preallocatedBytes, info.Size())
	if from < p.end {
		_, _ = p.file.WriteAt(make([]byte, p.end-from), from)
	}
}
