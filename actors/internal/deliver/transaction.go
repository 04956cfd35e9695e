package deliver

import (
	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/messages"
)

// AckWithin makes some acknowledgements a part of a transaction, and then calls send, perhaps on another
// goroutine. If one is refused, it fails the transaction instead.
func (s *Subscriptions) AckWithin(t *commit.Transaction, acks []messages.Ack, send func()) {
	if len(acks) > 0 {
		t.Fail(messages.ErrUnsupported.Errorf("a transaction takes no acknowledgement"))
		return
	}
	send()
}
