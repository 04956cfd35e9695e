package web

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

var actions = map[string]messages.Action{
	"insert": messages.InsertRows, "upsert": messages.UpsertRows,
	"update": messages.UpdateRows, "delete": messages.DeleteRows,
}

func actionOf(word string) (messages.Action, error) {
	action, ok := actions[word]
	if !ok && word != "" {
		return 0, messages.ErrInvalid.Errorf("the action is insert, upsert, update or delete, and not %.100q", word)
	}
	return action, nil
}

func (x *exchange) appendRows() error {
	request := &messages.Append{Relation: x.target()}
	if err := x.readTerms(request); err != nil {
		return err
	}
	body, err := x.body()
	if err != nil {
		return err
	}
	request.Rows = messages.JSON(body)
	receipt, err := blocking.Append(x.lasting, x.sender(), request)
	x.release(body)
	if err != nil {
		return explain(x.lasting, err)
	}
	answer(x, http.StatusOK, jsonlines.ReceiptOf(receipt))
	return nil
}

func (x *exchange) readTerms(r *messages.Append) (err error) {
	q := &x.query
	if seq, given := q.number("if_seq"); given {
		r.IfSeq = &seq
	}
	r.Producer, _ = q.text("producer")
	r.Counter, _ = q.number("counter")
	r.SkipExisting = q.flag("skip_existing", false)
	action, _ := q.text("action")
	if r.Action, err = actionOf(action); err != nil {
		return err
	}
	if err := schedule(&r.Terms, q.optional("at"), q.optional("timer")); err != nil {
		return err
	}
	conditions := q.values["if_key"]
	if q.err != nil || conditions == nil {
		return q.err
	}
	relation, err := x.relation()
	if err != nil {
		return err
	}
	r.Relation = targetOf(relation)
	for _, condition := range conditions {
		seq, text, ok := strings.Cut(condition, ":")
		if !ok {
			return messages.ErrInvalid.Errorf(
				"if_key is a sequence number, a colon and a key, as in 41:s7, and not %.100q", condition)
		}
		key, err := keyOf(relation.Definition, text)
		if err != nil {
			return err
		}
		r.IfKeys = append(r.IfKeys, messages.KeySeq{Key: key, Seq: q.parseNumber("if_key", seq)})
	}
	return q.err
}

// explain replaces a bare cancellation with its cause. A coded error stays: it may be that an outcome is unknown.
func explain(ctx context.Context, err error) error {
	if _, coded := errors.AsType[*messages.Error](err); !coded && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
