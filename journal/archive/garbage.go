package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

const deletionsAtOnce = 32

// Garbage is what may be deleted from an archive, as far as is known. It must be found in this order:
//
//  1. [Chain.Survey] lists the bucket.
//  2. The writer ships all that it has, and sees that the last link is its own. So nothing that was listed is a later
//     writer's, or is still waiting for its link.
//  3. [Garbage.Spare] takes out the files that are needed.
type Garbage struct {
	links, bases, files []string // keys; those of links are in rising order of number
	// inTurn is how many of the first links are a former writer's, or the claim that follows those.
	inTurn int
}

// Survey returns the links and the bases that are before the boundary of a link, and all the files.
func (c Chain) Survey(ctx context.Context, head Link) (*Garbage, error) {
	g := new(Garbage)
	boundary := head.Boundary
	var failures [3]error
	g.files, failures[0] = c.keysIn(ctx, filesFolder, func(key string) bool {
		return fileName.MatchString(strings.TrimPrefix(key, filesFolder))
	})
	g.bases, failures[1] = c.keysIn(ctx, basesFolder, func(key string) bool {
		number, ok := numberIn(key, basesFolder)
		return ok && number <= boundary.Link && key != baseKey(boundary)
	})
	g.links, failures[2] = c.keysIn(ctx, linksFolder, func(key string) bool {
		number, ok := numberIn(key, linksFolder)
		isGarbage := ok && number <= boundary.Link && key != linkKey(head.Number) // the base has the boundary's header
		if isGarbage && number <= head.Claimed {
			g.inTurn++
		}
		return isGarbage
	})
	slices.Reverse(g.links)
	return g, cmp.Or(failures[:]...)
}

func (c Chain) keysIn(ctx context.Context, folder string, wanted func(key string) bool) (keys []string, _ error) {
	for object, err := range c.Bucket.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		if wanted(object.Key) {
			keys = append(keys, object.Key)
		}
	}
	return keys, nil
}

// Spare takes out the files with some names.
func (g *Garbage) Spare(names []string) {
	spared := make(map[string]bool, len(names))
	for _, name := range names {
		spared[FileKey(name)] = true
	}
	g.files = slices.DeleteFunc(g.files, func(key string) bool { return spared[key] })
}

// Needed returns the files that any state lists, from the boundary of a link up to the link. Some may come twice.
func (c Chain) Needed(ctx context.Context, head Link) ([]File, error) {
	base, err := c.read(ctx, baseKey(head.Boundary), head.Boundary.Link, withFiles)
	files := base.Files
	for number := head.Filed; err == nil && number > head.Boundary.Link; {
		var link Contents
		var before Link
		link, err = c.read(ctx, linkKey(number), number, withFiles)
		if err == nil && number-1 > head.Boundary.Link {
			before, err = c.Link(ctx, number-1)
		}
		files, number = append(files, link.Files...), before.Filed
	}
	if errors.Is(err, messages.ErrNotFound) {
		err = messages.ErrCorrupt.Errorf("the archive lacks an object that it needs: %v", err)
	}
	return files, err
}

// Delete deletes garbage. Before each batch of files it calls owned, since a writer that takes over may list them.
func (c Chain) Delete(ctx context.Context, g *Garbage, owned func(context.Context) error) error {
	// A former writer relies on the order in which its links go: see checkKept.
	if err := c.deleteAll(ctx, g.links[:g.inTurn], 1); err != nil {
		return err
	}
	if err := c.deleteAll(ctx, slices.Concat(g.links[g.inTurn:], g.bases), deletionsAtOnce); err != nil {
		return err
	}
	return c.DeleteKeys(ctx, g.files, owned)
}

// DeleteKeys deletes objects in batches, and calls owned before each.
func (c Chain) DeleteKeys(ctx context.Context, keys []string, owned func(context.Context) error) error {
	for batch := range slices.Chunk(keys, deletionsAtOnce) {
		if err := owned(ctx); err != nil {
			return err
		}
		if err := c.deleteAll(ctx, batch, deletionsAtOnce); err != nil {
			return err
		}
	}
	return nil
}

func (c Chain) deleteAll(ctx context.Context, keys []string, atOnce int) error {
	return c.each(ctx, len(keys), atOnce, func(i int) error { return c.Bucket.Delete(ctx, keys[i]) })
}
