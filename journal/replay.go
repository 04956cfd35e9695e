package journal

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file works out, from an archive, the state that its store had at some moment.

// Latest is the moment at which [Replay] gives all that an archive has.
const Latest timeline.Moment = math.MaxInt64

// point is a state, and the link that it is the state after.
type point struct {
	state *State
	link  archive.Link
}

// replay applies links until it meets a commit that is too late.
type replay struct {
	chain archive.Chain
	files disk.Files
	at    timeline.Moment
	point
	// result is the state after the last operation that was not too late. It lags when later entries have no commit,
	// such as a trim. Those are left out, unless the clock then went back and gave a commit an earlier moment.
	result *State
	gap    error // why there is no result, if there is none
}

// Replay returns the state with every commit up to a moment, and nothing that was done later. With [Latest], it is the
// state after the link that is returned. It reads none of the state's files, which are to be found in files.
func Replay(
	ctx context.Context, chain archive.Chain, files disk.Files, at timeline.Moment,
) (*State, archive.Link, error) {
	head, err := chain.Latest(ctx)
	last := head.Number
	if errors.Is(err, messages.ErrCorrupt) && last > 1 { // the links before it still give the earlier moments
		head, err = chain.Link(ctx, last-1)
	}
	switch {
	case err != nil:
		return nil, head, err
	case head.Base == archive.Base{}:
		return nil, head, messages.ErrNotFound.Errorf("the store has not finished its first shipment to %s: "+
			"run `leat archive --sync` on it", chain.URL())
	case at < head.Earliest():
		return nil, head, messages.ErrTrimmed.Errorf("the earliest moment that %s can restore is %s",
			chain.URL(), spell(head.Earliest()))
	}
	chain.SmallLinks = at == Latest && head.IsLight()
	r := &replay{chain: chain, files: files, at: at}
	if err = r.begin(ctx, head); err == nil {
		err = r.through(ctx, last)
	}
	if err == nil && r.result == nil {
		err = r.gap
	}
	if err != nil {
		return nil, head, explainLack(ctx, chain, head, err)
	}
	return r.result, r.link, nil
}

func spell(m timeline.Moment) string { return m.Time().Format(time.RFC3339Nano) }

// explainLack tells an object that was collected meanwhile from one that should be there.
func explainLack(ctx context.Context, chain archive.Chain, head archive.Link, lack error) error {
	if !errors.Is(lack, messages.ErrNotFound) {
		return lack
	}
	now, err := chain.Latest(ctx)
	switch {
	case err != nil:
		return err
	case now.Boundary != head.Boundary:
		return errWindowMoved(chain)
	}
	return messages.ErrCorrupt.Errorf("the archive is damaged: %v", lack)
}

func errWindowMoved(chain archive.Chain) error {
	return messages.ErrUnavailable.Errorf("the window of %s moved while it was being read: try again", chain.URL())
}

func isDamage(err error) bool {
	return errors.Is(err, messages.ErrCorrupt) || errors.Is(err, messages.ErrNotFound)
}

// begin loads the last base that is not too late or, if that is damaged, the earliest.
func (r *replay) begin(ctx context.Context, head archive.Link) error {
	link, found, err := r.chain.Search(ctx, head, func(l archive.Link) bool { return l.Reached <= r.at })
	if err != nil {
		return err
	}
	if found && link.Base.Link > head.Boundary.Link {
		if err := r.load(ctx, link.Base); !isDamage(err) {
			return err
		}
	}
	return r.load(ctx, head.Boundary)
}

func (r *replay) load(ctx context.Context, base archive.Base) error {
	loaded, err := loadBase(ctx, r.chain, base, r.files)
	if err == nil {
		r.point, r.result = loaded, loaded.state
	}
	return err
}

func (r *replay) through(ctx context.Context, last uint64) error {
	for r.link.Number < last {
		links, err := r.chain.Read(ctx, r.link.Number+1, last)
		for _, link := range links {
			more, err := r.take(ctx, link)
			if err != nil {
				return r.stopAt(err)
			}
			if !more {
				return nil
			}
		}
		if err != nil {
			return r.stopAt(err)
		}
	}
	return nil
}

// stopAt returns an error, unless it is damage that comes after all that is wanted.
func (r *replay) stopAt(err error) error {
	switch {
	case !isDamage(err):
		return err
	case r.at <= r.link.Position.Moment:
		return nil
	}
	damage := messages.ErrCorrupt.Wrap(err)
	return damage.Code.Errorf("%s; the moments up to %s can still be restored",
		damage.Message, spell(r.link.Position.Moment))
}

// take applies a link, and reports whether later ones may be wanted.
func (r *replay) take(ctx context.Context, link archive.Contents) (more bool, err error) {
	if link.Previous != r.link.Position {
		return false, r.errMisfit(link.Link)
	}
	if link.IsJump() {
		return r.jump(ctx, link.Link)
	}
	for _, encoded := range link.Entries {
		entry, err := op.Decode(encoded)
		if err != nil {
			return false, err
		}
		if !r.apply(entry) {
			return false, nil
		}
	}
	if r.state.Position() != link.Position {
		return false, r.errMisfit(link.Link)
	}
	r.link = link.Link
	return true, nil
}

func (r *replay) errMisfit(link archive.Link) error {
	return messages.ErrCorrupt.Errorf("the link %d of %s does not fit those before it", link.Number, r.chain.URL())
}

func (r *replay) jump(ctx context.Context, link archive.Link) (more bool, err error) {
	before := r.link.Position.Moment
	switch {
	case link.Until() <= r.at:
		return true, r.load(ctx, link.Base)
	case link.Branch, r.at <= before:
		return false, nil
	}
	r.gap = messages.ErrTrimmed.Errorf("%s cannot restore %s, since the store did not ship its log then: "+
		"the nearest moments that it has are %s and %s",
		r.chain.URL(), spell(r.at), spell(before), spell(link.Until()))
	if link.Position.Moment > r.at {
		return false, r.gap
	}
	// Only its clock is too late, so a later link may still have a commit that is wanted.
	earlier := r.result
	if link.Position.Moment > before {
		earlier = nil
	}
	err = r.load(ctx, link.Base)
	r.result = earlier
	return true, err
}

// apply applies an entry, and reports false if that has a commit which is too late.
func (r *replay) apply(entry op.Entry) bool {
	next := Apply(r.state, entry, nil).Next
	if next.moment <= r.at {
		if entry.Now <= r.at {
			r.result = next
		}
		r.state = next
		return true
	}
	trial := newTransition(r.state, entry, nil)
	for i, o := range entry.Ops {
		_, _ = trial.apply(o) // one that is refused takes no moment
		if trial.Next.moment > r.at {
			entry.Ops = entry.Ops[:i]
			break
		}
	}
	if len(entry.Ops) > 0 && entry.Now <= r.at {
		r.result = Apply(r.state, entry, nil).Next
	}
	return false
}
