package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// transaction applies all the parts of a transaction, with one moment, or refuses them all.
func (t *transition) transaction(o *op.Transaction) (Result, error) {
	batches := make([]*messages.Batch, len(o.Commits))
	for i, commit := range o.Commits {
		r := t.Next.Relation(commit.Generation)
		if r == nil {
			return Result{}, errGone
		}
		sameRelation := func(other *op.Append) bool { return other.Generation == commit.Generation }
		if slices.ContainsFunc(o.Commits[:i], sameRelation) || len(commit.Rows.Files) > 0 || commit.Advance != nil {
			return Result{}, errMisfit("a transaction has two commits to %q, or one that it cannot have", r.Name)
		}
		var err error
		if batches[i], err = checkAppend(r, t.nextSeq(r), commit); err != nil {
			return Result{}, err
		}
	}
	if i := slices.IndexFunc(o.Acknowledgements, isNoAcknowledgement); i >= 0 {
		return Result{}, errMisfit("a %T cannot be a part of a transaction", o.Acknowledgements[i])
	}

	if len(o.Commits) > 1 {
		for _, commit := range o.Commits {
			t.together |= bitOf(commit.Generation)
		}
	}
	var result Result
	var visible []*draft
	before, last := max(t.Next.moment, o.NotBefore-1), t.Next.moment
	for i, commit := range o.Commits {
		one := Result{Relation: t.Next.Relation(commit.Generation), Outcome: Outcome{Skipped: commit.Skipped}}
		if batches[i] != nil || commit.Claim.Producer != "" {
			t.Next.moment = before // so that each takes the same one
			one = t.commit(t.draft(commit.Generation), commit, batches[i])
			last = max(last, one.Time)
		}
		if batches[i] != nil && !one.Relation.Hidden {
			visible = append(visible, t.draft(commit.Generation))
		}
		if commit.Generation == o.Receipt {
			result = one
		}
	}
	t.Next.moment, t.together = last, 0
	if len(visible) > 1 {
		for _, d := range visible {
			d.shared = last
		}
	}
	for _, acknowledgement := range o.Acknowledgements {
		// It is refused only if its subscription has just been dropped. The commits stand even then, since their
		// streams have numbered later ones on top of them.
		_, _ = t.apply(acknowledgement)
	}
	return result, nil
}

func isNoAcknowledgement(o op.Op) bool {
	switch o.(type) {
	case *op.Acknowledge, *op.Dispatch:
		return false
	}
	return true
}
