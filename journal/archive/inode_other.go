//go:build !unix

package archive

import "io/fs"

// Without an inode, a copy is known only once it and the original have both written.
func inode(fs.FileInfo) uint64 { return 0 }
