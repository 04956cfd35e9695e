package machine

import (
	"cmp"
	"context"
	"io"
	"iter"
	"testing/iotest"
	"time"

	"github.com/leatdb/leat/actors/task"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

// This file has the way from a machine to its bucket, and all that goes wrong on it.

// Change is a write or a deletion that has taken effect.
type Change struct {
	Key     string
	Deleted bool
	Late    bool   // its sender had been told that it failed
	Writer  uint64 // who its sender was to the archive
}

// latestLanding is below the minute that a store allows for.
const latestLanding = 50 * time.Second

// client is a [bucket.Bucket]. Others run before a request takes effect, and again before its answer. A request that
// is not made by a routine has no wait and no fault.
type client struct {
	*Objects
	machine *Machine
}

// Bucket returns the machine's way to its archive.
func (m *Machine) Bucket() bucket.Bucket { return client{m.Archive.Objects, m} }

func errBucket(f Fault) error { return messages.ErrUnavailable.Errorf("%s: %s", BucketURL, f) }

func (c client) strikes(f Fault) bool {
	struck := c.machine.chance(f)
	if struck {
		c.machine.countBucketFault()
	}
	return struck
}

func (c client) upTo(limits ...time.Duration) time.Duration {
	return time.Duration(c.machine.Rand.Int64N(int64(Pick(c.machine.Rand, limits...))))
}

// travel lets others run, and now and then takes time.
func (c client) travel(ctx context.Context) error {
	if c.strikes(SlowRequest) {
		_ = task.Sleep(ctx, c.upTo(time.Millisecond, 100*time.Millisecond, 3*time.Second))
	} else {
		task.SchedulerOf(ctx).Until(func() bool { return true })
	}
	return cancelled(ctx)
}

// refusal returns the error of a request that does not reach the objects.
func (c client) refusal(ctx context.Context) error {
	a, now := c.machine.Archive, c.machine.Clock.Elapsed()
	if now >= a.downUntil && c.strikes(BucketOutage) {
		a.downUntil = now + c.upTo(50*time.Millisecond, time.Second, 20*time.Second)
	}
	if a.throttled == 0 && c.strikes(Throttling) {
		a.throttled = 1 + c.machine.Rand.IntN(4)
	}
	switch {
	case now < a.downUntil:
		c.machine.countBucketFault()
		return errBucket(BucketOutage)
	case a.throttled > 0:
		c.machine.countBucketFault()
		a.throttled--
		return errBucket(Throttling)
	case c.strikes(TimedOutRequest):
		_ = task.Sleep(ctx, c.upTo(10*time.Millisecond, 10*time.Second))
		c.machine.countBucketFault() // for the sake of a request to the store that began meanwhile
		return errBucket(TimedOutRequest)
	}
	return nil
}

// request has do take effect, unless a fault comes first. If it is a change, it may do so after its answer.
func (c client) request(ctx context.Context, key string, isChange bool, do func(late bool) error) error {
	m := c.machine
	if err := cancelled(ctx); err != nil {
		return err
	}
	if task.SchedulerOf(ctx) == nil {
		return do(false)
	}
	m.Archive.Requests++
	m.Trace.MixText(key)
	if err := cmp.Or(c.travel(ctx), c.refusal(ctx)); err != nil {
		return err
	}
	if isChange && c.strikes(LateChange) {
		m.Clock.set(c.upTo(time.Millisecond, time.Second, latestLanding), timer{fire: func() { _ = do(true) }})
		return cmp.Or(c.travel(ctx), errBucket(LateChange))
	}
	answer := do(false)
	m.Trace.Logf("the bucket answers for %s: %v", key, answer)
	if c.strikes(LostReply) {
		answer = errBucket(LostReply)
	}
	return cmp.Or(c.travel(ctx), answer)
}

func (c client) change(ctx context.Context, change Change, do func() error) error {
	a := c.machine.Archive
	if j := c.machine.Journal; j != nil {
		change.Writer = j.State().Archive().Writer
	}
	return c.request(ctx, change.Key, true, func(late bool) error {
		err := do()
		if change.Late = late; err == nil && a.OnChange != nil {
			a.OnChange(change)
		}
		return err
	})
}

func (c client) write(ctx context.Context, key string, body *io.SectionReader, replace bool) error {
	data, err := readBody(ctx, body)
	if err != nil {
		return err
	}
	return c.change(ctx, Change{Key: key}, func() error { return c.store(key, data, replace) })
}

func (c client) Put(ctx context.Context, key string, body *io.SectionReader) error {
	return c.write(ctx, key, body, true)
}

func (c client) Create(ctx context.Context, key string, body *io.SectionReader) error {
	return c.write(ctx, key, body, false)
}

func (c client) Delete(ctx context.Context, key string) error {
	remove := func() error { return c.Objects.Delete(context.Background(), key) }
	return c.change(ctx, Change{Key: key, Deleted: true}, remove)
}

func (c client) Get(ctx context.Context, key string, offset, length int64) (body io.ReadCloser, err error) {
	err = c.request(ctx, key, false, func(bool) (err error) {
		body, err = c.Objects.Get(ctx, key, offset, length)
		return err
	})
	if err != nil {
		return nil, err
	}
	if task.SchedulerOf(ctx) != nil && c.strikes(CutAnswer) {
		start := io.LimitReader(body, c.machine.Rand.Int64N(600))
		body = io.NopCloser(io.MultiReader(start, iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	return body, nil
}

func (c client) Stat(ctx context.Context, key string) (object bucket.Object, err error) {
	err = c.request(ctx, key, false, func(bool) (err error) {
		object, err = c.Objects.Stat(ctx, key)
		return err
	})
	return object, err
}

// List asks for a page at a time, so a listing is not of one moment.
func (c client) List(ctx context.Context, folder string) iter.Seq2[bucket.Object, error] {
	const pageSize = 16
	return func(yield func(bucket.Object, error) bool) {
		for after, more := "", true; more; {
			var page []bucket.Object
			err := c.request(ctx, folder, false, func(bool) error {
				for object := range c.listing(folder, after) {
					if page = append(page, object); len(page) == pageSize {
						break
					}
				}
				more = len(page) == pageSize
				return nil
			})
			if err != nil {
				yield(bucket.Object{}, err)
				return
			}
			for _, object := range page {
				if !yield(object, nil) {
					return
				}
				after = object.Key
			}
		}
	}
}
