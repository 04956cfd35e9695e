package web

import (
	"net/http"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

func (x *exchange) removeNode() error {
	text, err := x.body()
	if err != nil {
		return err
	}
	body, err := decode[struct {
		Node string `json:"node"`
	}](text, `a body such as {"node":"host3:7422"}`)
	x.release(text)
	if err != nil {
		return err
	}
	if err := blocking.RemoveNode(x.lasting, x.store, body.Node); err != nil {
		return explain(x.lasting, err)
	}
	answer(x, http.StatusOK, doneLine{Op: "done"})
	return nil
}

func (x *exchange) stepDown() error {
	leader, err := blocking.StepDown(x.lasting, x.store)
	if err != nil {
		return explain(x.lasting, err)
	}
	answer(x, http.StatusOK, map[string]messages.Node{"leader": leader})
	return nil
}
