//go:build cgo

package readers

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// keepFilesPrivate has the files that are made in a folder get mode 0600. DuckDB asks for 0666, and
// the umask belongs to the whole process, so the folder gets a default access list instead.
func keepFilesPrivate(dir string) {
	const version, owner, group, others, noID = 2, 0x01, 0x04, 0x20, 0xffffffff
	list := binary.LittleEndian.AppendUint32(nil, version)
	for _, entry := range []struct{ who, may uint16 }{{owner, 0o7}, {group, 0}, {others, 0}} {
		list = binary.LittleEndian.AppendUint16(list, entry.who)
		list = binary.LittleEndian.AppendUint16(list, entry.may)
		list = binary.LittleEndian.AppendUint32(list, noID)
	}
	// On a file system with no access lists, the folder's own mode still keeps others out.
	_ = unix.Setxattr(dir, "system.posix_acl_default", list, 0)
}
