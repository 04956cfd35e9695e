package deliver

import (
	"testing"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/internal/run/runtest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

func TestProgressThatIsOvertakenByADropLosesNoCommitBehindIt(t *testing.T) {
	rig := runtest.New(t)
	request := rig.Open(func(*run.Call) error { return nil })
	defer request.Finish(new(messages.Done))
	a := &subscriber{Subscriptions: &Subscriptions{env: rig.Env}, call: request.Call, member: new(member)}
	a.generation = rig.Relation("logs").Generation()
	rig.Do(&op.Drop{Generation: a.generation})
	for _, commits := range [][]messages.Commit{nil, {{Last: 2}}} {
		if err := a.handle(routed{member: a.member, commits: commits}); err != nil {
			t.Fatal(err)
		}
	}
	if got := runtest.Expect[*messages.Delivery](request).Commits; len(got) != 1 || got[0].Last != 2 {
		t.Errorf("got %+v, want the commit", got)
	}
}
