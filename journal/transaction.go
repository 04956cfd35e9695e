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
	for _, acknowledgement := range o.Acknowledgements {
		if err := t.checkAcknowledgement(acknowledgement); err != nil {
			return Result{}, err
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
	t.Next.moment = last
	if len(visible) > 1 {
		for _, d := range visible {
			d.shared = last
		}
	}
	for _, acknowledgement := range o.Acknowledgements {
		_, _ = t.apply(acknowledgement) // it has been checked
	}
	return result, nil
}

// checkAcknowledgement returns why an operation cannot be applied as a part of a transaction.
func (t *transition) checkAcknowledgement(o op.Op) error {
	acknowledge, ok := o.(*op.Acknowledge)
	if !ok {
		return errMisfit("a %T cannot be a part of a transaction", o)
	}
	if r := t.Next.Relation(acknowledge.Generation); r == nil || r.Kind != messages.Subscription {
		return errGone
	}
	return nil
}
