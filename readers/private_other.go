//go:build cgo && !linux

package readers

// keepFilesPrivate has nothing to set on this system, where the folder's own mode keeps others out.
func keepFilesPrivate(string) {}
