package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim"
)

// remoteWriter appends each event that it is sent, and keeps the replies.
func remoteWriter(node *sim.Node, replies *[]messages.Reply) *actor.PID {
	return node.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case event:
			ctx.Request(node.Store(), appendOf(m))
		case messages.Reply:
			*replies = append(*replies, m)
		}
	}))
}

func TestANodesWritesAreStoredOnceAndInOrderAcrossCrashesAndPartitions(t *testing.T) {
	explore(t, 20, func(w *sim.World) error {
		if err := sim.Declare[event](w, "events"); err != nil {
			return err
		}
		var replies []messages.Reply
		var sent []event
		node := w.NewNode()
		writer := remoteWriter(node, &replies)
		for n := range int64(10) {
			sent = append(sent, event{n})
			w.Send(writer, event{n})
			w.Advance(time.Duration(w.Rand().IntN(6000)) * time.Microsecond)
			switch w.Rand().IntN(4) {
			case 0:
				w.Crash()
			case 1:
				w.CrashInNextCommit()
			case 2:
				node.Partition(time.Second)
			default:
				w.Advance(20 * time.Second)
			}
		}
		w.Advance(5 * time.Minute)
		stored, err := sim.Rows[event](w, "events")
		if !slices.Equal(stored, sent) || len(replies) != len(sent) {
			return errors.Join(err, fmt.Errorf("the store has %v, and the writer %d replies", stored, len(replies)))
		}
		return nil
	})
}

func TestANodeThatIsCutOffForLongGivesUp(t *testing.T) {
	explore(t, 3, func(w *sim.World) error {
		var replies []messages.Reply
		node := w.NewNode()
		node.Partition(time.Hour)
		w.Send(remoteWriter(node, &replies), event{1})
		w.Advance(59 * time.Second)
		if len(replies) > 0 {
			return fmt.Errorf("it has %+v already", replies[0])
		}
		w.Advance(2 * time.Second)
		if failed, ok := replies[0].(*messages.Failed); !ok || failed.Err.Code != messages.ErrUnavailable {
			return fmt.Errorf("it has %+v", replies[0])
		}
		return nil
	})
}
