package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/selector"
)

// publication is a write in JSON: a frame of a publishing WebSocket, or a part of a commit.
type publication struct {
	Rows         json.RawMessage   `json:"rows"`
	IfSeq        *count            `json:"if_seq"`
	IfKeys       []json.RawMessage `json:"if_keys"`
	Producer     string            `json:"producer"`
	Counter      count             `json:"counter"`
	SkipExisting bool              `json:"skip_existing"`
	Action       string            `json:"action"`
	At           *string           `json:"at"`
	Timer        *string           `json:"timer"`
}

// keyCondition is one of a frame's if_keys.
type keyCondition struct {
	Key json.RawMessage `json:"key"`
	Seq *count          `json:"seq"`
}

// count is a sequence number or a counter, as a number or a string.
type count uint64

func (c *count) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseUint(string(bytes.Trim(text, `"`)), 10, 64)
	*c = count(n)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number from 0 up", text)
	}
	return nil
}

func (p *publication) appendTo(relation messages.Relation) (_ *messages.Append, err error) {
	if p.Rows == nil {
		return nil, messages.ErrInvalid.Errorf(`the write has no "rows"`)
	}
	r := &messages.Append{Relation: targetOf(relation), Rows: messages.JSON(p.Rows), Terms: messages.Terms{
		IfSeq: (*uint64)(p.IfSeq), SkipExisting: p.SkipExisting,
		Producer: p.Producer, Counter: uint64(p.Counter),
	}}
	for _, spelled := range p.IfKeys {
		condition, err := keyConditionOf(relation, spelled)
		if err != nil {
			return nil, err
		}
		r.IfKeys = append(r.IfKeys, condition)
	}
	if r.Action, err = actionOf(p.Action); err != nil {
		return nil, err
	}
	return r, schedule(&r.Terms, p.At, p.Timer)
}

var errEmptyTimer = messages.ErrInvalid.Errorf("the timer's name is empty")

// schedule sets when a write is due and its timer's name, each if it is given.
func schedule(terms *messages.Terms, at, timer *string) (err error) {
	if timer != nil {
		if *timer == "" {
			return errEmptyTimer
		}
		terms.Timer = *timer
	}
	if at != nil {
		terms.At, err = selector.Due(*at)
	}
	return err
}

func keyConditionOf(relation messages.Relation, spelled json.RawMessage) (messages.KeySeq, error) {
	condition, err := decode[keyCondition](spelled, `each of "if_keys" to be such as {"key":"a","seq":1}`)
	if err != nil {
		return messages.KeySeq{}, err
	}
	text := string(condition.Key)
	missing := condition.Seq == nil || text == "" || text == "null"
	if missing || text[0] == '{' || text[0] == '[' && len(relation.RoutingKey()) == 1 {
		return messages.KeySeq{}, messages.ErrInvalid.Errorf(
			`each of "if_keys" needs a "seq", and a "key" that is a value or, for a composite key, an array`)
	}
	_ = json.Unmarshal(condition.Key, &text) // A string loses its quotes, and all else stays as it is spelled.
	key, err := keyOf(relation.Definition, text)
	return messages.KeySeq{Key: key, Seq: uint64(*condition.Seq)}, err
}
