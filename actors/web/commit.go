package web

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

// maxWrites bounds the memory of a commit's writes, which for small ones is many times that of their text.
const maxWrites = 1 << 16

// commit stores the body's writes at one moment, after those of the request's transaction if it has one.
func (x *exchange) commit() error {
	if x.within == nil {
		if err := x.keyring.allows(x.access, ReadWrite); err != nil {
			return err
		}
	}
	receipt, err := x.commitBody()
	x.leaveTransaction()
	if err != nil {
		return explain(x.lasting, err)
	}
	answer(x, http.StatusOK, jsonlines.ReceiptOf(receipt))
	return nil
}

func (x *exchange) commitBody() (messages.Receipt, error) {
	body, err := x.body()
	if err != nil {
		return messages.Receipt{}, err
	}
	defer x.release(body)
	request := new(messages.Transact)
	if len(body) > 0 || x.within == nil {
		if request.Writes, err = x.writesOf(body); err != nil {
			return messages.Receipt{}, err
		}
	}
	return blocking.Transact(x.lasting, x.sender(), request)
}

func (x *exchange) writesOf(body []byte) ([]messages.Write, error) {
	request, err := decode[struct {
		Writes json.RawMessage `json:"writes"`
	}](body, `a body such as {"writes":[{"relation":"sales","rows":[…]}]}`)
	if err != nil || request.Writes == nil && x.within != nil {
		return nil, err
	}
	if !bytes.HasPrefix(request.Writes, []byte("[")) {
		return nil, messages.ErrInvalid.Errorf(`the body needs "writes", which is an array`)
	}
	spelled, err := splitWrites(request.Writes)
	if err != nil {
		return nil, err
	}
	writes := make([]messages.Write, len(spelled))
	for i, text := range spelled {
		if writes[i], err = x.writeOf(text); err != nil {
			return nil, inPart(err, "write", i, len(spelled))
		}
	}
	return writes, nil
}

// splitWrites returns the elements of a valid array.
func splitWrites(array []byte) (elements []json.RawMessage, err error) {
	decoder := json.NewDecoder(bytes.NewReader(array))
	_, err = decoder.Token()
	for err == nil && decoder.More() {
		if len(elements) == maxWrites {
			return nil, messages.ErrTooLarge.Errorf(
				"the commit has over %d writes: put a relation's rows together in one", maxWrites)
		}
		elements = append(elements, nil)
		err = decoder.Decode(&elements[len(elements)-1])
	}
	return elements, err
}

type relationWrite struct {
	Relation *string `json:"relation"`
	publication
}

// writeOf reads one of a commit's writes. Its kind is told by the field that names what it is for.
func (x *exchange) writeOf(text []byte) (messages.Write, error) {
	switch {
	case hasField(text, "cancel"):
		return cancellationOf(text)
	case hasField(text, "ack"):
		return ackOf(text)
	}
	write, err := decode[relationWrite](text, `a write such as {"relation":"sales","rows":[…]}`)
	if err != nil {
		return nil, err
	}
	if write.Relation == nil {
		return nil, messages.ErrInvalid.Errorf(`the write has no "relation"`)
	}
	relation := messages.Relation{Definition: messages.Definition{Name: *write.Relation}}
	if write.IfKeys != nil { // only these need its columns
		if relation, err = x.describe(relation.Name); err != nil {
			return nil, err
		}
	}
	return write.appendTo(relation)
}

func cancellationOf(text []byte) (messages.Write, error) {
	write, err := decode[struct {
		Timer string `json:"cancel"`
	}](text, `a write such as {"cancel":"a timer's name"}`)
	if err != nil {
		return nil, err
	}
	if write.Timer == "" {
		return nil, errEmptyTimer
	}
	return &messages.Append{
		Relation: messages.Target{Name: messages.Timers},
		Rows:     messages.Structs([]messages.Row{{"name": write.Timer}}),
		Terms:    messages.Terms{Action: messages.DeleteRows},
	}, nil
}
