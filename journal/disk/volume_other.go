//go:build !linux && !darwin

package disk

import "errors"

func volumeSize(string) (free, total int64, err error) { return 0, 0, errors.ErrUnsupported }
