package jsonlines

import "github.com/leatdb/leat/messages"

// Receipt is a write's receipt as the HTTP API and the command spell it. Its time is spelled as in the
// commit's changes, so that the two compare as text.
type Receipt struct {
	First     uint64          `json:"first"`
	Last      uint64          `json:"last"`
	Time      string          `json:"ts,omitempty"`
	Cursor    messages.Cursor `json:"cursor,omitempty"`
	Skipped   uint64          `json:"skipped,omitempty"`
	Duplicate bool            `json:"duplicate,omitempty"`
	Erased    uint64          `json:"erased,omitempty"`

	PendingNodes messages.Addresses `json:"pending_nodes,omitempty"`
}

// ReceiptOf returns a receipt's JSON form.
func ReceiptOf(r messages.Receipt) Receipt {
	spelled := Receipt{First: r.First, Last: r.Last, Cursor: r.Cursor, Skipped: r.Skipped, Duplicate: r.Duplicate}
	spelled.Erased, spelled.PendingNodes = r.Erased, r.PendingNodes
	if !r.Time.IsZero() {
		spelled.Time = r.Time.UTC().Format(TimeLayout)
	}
	return spelled
}
