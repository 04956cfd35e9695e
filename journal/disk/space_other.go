//go:build !linux

package disk

import (
	"errors"
	"os"
)

func allocate(file *os.File, size int64) error { return writeZeros(file, size) }

func punch(*os.File, int64, int64) error { return errors.ErrUnsupported }
