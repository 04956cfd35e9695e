package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate gives an empty file blocks.
func allocate(file *os.File, size int64) error {
	if err := unix.Fallocate(int(file.Fd()), 0, 0, size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return writeZeros(file, size)
}

// punch frees a part of a file, which then reads as zeros.
func punch(file *os.File, offset, size int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}
