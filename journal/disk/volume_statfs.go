//go:build linux || darwin

package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

// volumeSize returns the bytes that are free for an ordinary user in a directory's file system, and its size.
func volumeSize(dir string) (free, total int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, err
	}
	if stat.Blocks == 0 { // it keeps no count
		return 0, 0, errors.ErrUnsupported
	}
	block := uint64(stat.Bsize)
	return int64(stat.Bavail * block), int64(stat.Blocks * block), nil
}
