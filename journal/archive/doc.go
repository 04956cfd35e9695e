// Package archive is the format of a store's archive in a bucket, and of the backlog that waits for it on the disk.
//
// An archive is one chain of numbered links. Each has some entries of the log, or names a base, which is a whole
// state. A link is written only if its number is free, and only after every file that it needs. So any link is a
// point that can be restored, and two writers cannot both go on.
//
// It knows nothing of what entries and records mean. Start with link.go, then chain.go.
//
// It is part of the engine, and is not offered to users.
package archive
