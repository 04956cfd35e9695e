package wire

import (
	"cmp"
	"math"

	"github.com/leatdb/leat/messages"
)

// EncodeError leaves out the error's cause, whose text is in its message.
func EncodeError(err *messages.Error) *Error {
	return &Error{
		Code:    string(err.Code),
		Message: text(err.Message),
		Row:     uint64(err.Row),
		Column:  text(err.Column),
		Actual:  err.Actual,
		Rerun:   err.Rerun,
	}
}

// Decode returns the error.
func (x *Error) Decode() *messages.Error {
	return &messages.Error{
		Code: cmp.Or(messages.Code(x.GetCode()), messages.ErrUnavailable), Message: x.GetMessage(),
		Row: int(min(x.GetRow(), math.MaxInt)), Column: x.GetColumn(), Actual: x.GetActual(), Rerun: x.GetRerun(),
	}
}

// EncodeReceipt returns a receipt as it travels.
func EncodeReceipt(r messages.Receipt) *Receipt {
	return &Receipt{
		First:     r.First,
		Last:      r.Last,
		Moment:    encodeMoment(r.Time),
		Cursor:    string(r.Cursor),
		Skipped:   r.Skipped,
		Duplicate: r.Duplicate,
		Erased:    r.Erased,

		PendingNodes: text(string(r.PendingNodes)),
	}
}

// Decode returns the receipt.
func (x *Receipt) Decode() messages.Receipt {
	return messages.Receipt{
		First:     x.GetFirst(),
		Last:      x.GetLast(),
		Time:      decodeMoment(x.GetMoment()),
		Cursor:    messages.Cursor(x.GetCursor()),
		Skipped:   x.GetSkipped(),
		Duplicate: x.GetDuplicate(),
		Erased:    x.GetErased(),

		PendingNodes: messages.Addresses(x.GetPendingNodes()),
	}
}

// Reply encodes the body of a reply.
func (e *Encoder) Reply(reply messages.Reply) *Reply {
	var body isReply_Body
	switch r := reply.(type) {
	case *messages.Appended:
		body = &Reply_Appended{EncodeReceipt(r.Receipt)}
	case *messages.Delivery:
		body = &Reply_Delivery{e.delivery(r.Commits)}
	case *messages.Leased:
		body = &Reply_Leased{e.leased(r)}
	case *messages.Page:
		body = &Reply_Page{e.Rows(r.Rows)}
	case *messages.Failed:
		body = &Reply_Failed{EncodeError(r.Err)}
	case *messages.Done:
		body = &Reply_Done{&Done{Receipt: EncodeReceipt(r.Receipt), Cancelled: r.Cancelled}}
	case *messages.Described:
		body = &Reply_Described{encodeRelation(r.Relation)}
	case *messages.Listed:
		body = &Reply_Listed{&Relations{Relations: mapped(r.Relations, encodeRelation)}}
	case *messages.Tokens:
		body = &Reply_Tokens{&Tokens{Tokens: mapped(r.Tokens, encodeToken)}}
	case *messages.Marked:
		body = &Reply_Marked{&Marked{Counter: r.Counter, Receipt: EncodeReceipt(r.Receipt)}}
	case *messages.Status:
		body = &Reply_Status{encodeStatus(r)}
	case *messages.LastSeq:
		body = &Reply_LastSeq{r.Seq}
	case *messages.SnapshotOpened:
		body = &Reply_SnapshotOpened{cmp.Or(encodeTime(r.Moment), new(Time))}
	case *messages.BackedUp:
		body = &Reply_BackedUp{cmp.Or(encodeTime(r.Moment), new(Time))}
	}
	return &Reply{Body: body}
}

// Reply decodes the reply in a packet, with no ID. A snapshot is named by the id of the packet.
func (d *Decoder) Reply(p *Packet) (messages.Reply, error) {
	switch r := p.GetReply().GetBody().(type) {
	case *Reply_Appended:
		return &messages.Appended{Receipt: r.Appended.Decode()}, nil
	case *Reply_Delivery:
		commits, err := d.delivery(r.Delivery)
		return &messages.Delivery{Commits: commits}, err
	case *Reply_Leased:
		return d.leased(r.Leased)
	case *Reply_Page:
		rows, err := d.Rows(cmp.Or(r.Page, new(Rows)))
		return &messages.Page{Rows: rows}, err
	case *Reply_Failed:
		return &messages.Failed{Err: r.Failed.Decode()}, nil
	case *Reply_Done:
		return &messages.Done{Receipt: r.Done.GetReceipt().Decode(), Cancelled: r.Done.GetCancelled()}, nil
	case *Reply_Described:
		return &messages.Described{Relation: decodeRelation(r.Described)}, nil
	case *Reply_Listed:
		return &messages.Listed{Relations: mapped(r.Listed.GetRelations(), decodeRelation)}, nil
	case *Reply_Tokens:
		return decodeTokens(r.Tokens)
	case *Reply_Marked:
		return &messages.Marked{Counter: r.Marked.GetCounter(), Receipt: r.Marked.GetReceipt().Decode()}, nil
	case *Reply_Status:
		return decodeStatus(r.Status), nil
	case *Reply_LastSeq:
		return &messages.LastSeq{Seq: r.LastSeq}, nil
	case *Reply_SnapshotOpened:
		return &messages.SnapshotOpened{Snapshot: p.Id, Moment: decodeTime(r.SnapshotOpened)}, nil
	case *Reply_BackedUp:
		return &messages.BackedUp{Moment: decodeTime(r.BackedUp)}, nil
	}
	return nil, messages.ErrUnsupported.Errorf("the server sent a reply that this version does not know")
}

// SetID gives a decoded reply the ID that its request's sender chose.
func SetID(reply messages.Reply, id uint64) {
	switch r := reply.(type) {
	case *messages.Appended:
		r.ID = id
	case *messages.Delivery:
		r.ID = id
	case *messages.Leased:
		r.ID = id
	case *messages.Page:
		r.ID = id
	case *messages.Failed:
		r.ID = id
	case *messages.Done:
		r.ID = id
	case *messages.Described:
		r.ID = id
	case *messages.Listed:
		r.ID = id
	case *messages.Tokens:
		r.ID = id
	case *messages.Marked:
		r.ID = id
	case *messages.Status:
		r.ID = id
	case *messages.LastSeq:
		r.ID = id
	case *messages.SnapshotOpened:
		r.ID = id
	case *messages.BackedUp:
		r.ID = id
	}
}
