package commit_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/commit/committest"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// oneLine is a write of the same line to any stream.
func oneLine(w *committest.Writer, name string, terms messages.Terms) messages.Write {
	rows := journaltest.Encode(w.Relation(name).Version(), runtest.Lines("a", 1)...)
	return &messages.Append{Relation: messages.Target{Name: name}, Terms: terms, Rows: rows}
}

// transact commits some writes, after an open transaction if there is one.
func transact(t *testing.T, w *committest.Writer, open *commit.Open, writes ...messages.Write) *runtest.Request {
	return w.Open(func(c *run.Call) error {
		x := w.Streams.NewTransaction(c)
		if open != nil {
			if err := open.Commit(x, writes); err != nil {
				return err
			}
		}
		if err := errors.Join(x.Add(writes...), x.Admit(t.Context())); err != nil {
			return err
		}
		x.Send()
		return nil
	})
}

func TestATransactionIsNotAnsweredFromACommitThatFails(t *testing.T) {
	for _, terms := range []messages.Terms{{SkipExisting: true}, {IfSeq: new(uint64(0))}} {
		synctest.Test(t, func(t *testing.T) {
			w := committest.New(t)
			w.Env.Tuning.GroupBytes = 1
			w.Paused.Store(true)
			lost := w.Send(messages.Terms{}, runtest.Lines("a", 1)...)
			following := transact(t, w, nil, oneLine(w, "logs", terms))
			synctest.Wait()
			w.Stop(errors.New("the disk failed"))
			w.Paused.Store(false)
			w.Committer.Wake()
			lost.ExpectFailure(messages.ErrUnavailable)
			following.ExpectFailure(messages.ErrUnavailable)
		})
	}
}

func TestAChangeToTheCatalogThatIsOnItsWayIsAConflictForItsReaderAlone(t *testing.T) {
	for _, changed := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			w := committest.New(t)
			open, _ := w.Streams.Begin()
			journaltest.Must(open.Read(w.State().Relation(catalog.StreamGeneration), new(read.Selector)))
			w.Paused.Store(true)
			if changed {
				other := w.Relation("logs").Definition()
				other.Name = "other"
				w.Committer.Submit(&op.Create{Definition: other}, func(journal.Result, error) {})
			}
			before := w.Send(messages.Terms{}, runtest.Lines("b", 1)...)
			reader := transact(t, w, open, oneLine(w, "logs", messages.Terms{}))
			synctest.Wait()
			behind := w.Send(messages.Terms{}, runtest.Lines("c", 1)...)
			synctest.Wait()
			w.Paused.Store(false)
			w.Committer.Wake()

			last := receipt(before).Last
			if changed {
				err := runtest.Expect[*messages.Failed](reader).Err
				if err.Code != messages.ErrConflict || !err.Rerun {
					t.Errorf("got %v, want a conflict that runs it again", err)
				}
			} else {
				last = receipt(reader).Last
			}
			if got := receipt(behind); got.First != last+1 {
				t.Errorf("the write behind it got %+v, want it to follow %d", got, last)
			}
		})
	}
}

// watchedMailbox calls a function on a sender's goroutine, before the message is in the mailbox.
type watchedMailbox struct {
	actor.Mailbox
	before func(message any)
}

func (m watchedMailbox) PostUserMessage(message any) {
	m.before(message)
	m.Mailbox.PostUserMessage(message)
}

func TestAStreamsNextWriteDoesNotOvertakeItsTransaction(t *testing.T) {
	var w *committest.Writer
	next, overtaking := make(chan *runtest.Request, 1), make(chan struct{}, 1)
	delayTransaction := func(message any) {
		s, ok := message.(*commit.Submission)
		if !ok {
			return
		}
		if _, isTransaction := s.Op.(*op.Transaction); !isTransaction {
			overtaking <- struct{}{}
			return
		}
		next <- w.Send(messages.Terms{}, runtest.Lines("a", 2)...)
		select { // a sound stream does nothing here that could be waited for
		case <-overtaking:
			t.Error("the next write has reached the committer first")
		case <-time.After(50 * time.Millisecond):
		}
	}
	w = committest.New(t, func(env *run.Env) {
		env.Mailbox = func(string) actor.Mailbox { return watchedMailbox{actor.Unbounded()(), delayTransaction} }
	})
	journaltest.Create[journaltest.Line](w.Store, "other")
	receipt(transact(t, w, nil, oneLine(w, "logs", messages.Terms{}), oneLine(w, "other", messages.Terms{})))
	if got := receipt(<-next); got.First != 2 {
		t.Errorf("the next write got %+v", got)
	}
}

func TestARepeatIsNotRefusedForItsOwnFirstCommit(t *testing.T) {
	var w *committest.Writer
	var streamsLeft atomic.Int32 // that are sent a message before the store stops writing
	stopAtLast := func(any) {
		if streamsLeft.Add(-1) == 0 {
			w.Stop(errors.New("the disk failed"))
		}
	}
	synctest.Test(t, func(t *testing.T) {
		w = committest.New(t, func(env *run.Env) {
			env.Mailbox = func(string) actor.Mailbox { return watchedMailbox{actor.Unbounded()(), stopAtLast} }
		})
		journaltest.Create[journaltest.Line](w.Store, "other")
		send := func() *runtest.Request {
			return transact(t, w, nil, oneLine(w, "logs", messages.Terms{IfSeq: new(uint64(0))}),
				oneLine(w, "other", messages.Terms{Producer: "p", Counter: 1}))
		}
		receipt(send())
		synctest.Wait()
		streamsLeft.Store(2)
		send().ExpectFailure(messages.ErrUnavailable) // a conflict would say that it was never stored
	})
}
