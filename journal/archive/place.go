package archive

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/leatdb/leat/journal/timeline"
)

// Place is what a store remembers of its archive, so that an idle one need not ask the bucket. It may be lost or out
// of date, since the bucket can tell all of it again.
type Place struct {
	Writer uint64
	Head   Link // the last link that is known to be there
	// Published is the number of the last link whose state all the Iceberg tables show.
	Published uint64
	// Expires is when garbage must be collected for the sake of those tables' old snapshots, or 0.
	Expires timeline.Moment
	// Collected is the link of the last boundary whose garbage has all gone, and Erased the last erasure that went too.
	Collected uint64
	Erased    timeline.Moment
	// Doubted is when a write last failed, which may yet land. If that may have erased rows, Again is when garbage
	// must be collected once more.
	Doubted, Again timeline.Moment
	// GaveUp is when a close last ran out of time, or 0 if one has had all shipped since.
	GaveUp timeline.Moment
	Fenced bool
}

const placeName = "place"

// ReadPlace returns a writer's place, which has nothing but the writer if it is lost.
func ReadPlace(f Folder, writer uint64) Place {
	data, _ := f.Read(placeName, 0)
	if place, _, ok := unsummed[Place](data); ok && place.Writer == writer {
		return place
	}
	return Place{Writer: writer}
}

// Write stores the place, and does not sync it.
func (p Place) Write(f Folder) error {
	file, err := f.Open(placeName)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(summed(p), 0)
	return errors.Join(err, file.Close())
}

// A writer's file has its own identity in it, which a copy of the directory therefore does not match.
func writerName(writer uint64) string { return fmt.Sprintf("writer-%016x", writer) }

// Own durably notes that this directory is a writer, and no copy of it is.
func Own(f Folder, writer uint64) error {
	file, err := f.Open(writerName(writer))
	if err != nil {
		return err
	}
	identity, err := f.Identity(writerName(writer))
	if err == nil {
		_, err = file.WriteAt(summed(identity), 0)
	}
	return errors.Join(err, file.Sync(), file.Close(), f.Sync())
}

// Owns reports whether this directory is or was a writer.
func Owns(f Folder, writer uint64) (bool, error) {
	data, err := f.Read(writerName(writer), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	identity, err := f.Identity(writerName(writer))
	noted, _, ok := unsummed[uint64](data)
	return ok && noted == identity, err
}
