package web

import (
	"net/http"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
	"github.com/leatdb/leat/readers/selector"
)

func (x *exchange) listRelations() error {
	listed, err := blocking.Ask[messages.Listed](x.lasting, x.store, &messages.List{})
	if err != nil {
		return err
	}
	relations := append([]messages.Relation{}, listed.Relations...) // With none, the JSON has [] and not null.
	answer(x, http.StatusOK, map[string][]messages.Relation{"relations": relations})
	return nil
}

func (x *exchange) describeRelation() error {
	relation, err := x.describe(x.name)
	if err != nil {
		return err
	}
	answer(x, http.StatusOK, relation)
	return nil
}

// target names the relation in the path.
func (x *exchange) target() messages.Target { return messages.Target{Name: x.name} }

func (x *exchange) describe(name string) (messages.Relation, error) {
	request := &messages.Describe{Relation: messages.Target{Name: name}}
	described, err := blocking.Ask[messages.Described](x.lasting, x.store, request)
	return described.Relation, err
}

// relation describes the relation in the path, and refuses one that has no rows to read or write.
func (x *exchange) relation() (messages.Relation, error) {
	relation, err := x.describe(x.name)
	if err == nil && len(relation.Columns) == 0 {
		err = messages.ErrInvalid.Errorf("the %s %q has no rows of its own", relation.Kind, relation.Name)
	}
	return relation, err
}

func targetOf(relation messages.Relation) messages.Target {
	return messages.Target{Name: relation.Name, Generation: relation.Generation}
}

// keyOf reads a routing key as the command line does.
func keyOf(relation messages.Definition, text string) (messages.Key, error) {
	if len(relation.RoutingKey()) == 0 {
		return nil, messages.ErrInvalid.Errorf("%q has no routing key", relation.Name)
	}
	return selector.Key(relation, text)
}

func (x *exchange) readMark() error {
	producer := x.query.required("producer")
	if x.query.err != nil {
		return x.query.err
	}
	request := &messages.ReadMark{Relation: x.target(), Producer: producer}
	mark, err := blocking.Ask[messages.Marked](x.lasting, x.store, request)
	if err != nil {
		return err
	}
	answer(x, http.StatusOK, struct {
		Counter uint64            `json:"counter"`
		Receipt jsonlines.Receipt `json:"receipt,omitzero"`
	}{mark.Counter, jsonlines.ReceiptOf(mark.Receipt)})
	return nil
}

func (x *exchange) readLastSeq() error {
	text := x.query.required("key")
	if x.query.err != nil {
		return x.query.err
	}
	relation, err := x.relation()
	if err != nil {
		return err
	}
	key, err := keyOf(relation.Definition, text)
	if err != nil {
		return err
	}
	request := &messages.ReadLastSeq{Relation: x.target(), Key: key, Snapshot: x.snapshot()}
	last, err := blocking.Await[messages.LastSeq](x.ctx, x.sender(), request)
	if err != nil {
		return explain(x.ctx, err)
	}
	answer(x, http.StatusOK, map[string]uint64{"seq": last.Seq})
	return nil
}

type subscriber struct {
	ID       uint64 `json:"id"`
	Relation string `json:"relation"`
	Name     string `json:"name"`
	Peer     string `json:"peer"`
	Live     bool   `json:"live"`
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
}

func (x *exchange) listSubscribers() error {
	all := []subscriber{}
	var here []actors.Subscriber
	if local := x.store.Local(); local != nil {
		here = local.Subscribers()
	}
	for _, s := range here {
		if x.scope != nil && !x.hasToken(s.Scope) {
			continue
		}
		all = append(all, subscriber{
			ID: s.ID, Relation: s.Relation, Name: s.Name, Peer: s.Peer, Live: s.Live, Position: s.Position, Lag: s.Lag,
		})
	}
	answer(x, http.StatusOK, map[string][]subscriber{"subscribers": all})
	return nil
}
