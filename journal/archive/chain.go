package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

// Chain is the archive in a bucket. Any goroutine may use it.
type Chain struct {
	Bucket bucket.Bucket
	// All, if set, makes n calls of f at once and waits for them. Without it they are made in turn.
	All func(ctx context.Context, n int, f func(i int))
	// SmallLinks says that the links to be read are small, so that memory can take many at once.
	SmallLinks bool
}

const (
	linksFolder = "log/"
	basesFolder = "bases/"
	filesFolder = "files/"

	// A link's key has its number taken from lastNumber, so that the latest is the first that a bucket lists.
	lastNumber uint64 = 1e19 - 1
	digits            = 19
)

func linkKey(number uint64) string {
	return fmt.Sprintf("%s%0*d", linksFolder, digits, lastNumber-number)
}

func baseKey(b Base) string { return fmt.Sprintf("%s%0*d-%016x", basesFolder, digits, b.Link, b.ID) }

// numberIn returns the number of the link that a key is of. The key may be that of an unfinished write.
func numberIn(key, folder string) (number uint64, ok bool) {
	name := strings.TrimPrefix(key, folder)
	if len(name) < digits || strings.Contains(name, "/") {
		return 0, false
	}
	number, err := strconv.ParseUint(name[:digits], 10, 64)
	if folder == linksFolder {
		number = lastNumber - number
	}
	return number, err == nil
}

// URL returns where the archive is.
func (c Chain) URL() string { return c.Bucket.URL("") }

// each makes n calls of f, some at a time, and stops after the first batch in which one fails.
func (c Chain) each(ctx context.Context, n, atOnce int, f func(i int) error) error {
	if c.All == nil {
		atOnce = 1
	}
	for first := 0; first < n; first += atOnce {
		failures := make([]error, min(atOnce, n-first))
		if len(failures) == 1 {
			failures[0] = f(first)
		} else {
			c.All(ctx, len(failures), func(i int) { failures[i] = f(first + i) })
		}
		if err := cmp.Or(failures...); err != nil {
			return err
		}
	}
	return nil
}

// Latest returns the last link, or not_found if there is none. If that is corrupt, the result has only its number.
func (c Chain) Latest(ctx context.Context) (Link, error) {
	for object, err := range c.Bucket.List(ctx, linksFolder) {
		if err != nil {
			return Link{}, err
		}
		number, ok := numberIn(object.Key, linksFolder)
		if !ok || object.Key != linkKey(number) {
			continue
		}
		link, err := c.Link(ctx, number)
		if errors.Is(err, messages.ErrNotFound) {
			err = messages.ErrUnavailable.Errorf("%s changed while it was being read: try again", c.URL())
		}
		link.Number = number
		return link, err
	}
	return Link{}, messages.ErrNotFound.Errorf("there is no archive at %s", c.URL())
}

// Link returns the header of the link with a number.
func (c Chain) Link(ctx context.Context, number uint64) (Link, error) {
	contents, err := c.read(ctx, linkKey(number), number, headerOnly)
	return contents.Link, err
}

// Read returns the links from one number through another, or as many of the first as are worth fetching at once.
// After an error it returns those before the one that failed.
func (c Chain) Read(ctx context.Context, from, through uint64) ([]Contents, error) {
	atOnce := 8
	if c.SmallLinks {
		atOnce = 64
	}
	links := make([]Contents, min(through-from+1, uint64(atOnce)))
	err := c.each(ctx, len(links), atOnce, func(i int) (err error) {
		links[i], err = c.read(ctx, linkKey(from+uint64(i)), from+uint64(i), whole)
		return err
	})
	for i, link := range links {
		if link.Number == 0 {
			return links[:i], err
		}
	}
	return links, nil
}

// Next returns the link after one. The error is not_found if there is none yet, and trimmed if the archive no longer
// has the one before.
func (c Chain) Next(ctx context.Context, after Link) (Contents, error) {
	next, err := c.read(ctx, linkKey(after.Number+1), after.Number+1, whole)
	if err != nil && !errors.Is(err, messages.ErrNotFound) {
		return Contents{}, err
	}
	return next, cmp.Or(c.checkKept(ctx, after), err)
}

// checkKept is what tells a link from one that a former writer has made under a number that was collected. Links are
// collected in rising order, so the one before it is then gone.
func (c Chain) checkKept(ctx context.Context, link Link) error {
	found, err := c.Link(ctx, link.Number)
	if errors.Is(err, messages.ErrNotFound) || err == nil && found != link {
		return messages.ErrTrimmed.Errorf("%s no longer has the link %d", c.URL(), link.Number)
	}
	return err
}

// Append adds a link after the last, once the bucket has its files and its base. After any error, [Chain.Latest] tells
// what the last link is.
func (c Chain) Append(ctx context.Context, last Link, next Contents) error {
	err := c.Bucket.Create(ctx, linkKey(next.Number), encode(next))
	if err == nil && last.Number > 0 {
		err = c.checkKept(ctx, last)
	}
	if errors.Is(err, messages.ErrExists) || errors.Is(err, messages.ErrTrimmed) {
		return messages.ErrUnavailable.Errorf("%s changed while it was being written: %v", c.URL(), err)
	}
	return err
}

// Search returns the last link after the boundary that passes a test, or false if there is none. The links that pass
// must come before all that do not. One that is damaged does not pass.
func (c Chain) Search(ctx context.Context, head Link, passes func(Link) bool) (found Link, ok bool, err error) {
	if head.Number > head.Boundary.Link && passes(head) {
		return head, true, nil
	}
	for low, high := head.Boundary.Link+1, head.Number; low < high; {
		middle := low + (high-low)/2
		link, err := c.Link(ctx, middle)
		switch {
		case err == nil && passes(link):
			found, ok, low = link, true, middle+1
		case err == nil, errors.Is(err, messages.ErrCorrupt), errors.Is(err, messages.ErrNotFound):
			high = middle
		default:
			return Link{}, false, err
		}
	}
	return found, ok, nil
}

// PutBase stores the state after a link, as its files and its records.
func (c Chain) PutBase(ctx context.Context, of Link, id uint64, files []File, records [][]byte) error {
	return c.Bucket.Put(ctx, baseKey(of.AsBase(id)), encode(Contents{of, files, records}))
}

// ReadBase returns what [Chain.PutBase] stored, with the records as its entries.
func (c Chain) ReadBase(ctx context.Context, base Base) (Contents, error) {
	return c.read(ctx, baseKey(base), base.Link, whole)
}

// CheckBase returns not_found if the bucket lacks a base.
func (c Chain) CheckBase(ctx context.Context, base Base) error {
	_, err := c.Bucket.Stat(ctx, baseKey(base))
	return err
}

// HasLeftovers reports whether the bucket has anything where an archive keeps its files, bases and Iceberg tables.
func (c Chain) HasLeftovers(ctx context.Context) (bool, error) {
	for _, folder := range []string{filesFolder, basesFolder, IcebergFolder} {
		for _, err := range c.Bucket.List(ctx, folder) {
			return err == nil, err
		}
	}
	return false, nil
}
