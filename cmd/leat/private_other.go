//go:build !unix

package main

import "io/fs"

// isPrivate cannot tell here, where a file has its directory's access list and no mode.
func isPrivate(fs.FileInfo) bool { return true }
