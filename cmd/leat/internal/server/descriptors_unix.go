//go:build unix

package server

import "syscall"

// connectionLimit leaves a quarter of the process's file descriptors to the store.
func connectionLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return maxConnections
	}
	return int(min(maxConnections, limit.Cur/4*3))
}
