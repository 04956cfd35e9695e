package journal

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/cache"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
)

// This file has what concerns the files that only an archive has.

// EvictableFiles returns the files that may leave the disk: the Parquet files of rows, and the others. Those of the
// store's own relations are not among them, since it needs those to open and to serve any request.
func (s *State) EvictableFiles() (rows, others []archive.File) {
	for _, r := range s.relations.Values() {
		if catalog.IsBuiltIn(r.Generation()) {
			continue
		}
		for i, in := range r.extents.AllSegments() {
			if i < len(r.extents.Stored) {
				rows = append(rows, in.File.DataFile())
			} else {
				others = append(others, in.File.DataFile())
			}
			others = append(others, in.File.SideFile())
		}
	}
	return rows, others
}

func (s *State) builtInFiles() (files []archive.File) {
	for _, r := range s.relations.Values() {
		if catalog.IsBuiltIn(r.Generation()) {
			files = append(files, r.ArchiveFiles()...)
		}
	}
	return files
}

// ArchiveFiles returns all the relation's files.
func (r *Relation) ArchiveFiles() []archive.File { return filesOf(r.extents.AllSegments()) }

// reachArchives lets the state of a store that is not open read the files that have left its disk, until release.
func (s *State) reachArchives() (release func()) {
	remote := cache.New(s.files.Disk(), cache.Config{})
	remote.Configure(s.archive.Sources(), 0)
	s.files.SetRemote(remote)
	return remote.Close
}

// Location returns where other programs find a segment's Parquet file: on the disk, or else in an archive.
func (s *State) Location(of *extent.Segment) string {
	name, sources := of.File.DataFile().Name, s.archive.Sources()
	if s.readFrom != "" { // a reader's own copy is temporary
		return inArchive(s.readFrom, archive.FileKey(name))
	}
	if len(sources) > 0 {
		if _, err := s.files.Disk().Stat(name); errors.Is(err, fs.ErrNotExist) {
			return inArchive(sources[0], archive.FileKey(name))
		}
	}
	return s.files.Disk().Path(name)
}

// inArchive returns the URL of a key in the archive at another.
func inArchive(url, key string) string { return strings.TrimSuffix(url, "/") + "/" + key }
